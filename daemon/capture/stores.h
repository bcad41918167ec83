// Whether a loop whose registers and stack repeat is getting somewhere in the heap or in globals.
//
// The stores that it can reach are found in its code, and the memory that they address is read now
// and then. Other threads may write there too, so a store counts only once a breakpoint has shown
// that this thread makes it.
#pragma once
#include "daemon/arch/registers.h"

struct event;
struct space;
struct stores;

enum {
	STORE_ROOTS = 4,
	STORE_PASSES =
		64, // A store that is made so often between two looks is made in every round.
};

enum movement {
	MOVEMENT_NONE,
	MOVEMENT_STEADY, // A store that it makes all the time has left a new value.
	MOVEMENT_OCCASIONAL, // One that it makes now and then has.
};

// Follows the code from each of `roots` that is not 0.
struct stores *stores_find(const struct space *space, const uint64_t roots[STORE_ROOTS]);
// Reads the memory. Where a store has not been seen, `registers` have to do for its address. The
// stack up to `stack_end` is left out.
enum movement stores_compare(struct stores *stores, const struct space *space,
			     const struct registers *registers, uint64_t stack_end);
// The address of the store that is most worth a breakpoint, or 0.
uint64_t stores_next(struct stores *stores);
// Takes the captures of such a breakpoint. False if it has none.
bool stores_confirm(struct stores *stores, struct event *breakpoint);
