// A call stack that no longer depends on its process. Immutable once made, and shared between
// threads by reference count.
#pragma once
#include "daemon/unwind/module.h"

// A name that a runtime supplied, where there is no file to look the address up in.
struct label {
	atomic_int references;
	uint64_t hash;
	char *function;
	char *file; // Or NULL.
	int line; // Or 0.
};

struct place {
	struct module *module; // NULL marks frames left out of a very deep stack.
	uint64_t address; // In the module's own addresses; a label's hash if it has one.
	struct label *label; // Or NULL.
};

struct stack {
	atomic_int references;
	uint64_t hash; // Of the content: equal in every process and every run.
	bool cut; // Frames are missing. A failed capture is cut and has depth 0.
	size_t depth;
	struct place places[]; // Innermost first.
};

// Copies `places`, and takes references to what they point to.
struct stack *stack_new(const struct place *places, size_t depth, bool cut);
struct stack *stack_ref(const struct stack *shared);
void stack_unref(const struct stack *shared); // Accepts NULL.
DEFINE_AUTO(struct stack *, stack_unref)

struct label *label_new(const char *function, const char *file, int line);
struct label *label_ref(struct label *label);
void label_unref(struct label *label); // Accepts NULL.
DEFINE_AUTO(struct label *, label_unref)
