// The other end of a wait: the thing that a thread waits on, and who can end the wait.
#pragma once
#include "common/alloc.h"
#include "common/text.h"
#include <sys/types.h>

// pmpd looks again when a wait has aged by one part in so many. pmp goes by the run's `latency`.
#define END_RECHECK_PARTS 8

// Stored by number, so new kinds go last.
enum end_kind {
	END_MUTEX,
	END_RWLOCK,
	END_THREAD, // A join.
	END_FLOCK,
	END_POSIX_LOCK,
	END_OFD_LOCK,
	END_CHILD,
	END_PIPE_READ,
	END_PIPE_WRITE,
	END_SOCKET_READ,
	END_SOCKET_WRITE,
	END_CONNECT,
	END_FILE,
	END_KERNEL, // Its name is the kernel's stack.
	END_RUNTIME_LOCK, // Its name says what kind, such as "the monitor of a java.util.HashMap".
	END_SESSION, // A database's lock. The holder is a guess, and the name says what it is
		     // doing.
	END_MOUNT, // The file system that an END_FILE is on, as "/srv (nfs4, filer:/srv)".
	END_PENDING, // The search for it has yet to finish.
	END_KIND_COUNT,
};

// Stored too.
enum {
	END_TIMED = 1 << 0, // The wait has a timeout.
	END_LOOSE = 1 << 1, // Something other than the holders listed could end it.
	END_HOLDER_GONE = 1 << 2, // The owner that the lock names does not exist.
	END_UNANSWERED = 1 << 3, // This side made the connection, and was the last to send.
	// How a pipe's writer is related to its reader.
	END_DESCENDANT = 1 << 4,
	END_SIBLING = 1 << 5, // Another descendant of the reader's parent.
	END_ORPHAN = 1 << 6,
	END_RIVALS = 1 << 7, // Less likely sessions could hold the lock too.
	END_SOLE = 1 << 8, // It is all that a poll watches.
};

// A wait has one of these for each thing and holder. Unknown parts are 0 or NULL.
struct end {
	enum end_kind kind;
	unsigned flags;
	const char *name; // A path, a peer's address, "pipe:[123]", or a lock's address.
	pid_t pid, tid; // The holder. `tid` is 0 if it is a whole process, and below 0 if a task.
	const char *holder_name;
	int64_t unread_bytes, unsent_bytes; // Queued towards the waiter, and away from it.
	int64_t sent_us, received_us; // When data last went each way.
	int64_t progress; // Changes when data moves.
};

static inline bool end_is_lock(const struct end *end)
{
	return (end->kind <= END_OFD_LOCK && end->kind != END_THREAD) ||
	       end->kind == END_RUNTIME_LOCK;
}

// A dump may name a thread without its process.
static inline bool end_has_holder(const struct end *end)
{
	return end->pid || end->tid;
}

static inline bool end_is_write(const struct end *end)
{
	return end->kind == END_PIPE_WRITE || end->kind == END_SOCKET_WRITE;
}

// The `object` of a state that is stopped, if the process is a job of a shell in a terminal.
#define STOPPED_JOB "job"

static inline bool is_terminal_path(const char *path)
{
	return text_starts_with(path, "/dev/pt") || text_starts_with(path, "/dev/tty") ||
	       text_equal(path, "/dev/console");
}

// No disk is behind it, and a read may wait for news, as from /proc/kmsg.
static inline bool is_kernels_path(const char *path)
{
	return (text_starts_with(path, "/dev/") && !text_starts_with(path, "/dev/shm/")) ||
	       text_starts_with(path, "/proc/") || text_starts_with(path, "/sys/");
}
