// The names of some addresses in one module.
#pragma once
#include "daemon/unwind/source_frame.h"

enum symbol_quality {
	SYMBOLS_NONE,
	SYMBOLS_EXPORTED,
	SYMBOLS_ALL_NAMES,
	SYMBOLS_LINES,
};

struct symbol {
	size_t address_index; // Which of the addresses asked about.
	int inline_depth; // 0 is the innermost.
	char *raw_name; // "" if unknown.
	uint64_t start; // Of an unnamed function, or failing that the address; 0 if it has a name.
	char *defined_in; // The function's own file, or "".
	char *file; // Or NULL.
	int line; // Or 0.
};

// At least one symbol for each address, in order.
struct symbols {
	enum symbol_quality quality;
	char *note; // Why the names are poorer than they could be, or NULL.
	bool may_improve; // A debug file is on its way: ask again in a moment.
	struct symbol *items;
	size_t count, capacity;
};

// Appends a copy of `frame`, as the caller of the last symbol if that has the same address.
// `start` is used only if the frame has no name.
void symbols_add(struct symbols *symbols, size_t address_index, const struct source_frame *frame,
		 uint64_t start);
// Replaces the note with a copy of `note`, which may be NULL.
void symbols_set_note(struct symbols *symbols, const char *note);
// Drops all but the first `count` symbols.
void symbols_truncate(struct symbols *symbols, size_t count);
void symbols_free(struct symbols *symbols); // Accepts NULL.
DEFINE_AUTO(struct symbols *, symbols_free)
