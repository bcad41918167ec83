// A filter sees a call's arguments but not what they point to. So it cannot tell /proc/PID/mem from
// the database, and refuses every open for writing, unlink, chown and chmod; and it refuses clone3
// and openat2, whose flags are behind a pointer. launcher.h says what is done in their place.
//
// Landlock could tell paths apart, but it also forbids reading any process outside its domain.
#include "daemon/sandbox/filter.h"
#include "common/alloc.h"
#include "daemon/arch/syscalls.h"
#include <errno.h>
#include <fcntl.h>
#include <linux/netlink.h>
#include <sched.h>
#include <seccomp.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/socket.h>

// Allows each of `calls` if all of the conditions hold.
struct rule {
	const char *calls;
	struct scmp_arg_cmp conditions[3];
};

#define MASKED(argument, mask, value)                                                              \
	{                                                                                          \
		argument, SCMP_CMP_MASKED_EQ, mask, value                                          \
	}
#define IS(argument, value) MASKED(argument, UINT32_MAX, value) // For an int.
#define LACKS(argument, bits) MASKED(argument, bits, 0)
#define WRITING (O_ACCMODE | O_CREAT | O_TRUNC)
#define SOCKET_TYPE 0xf // Without SOCK_CLOEXEC and the like.

static const struct rule shared_rules[] = {
	{ "brk mmap munmap mremap madvise futex sysinfo clock_gettime restart_syscall exit_group" },
	{ "pread64 sendmsg recvmsg poll ppoll fstat newfstatat close" },
	{ "fcntl", { IS(1, F_DUPFD_CLOEXEC) } },
	{ "fcntl", { IS(1, F_GETFD) } },
	{ "fcntl", { IS(1, F_SETFD) } },
	{ "fcntl", { IS(1, F_GETFL) } },
};

static const struct rule recorder_rules[] = {
	// Itself, its threads and its clocks.
	{ "mprotect mincore msync memfd_create set_robust_list rseq membarrier exit umask uname "
	  "getpid gettid getppid getpgrp getpgid getsid getuid geteuid getgid getegid getgroups "
	  "capget getrusage getrlimit getpriority getcpu getcwd getrandom sched_yield "
	  "sched_getaffinity sched_getattr sched_getparam sched_getscheduler rt_sigaction "
	  "rt_sigprocmask rt_sigreturn rt_sigtimedwait sigaltstack time gettimeofday clock_getres "
	  "nanosleep clock_nanosleep timer_create timer_settime timer_delete timerfd_create "
	  "timerfd_settime" },
	{ "clone", { MASKED(0, CLONE_THREAD, CLONE_THREAD) } },
	{ "prlimit64 sched_setattr sched_setscheduler sched_setaffinity", { IS(0, 0) } },
	{ "setpriority", { IS(0, PRIO_PROCESS), IS(1, 0) } },
	{ "prctl", { IS(0, PR_SET_NAME) } },
	{ "prctl", { IS(0, PR_SET_TIMERSLACK) } },

	// Files. Setting the owner of one, or O_ASYNC, would have the kernel send signals.
	{ "read readv preadv write writev pwrite64 lseek dup dup2 dup3 pipe2 eventfd2 select "
	  "pselect6 stat lstat statx statfs fstatfs access faccessat faccessat2 readlink "
	  "readlinkat getdents64 getxattr fadvise64 fsync fdatasync ftruncate fallocate flock "
	  "mkdir mkdirat" },
	{ "open", { LACKS(1, WRITING) } },
	{ "openat", { LACKS(2, WRITING) } },
	{ "fcntl", { IS(1, F_SETFL), LACKS(2, O_ASYNC) } },
	{ "fcntl", { IS(1, F_DUPFD) } },
	{ "fcntl", { IS(1, F_GETLK) } },
	{ "fcntl", { IS(1, F_SETLK) } },
	{ "fcntl", { IS(1, F_SETLKW) } },
	{ "fcntl", { IS(1, F_OFD_GETLK) } },
	{ "fcntl", { IS(1, F_OFD_SETLK) } },
	{ "ioctl", { IS(1, TCGETS) } },
	{ "ioctl", { IS(1, TIOCGWINSZ) } },
	{ "ioctl", { IS(1, TIOCGPGRP) } },

	// Other processes.
	{ "process_vm_readv perf_event_open pidfd_open wait4 waitid" },
	{ "ioctl", { MASKED(1, _IOC_TYPEMASK << _IOC_TYPESHIFT, '$' << _IOC_TYPESHIFT) } }, // perf
	{ "kill", { IS(1, 0) } },
	{ "ptrace", { IS(0, PTRACE_SEIZE), IS(3, 0) } },
	{ "ptrace", { IS(0, PTRACE_INTERRUPT) } },
	{ "ptrace", { IS(0, PTRACE_GETREGSET) } },
	{ "ptrace", { IS(0, PTRACE_DETACH) } },

	// Sockets: to the launcher and its helpers, to systemd and syslog, and for sock_diag.
	{ "connect sendto recvfrom shutdown" },
	{ "socketpair", { IS(0, AF_UNIX) } },
	{ "socket", { IS(0, AF_UNIX), MASKED(1, SOCKET_TYPE, SOCK_DGRAM) } },
	{ "socket", { IS(0, AF_NETLINK), IS(2, NETLINK_SOCK_DIAG) } },
	{ "setns", { IS(1, CLONE_NEWNET) } },
};

