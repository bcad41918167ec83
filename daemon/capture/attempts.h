// What came of a thread's system calls at one place, read from the registers that each left behind.
// Of their arguments only a path or an address is taken, and never what was read or written.
#pragma once
#include "common/facts.h"
#include "daemon/unwind/space.h"

struct event;

enum {
	ATTEMPTS_AT_ONCE = 7, // A round of a loop may try several addresses or paths.
	ATTEMPT_STACK_BYTES = 2048, // Libraries keep an address close to the call.
};

// All zero is that there were none.
struct attempts {
	int count;
	struct failure failure; // The gravest.
	int failures; // How many failed in that way.
	bool succeeded; // Another attempt at the same thing did.
	enum work work; // The most that any got done.
	int sent_fd, received_fd; // One more than a connection on which data went that way, or 0.
};

// The call that the thread was last seen to begin, where that is needed. All zero is none.
struct call_entry {
	bool is_known;
	int fd;
};

// The index in syscalls_attempted of the system call that ends at `address`, or -1.
int attempts_rank(const struct space *space, uint64_t address);
// Takes the captures of event_syscalls() at such an address. `entry` is kept between reads.
struct attempts attempts_read(struct event *breakpoint, struct call_entry *entry,
			      const struct space *space, pid_t tid);
