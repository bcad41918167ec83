// What each table refers to. Expiry, the sweep and export go by this, so a new table needs no code
// in them. It is read from the schema that is built in, never from a file. sqlite enforces none of
// it.
//
// - "REFERENCES t" keeps the row of t for as long as this one exists. A text column holds a list.
// - "REFERENCES t ON DELETE CASCADE" makes that row the owner of this one, which goes with it.
// - A row with an `end_us` is a period of a `run` that begins at `start_us`, and expires by its
//   end. With NULL or 0 it still holds, for as long as the run does and its thread is watched.
//
// A reference is one column, and holds an `id`. References may not form a circle.
#pragma once
#include "common/alloc.h"
#include "common/store/sql.h"

struct reference {
	const char *column;
	int position; // Of that column.
	const struct stored_table *to;
	bool is_owner, is_list;
};

enum table_role {
	ROLE_NONE, // Such as the settings.
	ROLE_HISTORY, // What a thread or process did. Nothing refers to it.
	ROLE_REFERENT, // Other rows refer to it.
	ROLE_PART, // Says more about its owner.
};

struct stored_table {
	const char *name;
	enum table_role role;
	VEC(const char *) columns;
	const char *key; // The primary key's columns, with commas.
	const char *first_key, *second_key; // The second may be NULL.
	VEC(struct reference) references;
};

struct stored_tables {
	struct stored_table *items;
	size_t count, capacity;
};

// A table comes before those that it refers to, except that a part comes after its owner.
const struct stored_tables *references_tables(void);
bool references_has_column(const struct stored_table *table, const char *column);
// The first reference to the table of that name, or NULL.
const struct reference *references_find(const struct stored_table *from, const char *to);
// Reads the next id of a value, which is one number or a list, and moves *text on. Accepts NULL.
bool references_next_id(const char **text, int64_t *out);
