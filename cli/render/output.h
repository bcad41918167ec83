// Where a result is written. A file is replaced in one step, so that a reader never sees half of
// one. A core or a database is never replaced, nor is a file that belongs to one.
#pragma once
#include "common/store/sql.h"
#include <stdio.h>

struct output {
	FILE *file;
	// The rest is private.
	char *path;
	int folder;
	char *temporary; // In that folder. NULL if `path` is written in place, as a pipe is.
};

// NULL and "-" are standard output.
MUST_USE struct error *output_open(const char *path, struct output **out);
// For a copy of what is in the file `source`, which nobody else may read who cannot read that. It
// may replace an earlier copy, if `is_database`.
MUST_USE struct error *output_open_copy(const char *path, const char *source, bool is_database,
					struct output **out);
bool output_is_stdout(const char *path);
// Whether the file begins as a core does, plain or as systemd-coredump compresses it.
bool output_is_core(const char *path);
// From now on, what is printed on standard output goes to it too.
void output_take_stdout(struct output *output);
// Writes a database that is in memory, as a file that needs no companions and has no free pages.
MUST_USE struct error *output_write_database(struct output *output, sqlite3 *db);
// Puts the new file in place. Without this the old one stays as it was.
MUST_USE struct error *output_commit(struct output *output);
void output_close(struct output *output); // Accepts NULL.
DEFINE_AUTO(struct output *, output_close)
