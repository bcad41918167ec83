#include "cli/formats/import/states.h"
#include "cli/formats/import/scan.h"
#include <fnmatch.h>

struct waiter {
	const char *functions; // Extended globs, separated by |.
	struct state state;
};

// Only as much is said of the state as the rules need to tell the kinds of wait apart.
static const struct waiter waiters[] = {
	{ "futex_wait*|futex_abstimed_wait*|futex_reltimed_wait*|do_futex_wait*|lll_*lock_wait*|"
	  "pthread_cond_*wait*|new_sem_wait_slow*|sem_*wait|pthread_*join*|pthread_barrier_wait|"
	  "runtime.futex",
	  { "sleeping", "futex" } },
	{ "epoll_*wait*|runtime.epollwait|sun.nio.ch.EPoll*.?(epollW|w)ait|*.epollWait*",
	  { "sleeping", "epoll_wait" } },
	{ "?(p)poll|?(p)select*([0-9])|sun.nio.ch.Net.poll", { "sleeping", "poll" } },
	{ "?(clock_|runtime.)@(nano|u|)sleep", { "sleeping", "nanosleep" } },
	{ "pause|sigsuspend|?(do_)sig?(timed)wait?(info)", { "sleeping", "pause" } },
	{ "accept?(4)|sun.nio.ch.*.accept?(0)|java.net.*.socketAccept", { "sleeping", "accept" } },
	{ "wait@(|3|4|id|pid)|java.lang.*.waitFor@(ProcessExit*|ReferencePendingList)",
	  { "sleeping", "wait4" } },
	{ "read?(v)|recv?(from|msg|mmsg)|msgrcv|java.net.*.@(socketRead0|receive0)|"
	  "sun.nio.ch.@(Socket|Datagram)*.@(read|receive)0|java.io.FileInputStream.read@(0|Bytes)",
	  { "sleeping", "read" } },
	{ "write?(v)|send?(to|msg|mmsg|file)|java.net.*.socketWrite0", { "sleeping", "write" } },
	{ "connect|sun.nio.ch.Net.connect0|java.net.*.socketConnect", { "sleeping", "connect" } },
	{ "flock|lockf?(64)|sun.nio.ch.*.lock0", { "sleeping", "flock" } },
	{ "f?(data)sync|msync|sun.nio.ch.*.force0", { "sleeping", "fsync" } },
	{ "pread?(v)?(64)|pwrite?(v)?(64)", { "disk" } },
	{ "syscall|sem?(timed)op|io_getevents|*.misc.Unsafe.park|java.lang.Object.wait0",
	  { "sleeping" } },
};

// These wait only if they are seen to have called something.
static const struct waiter lockers = { "pthread_@(mutex|rwlock)_*lock", { "sleeping", "futex" } };

static bool matches(const char *functions, const char *name)
{
	AUTO(free) char *pattern = xasprintf("@(%s)", functions);
	return fnmatch(pattern, name, FNM_EXTMATCH) == 0;
}

// "read" for the C library's aliases, such as "__GI___libc_read" and "__read_nocancel".
static char *bare_name(const char *name)
{
	static const char *const prefixes[] = { "GI_", "libc_", "" };
	for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++) {
		name += strspn(name, "_");
		name += scan_word(name, prefixes[i]) ? strlen(prefixes[i]) : 0;
	}
	const char *suffix = scan_suffix(name, "_nocancel");
	return xstrndup(name, suffix ? (size_t)(suffix - name) : strcspn(name, "@"));
}

// The C library's way into the kernel, which has no name when the library is stripped.
static bool is_plumbing(const struct printed_frame *frame)
{
	if (!frame->function)
		return !frame->module || strstr(frame->module, "libc") ||
		       strstr(frame->module, "libpthread");
	return strstr(frame->function, "syscall_cancel") || strstr(frame->function, "_vsyscall");
}

struct state states_guess(const struct printed_frames *frames)
{
	const struct state running = { "running" };
	size_t depth = 0;
	while (depth < frames->count && is_plumbing(&frames->items[depth]))
		depth++;
	if (depth == frames->count || !frames->items[depth].function)
		return running;
	AUTO(free) char *name = bare_name(frames->items[depth].function);
	for (size_t i = 0; i < ARRAY_SIZE(waiters); i++)
		if (matches(waiters[i].functions, name))
			return waiters[i].state;
	return depth && matches(lockers.functions, name) ? lockers.state : running;
}
