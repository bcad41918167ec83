// The variables that are in scope at one address of a module: where each is, and of what type.
//
// This is all that pmpd learns of them from DWARF. The worker has chosen each one's location for
// the address, and has boiled the types down to the few kinds below.
#pragma once
#include "common/alloc.h"
#include "daemon/elf/cursor.h"
#include "daemon/unwind/module.h"

enum {
	SCOPE_MOST_VARIABLES = 128,
	SCOPE_MOST_TYPES = 512,
	SCOPE_MOST_MEMBERS = 4096,
};

enum type_kind {
	TYPE_UNKNOWN,
	TYPE_SIGNED,
	TYPE_UNSIGNED,
	TYPE_BOOL,
	TYPE_FLOAT,
	TYPE_CHAR,
	TYPE_UNSIGNED_CHAR,
	TYPE_ENUM, // Each member is a name and a value.
	TYPE_POINTER,
	TYPE_ARRAY,
	TYPE_STRUCT,
	TYPE_STRING, // Its members are a pointer to the text, and its length.
	TYPE_SLICE, // The same, for elements of its target.
	TYPE_VECTOR, // The same, but the second is a pointer to their end.
	TYPE_VARIANTS, // The first member is a tag, whose value chooses one of the others.
};

// Types refer to each other by index, perhaps in a circle. Use scope_type().
struct scope_type {
	enum type_kind kind;
	uint64_t size;
	uint64_t target; // What it points to, or its elements.
	size_t first_member, member_count;
};

struct scope_member {
	const char *name; // "" for a base class.
	uint64_t type;
	uint64_t bit_offset, bits; // `bits` is 0 unless it is a bit field.
	uint64_t value;
	bool has_value;
};

enum variable_flags {
	VARIABLE_ARGUMENT = 1 << 0,
	VARIABLE_INDIRECT = 1 << 1, // Its location has only its address, as a reference's does.
	VARIABLE_FIXED = 1 << 2, // Its location is the same throughout its scope.
};

struct scope_variable {
	const char *name;
	// The lines of the inlined calls that it is in, outermost first, as in "12/40/". It is ""
	// for a variable of the function itself, and "*" for a global, which is all of theirs.
	const char *inlined_at;
	uint64_t line, flags, type;
	uint64_t offset; // From that address, if it is indirect.
	struct cursor location; // A DWARF expression. Empty if it is optimised out.
};

// A question, and later its answer. The thread that answers sets `is_answered`. Until then no other
// may read the fields after it, and from then on none changes.
struct scope {
	atomic_int references;
	struct module *module; // Until it is answered.
	uint64_t address;
	// Otherwise types have little but their sizes, the fields of `this` or `self` take its
	// place as variables, and the globals that a loop uses are added.
	bool with_members;
	atomic_bool is_answered;

	struct cursor frame_base; // Also an expression.
	VEC(struct scope_variable) variables;
	VEC(struct scope_type) types;
	VEC(struct scope_member) members;
	uint8_t *bytes; // That the text and the cursors point into.
};

// On the wire a scope is a series of these, each followed by the fields of its struct.
enum scope_record {
	RECORD_FRAME_BASE,
	RECORD_VARIABLE,
	RECORD_TYPE,
	RECORD_MEMBER, // Of the last type.
	RECORD_GLOBAL, // A name, a size and a location. These come last.
};

struct scope *scope_new(struct module *module, uint64_t address, bool with_members);
struct scope *scope_ref(struct scope *scope);
void scope_unref(struct scope *scope); // Accepts NULL.
DEFINE_AUTO(struct scope *, scope_unref)

// Takes the worker's answer, and keeps as much of it as is well formed and within the limits.
void scope_parse(struct scope *scope, uint8_t *bytes, size_t size);
// Marks it answered, and lets go of the module, whose file would otherwise stay open.
void scope_settle(struct scope *scope);
// Accepts any index.
const struct scope_type *scope_type(const struct scope *scope, uint64_t index);

// Who has scopes answered, in the background. `ask` takes a reference, and never blocks.
struct describer {
	void (*ask)(void *context, struct scope *scope);
	void *context;
};
