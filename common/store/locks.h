// Who is recording what: fcntl locks, which go when their holder does, and need no disk space.
//
// Whoever can read a file can lock it too. So what writers must be able to lock is in PATH-lock,
// which only they can open. Those locks belong to the process, and closing any descriptor of the
// file drops them all: a process that holds some must not ask about them. What readers need to know
// is in read locks, which no reader can prevent, on the database's log.
#pragma once
#include "common/alloc.h"
#include "common/error.h"
#include <sys/types.h>

// A recorder's samples are not reaching the database.
struct storing_failure {
	int code; // An errno, or 0 if all is well.
	int64_t samples; // How many are not stored so far.
};

// For readers. Locks that cannot be read count as none.
bool locks_any_recorder(const char *database_path);
struct storing_failure locks_failure(const char *database_path);
// Changes when a writer overwrites what readers may still need.
int64_t locks_overwrites(const char *database_path);
// Asks the recorder to name the frames of an idle process, or for 0 of all, for as long as *fd
// stays open. That starts as -1, and serves for any number of them.
bool locks_want_names(const char *database_path, pid_t pid, int *fd);

struct lock_holder {
	pid_t recorder; // The pmpd, as the kernel names it; 0 if in another PID namespace.
	pid_t target; // The process it records, or 0 in the entry that each recorder has for
		      // itself.
};

struct lock_holders {
	struct lock_holder *items;
	size_t count, capacity;
};

// Appends to `out`. A database that was never recorded to has none.
MUST_USE struct error *locks_list(const char *database_path, struct lock_holders *out);

// Fails if a pmpd is at work that writes format 1, and would be broken by an upgrade.
MUST_USE struct error *locks_check_older_recorder(const char *database_path);

// For writers. The database must exist: the lock file gets its owner and its writers.
struct locks;
MUST_USE struct error *locks_open(const char *database_path, struct locks **out);
void locks_close(struct locks *locks); // Accepts NULL.
DEFINE_AUTO(struct locks *, locks_close)

// Where a file was replaced, takes the same locks in the new one.
MUST_USE struct error *locks_renew(struct locks *locks);
// Makes this process known as a recorder, even while it has no target.
void locks_announce(struct locks *locks);
void locks_announce_failure(struct locks *locks, struct storing_failure failure);
bool locks_are_names_wanted(const struct locks *locks, pid_t pid); // For 0, of any process.
// False if another process has claimed `pid`.
bool locks_claim(struct locks *locks, pid_t pid);
void locks_release(struct locks *locks, pid_t pid);

// One writer at a time, because sqlite before 3.51.3 can lose a commit that coincides with another
// connection's checkpoint. The code is EBUSY if the lock was not had in time.
MUST_USE struct error *locks_begin_write(struct locks *locks);
void locks_end_write(struct locks *locks);
// With that lock, both before and after a checkpoint that ignores readers.
MUST_USE struct error *locks_count_overwrite(struct locks *locks);
