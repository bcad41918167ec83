// INI files as people write them. pmpd.conf(5) has the syntax.
#pragma once
#include "common/alloc.h"
#include "common/error.h"

struct ini_format {
	const char *manual; // The page that lists the keys.
	const char *const *keys; // In lower case, with hyphens.
	size_t key_count;
	// A line that is indented further than the key above it, and does not itself begin with a
	// key, continues the value. It becomes another entry with the same key.
	bool multiline;
};

struct ini_entry {
	int line;
	const char *key; // One of the format's, or NULL for the heading of a section.
	const char *value; // Or the name of the section.
	size_t index; // Of the key, among the format's.
	bool quoted;
};

struct ini_entries {
	struct ini_entry *items;
	size_t count, capacity;
};

// Appends the entries, which point into `text` and change it. An error names `path` and the line.
MUST_USE struct error *ini_read(const char *path, char *text, const struct ini_format *format,
				struct ini_entries *entries);
// Splits the first line that is not a comment as NAME:VALUE, where the name can be anything. A
// quote that is not closed at the end is part of the value, as it may be of a password.
bool ini_first_pair(char *text, char **name, char **value);
// Puts the place before the message. Accepts NULL.
MUST_USE struct error *ini_error_at(struct error *err, const char *path, int line);
