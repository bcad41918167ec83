// Builds a database in memory from stacks that other tools printed.
//
// Text given to it must come from builder_text, so that equal strings are equal pointers. Unknown
// text is NULL. Its first failure is kept for builder_finish.
#pragma once
#include "cli/formats/import/record.h"
#include "cli/rules/rules.h"
#include "common/store/sql.h"

struct printed_frame {
	const char *function, *module, *file;
	int line;
	bool inlined; // Into the next frame.
	bool is_gap; // It stands for frames that were left out.
};

struct printed_frames {
	struct printed_frame *items; // Innermost first.
	size_t count, capacity;
};

struct builder;

MUST_USE struct error *builder_new(struct builder **out);
void builder_free(struct builder *builder); // Accepts NULL.
DEFINE_AUTO(struct builder *, builder_free)

// A copy of the text from `start` up to `end`, which is NULL for all of it. NULL if it is empty.
// It is cut at 64 KiB.
const char *builder_text(struct builder *builder, const char *start, const char *end);
// These return row ids.
int64_t builder_stack(struct builder *builder, const struct printed_frames *frames, bool cut);
int64_t builder_state(struct builder *builder, const struct state *state);
// Stores the records of one file, of which there is at least one.
void builder_add_run(struct builder *builder, const struct record *records, size_t count);

// When a file's dumps end, if they have no dates. Files that were copied together have one time,
// and then follow each other in the order in which they came.
int64_t builder_reserve(struct builder *builder, int64_t modified_us, int64_t length_us);

// The database stays the builder's, unless it is then taken.
MUST_USE struct error *builder_finish(struct builder *builder, sqlite3 **out);
sqlite3 *builder_take(struct builder *builder);