// The one write to another process restarts a system call that a stop has interrupted.
static const struct rule restart_rule = { "ptrace",
					  { IS(0, PTRACE_POKEUSER),
					    { 2, SCMP_CMP_EQ, KERNEL_RESULT_OFFSET },
					    { 3, SCMP_CMP_EQ, (uint64_t)KERNEL_RESTART_CODE } } };

// The leak check stops our threads from a process of its own. Reports go to new files.
static const struct rule sanitizer_rules[] = {
	{ "clone", { IS(0, CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_UNTRACED) } },
	{ "ptrace", { IS(0, PTRACE_ATTACH) } },
	{ "prctl getdents" },
	{ "open", { IS(1, O_WRONLY | O_CREAT | O_TRUNC) } },
	{ "openat", { IS(2, O_WRONLY | O_CREAT | O_TRUNC) } },
};

// Returns 0 or a negative errno, as libseccomp does. It passes over calls that this architecture
// lacks.
static int allow(scmp_filter_ctx filter, const struct rule *rules, size_t count)
{
	int result = 0;
	for (const struct rule *rule = rules; rule < rules + count; rule++) {
		unsigned conditions = 0;
		while (conditions < ARRAY_SIZE(rule->conditions) && rule->conditions[conditions].op)
			conditions++;
		AUTO(free) char *calls = xstrdup(rule->calls);
		for (char *rest = calls; rest && !result;)
			result = seccomp_rule_add_array(
				filter, SCMP_ACT_ALLOW,
				seccomp_syscall_resolve_name(strsep(&rest, " ")), conditions,
				rule->conditions);
	}
	return result;
}

static struct error *install(bool records, pid_t command)
{
	const struct rule signals[] = { { "tgkill", { IS(0, getpid()) } },
					{ "kill", { IS(0, command) } } };
	scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(EPERM));
	int result = filter ? seccomp_attr_set(filter, SCMP_FLTATR_API_SYSRAWRC, 1) : -ENOSYS;
	result = result ?: allow(filter, shared_rules, ARRAY_SIZE(shared_rules));
	if (records) {
		result = result ?: seccomp_attr_set(filter, SCMP_FLTATR_CTL_TSYNC, 1);
		// glibc falls back to clone on this error alone.
		result = result
				 ?: seccomp_rule_add(filter, SCMP_ACT_ERRNO(ENOSYS),
						     SCMP_SYS(clone3), 0);
		result = result ?: allow(filter, signals, command ? 2 : 1);
		result = result ?: allow(filter, recorder_rules, ARRAY_SIZE(recorder_rules));
		result = result ?: allow(filter, &restart_rule, KERNEL_RESTARTS_CALLS);
	}
	if (records && SANITIZED)
		result = result ?: allow(filter, sanitizer_rules, ARRAY_SIZE(sanitizer_rules));
	result = result ?: seccomp_load(filter);
	seccomp_release(filter);
	return result ? error_errno(-result, "cannot install a seccomp filter") : NULL;
}

struct error *filter_recorder(pid_t command)
{
	return install(true, command);
}

struct error *filter_worker(void)
{
	return install(false, 0);
}
