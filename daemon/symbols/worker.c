// The worker's side of wire.h. It keeps the modules it was last asked about open.
#include "common/clock.h"
#include "daemon/sandbox/filter.h"
#include "daemon/symbols/binary.h"
#include "daemon/symbols/symbolizer.h"
#include "daemon/symbols/wire.h"
#include "daemon/target/access.h"
#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <linux/capability.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#define IDLE_LIMIT_US (20 * SECOND_US)
#define MEMORY_LIMIT_BYTES ((rlim_t)2 << 30)
#define NO_DEADLINE INT64_MAX

enum {
	SOCKET = STDIN_FILENO,
	OPEN_BINARIES = 32,
	NOBODY = 65534,
};

static void lower_limit(int resource, rlim_t value)
{
	struct rlimit limit;
	if (getrlimit(resource, &limit) == 0 && limit.rlim_cur > value)
		setrlimit(resource, &(struct rlimit){ value, value });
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

// Caps memory, drops root, every capability and nearly every system call, and ties this process's
// life to its parent's. Returns false if privileges remain.
static bool enter_sandbox(void)
{
	// If memory runs short, this process should go before the server it describes.
	AUTO(close) int score = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);
	dprintf(score, "1000");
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

static int ask_for_file(enum file_place place, unsigned nth, const char *path)
{
	AUTO_MESSAGE struct message message = MESSAGE(MESSAGE_OPEN);
	message_put_number(&message, place);
	message_put_number(&message, nth);
	message_put_text(&message, path);
	if (message_send(SOCKET, &message, -1, NO_DEADLINE) ||
	    message_receive(SOCKET, &message, NO_DEADLINE))
		_exit(EXIT_FAILURE);
	struct cursor body = cursor_over(message.bytes, message.size);
	return message_get_number(&body) ? FILE_PENDING : TAKE_FD(message.fd);
}

// `recent` is ordered by last use.
static int serve_lookup(struct binary **recent, struct message *request)
{
	struct cursor body = cursor_over(request->bytes, request->size);
	struct binary_identity identity = { .use_dwarf = message_get_number(&body) };
	identity.owner = (uid_t)message_get_number(&body);
	identity.build_id = cursor_text(&body);
	identity.path = cursor_text(&body);
	if ((request->type != MESSAGE_LOOKUP && request->type != MESSAGE_DESCRIBE) || body.failed)
		return EPROTO;
	size_t i = 0;
	while (i < OPEN_BINARIES - 1 && recent[i] && !binary_is(recent[i], &identity))
		i++;
	struct binary *binary = recent[i];
	if (!binary || !binary_is(binary, &identity) || binary_is_stale(binary)) {
		binary_close(binary);
		binary = binary_open(&identity, TAKE_FD(request->fd), ask_for_file);
	}
	for (; i > 0; i--)
		recent[i] = recent[i - 1];
	recent[0] = binary;

	if (request->type == MESSAGE_DESCRIBE) {
		struct scope_question question = { message_get_number(&body) };
		question.with_members = message_get_number(&body);
		AUTO_MESSAGE struct message scope = MESSAGE(MESSAGE_SCOPE);
		binary_describe(binary, question, &scope);
		return message_send(SOCKET, &scope, -1, NO_DEADLINE);
	}
	AUTO(symbols_free) struct symbols *symbols = NEW(struct symbols);
	for (size_t index = 0; cursor_left(&body); index++)
		binary_lookup(binary, message_get_number(&body), index, symbols);
	AUTO_MESSAGE struct message reply = MESSAGE(MESSAGE_SYMBOLS);
	message_put_symbols(&reply, symbols);
	return message_send(SOCKET, &reply, -1, NO_DEADLINE);
}

int symbol_worker_main(void)
{
	prctl(PR_SET_NAME, "pmpd-symbols");
	if (!enter_sandbox())
		return EXIT_FAILURE;
	struct binary *recent[OPEN_BINARIES] = { 0 };
	struct message request = MESSAGE_EMPTY;
	int code = 0;
	while (!code) {
		code = message_receive(SOCKET, &request, clock_us(CLOCK_MONOTONIC) + IDLE_LIMIT_US);
		if (!code)
			code = serve_lookup(recent, &request);
	}
	// Exit handlers could do nothing in the sandbox.
	_exit(code == ETIMEDOUT ? EXIT_SUCCESS : EXIT_FAILURE);
}
