// What came of a thread's system calls at one place, read from the registers that each left behind.
// Of their arguments only a path or an address is taken, and never what was read or written.
#pragma once
#include "common/facts.h"
#include "daemon/arch/registers.h"
#include "daemon/unwind/space.h"

struct event;

enum {
	ATTEMPTS_AT_ONCE = 7, // A round of a loop may try several addresses or paths.
};

// All zero is that there were none.
struct attempts {
	int count; // ATTEMPTS_AT_ONCE if there may have been more than were seen.
	struct failure failure; // The gravest.
	int failures; // How many failed in that way.
	bool succeeded; // Another attempt at the same thing did.
	enum work work; // The most that any got done.
	int sent_fd, received_fd; // One more than a connection on which data went that way, or 0.
};

// A breakpoint on one such place.
struct attempt_watch {
	uint64_t address;
	long site_number; // SYSCALL_GIVEN if many kinds of call are made there.
	size_t passes;
	bool has_entry; // The thread has been seen to begin one, with these.
	int fd;
	long number;
};

int attempts_rank(long number); // Its index in syscalls_attempted, or -1.
// Moves a watch that has not fired to where such a call ends. False if that takes a new one.
bool attempts_move(struct event *event, struct attempt_watch *watch, const struct space *space,
		   pid_t tid, uint64_t address);
struct event *attempts_watch(struct attempt_watch *watch, const struct space *space, pid_t tid,
			     uint64_t address);
struct attempts attempts_read(struct event *event, struct attempt_watch *watch,
			      const struct space *space, pid_t tid, bool only_connects);

// Whether many kinds of call end at `address`.
bool attempts_are_shared(const struct space *space, uint64_t address);
// Whether the call that has just ended there may have sent or received on a socket.
bool attempts_used_socket(const struct registers *registers, pid_t tid);
