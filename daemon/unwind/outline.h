// Functions as their code shows them, and where a call leads by way of stubs and tail calls. This
// needs no unwind table. Addresses are those of the process.
#pragma once
#include "daemon/unwind/calls.h"

enum {
	MOST_EXITS = 8,
	MOST_REACHED = 16,
	LINK_ANYWHERE = -1,
};

struct outline {
	uint64_t start, end;
	bool calls;
	int64_t link_offset; // How far above SP its return address is while it calls.
	bool is_open; // It may also leave through a pointer.
	size_t exit_count;
	struct exit {
		uint64_t target, slot;
	} exits[MOST_EXITS]; // Jumps to other functions.
};

// The functions that may be running on behalf of one call. The first is the one that was called.
struct reach {
	struct outline functions[MOST_REACHED];
	size_t count;
	bool is_open; // There may be others.
};

// Without a table, the function is taken to begin at `address`. False if no file has its code.
bool outline_find(const struct space *space, uint64_t address, struct outline *out);
void outline_reach(const struct space *space, uint64_t entry, struct reach *out);
// Where a call or jump goes now, or 0 if only a register says.
uint64_t outline_destination(const struct space *space, uint64_t target, uint64_t slot);
// Whether a call to `entry`, or to who knows where if that is 0, explains being at `pc`.
enum call_fit outline_check(const struct space *space, uint64_t entry, uint64_t pc);
// The same for the call that returns to `return_address`.
enum call_fit outline_check_return(const struct space *space, uint64_t return_address, uint64_t pc);
