// The names and lines of Java methods, by the address of HotSpot's Method.
#pragma once
#include "daemon/runtimes/hotspot/vm.h"
#include "daemon/unwind/stack.h"

enum {
	METHOD_WITNESSES = 5
};

struct method_line {
	uint32_t bci, number;
	struct label *label; // Made when it is first needed.
};

struct method {
	char *name, *file; // "shop.Cart.total", and "shop/Cart.java" or NULL.
	uint64_t hash; // Of the name.
	uint64_t code, code_size; // Its bytecodes. A native method has none.
	VEC(struct method_line) lines;
	struct label *lineless;

	// A class can be unloaded and another put in its place. These words would then change.
	struct iovec witnesses[METHOD_WITNESSES];
	uint64_t witnessed[METHOD_WITNESSES];
	int64_t checked_us;
};

// NULL if there is no method at `address`. It lasts until the next tick.
struct method *methods_find(struct map *methods, const struct vm *vm, uint64_t address);
void methods_clear(struct map *methods);
// The frame for a bytecode index. Borrowed from the method.
struct label *method_label(struct method *method, uint32_t bci);
