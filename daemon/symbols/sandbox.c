#include "daemon/symbols/sandbox.h"
#include "daemon/sandbox/filter.h"
#include "daemon/target/access.h"
#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <linux/capability.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#define MEMORY_LIMIT_BYTES ((rlim_t)2 << 30)

enum {
	NOBODY = 65534
};

static void lower_limit(int resource, rlim_t value)
{
	struct rlimit limit;
	if (getrlimit(resource, &limit) == 0 && limit.rlim_cur > value)
		setrlimit(resource, &(struct rlimit){ value, value });
}

// If memory runs short, this process should go before the server it describes.
static bool volunteer_for_oom_kill(void)
{
	AUTO(close) int fd = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);
	return write(fd, "1000", 4) == 4;
}

// This fails in a user namespace that has no such user, and without CAP_SETUID. Root with no
// capabilities is the next best thing.
static bool become_nobody(void)
{
	setgroups(0, NULL);
	return setresgid(NOBODY, NOBODY, NOBODY) == 0 && setresuid(NOBODY, NOBODY, NOBODY) == 0;
}

static bool drop_capabilities(void)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = { 0 };
	if (syscall(SYS_capset, &header, sets) == 0)
		return true;
	// A service's system call filter may forbid capset to a process that has nothing to drop.
	return syscall(SYS_capget, &header, sets) == 0 && !sets[0].permitted && !sets[1].permitted;
}

bool sandbox_enter(void)
{
	volunteer_for_oom_kill();
	lower_limit(RLIMIT_CORE, 0);
	if (!SANITIZED)
		lower_limit(RLIMIT_DATA, MEMORY_LIMIT_BYTES);
	// Without CAP_KILL, the launcher could not end a worker that became nobody.
	if (geteuid() == 0 && access_has_capability(CAP_KILL))
		become_nobody();
	// A change of user clears this, so it comes after. A parent that is already gone has closed
	// the socket.
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	if (!drop_capabilities() || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
		return false;
	// But for a shortage, whatever refuses this filter has refused pmpd's too, and pmpd has
	// said so. The rest of the sandbox still holds.
	AUTO(error_free) struct error *err = SANITIZED ? NULL : filter_worker();
	return !err || err->code != ENOMEM;
}
