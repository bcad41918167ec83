// A text file as people pass it around, reduced to plain lines.
#pragma once
#include "common/alloc.h"
#include "common/error.h"

struct input_line {
	const char *text; // Without space at either end.
	size_t indent; // How much space there was before it.
};

struct input {
	const char *name; // For messages.
	int64_t modified_us;
	VEC(struct input_line) lines;
	char *bytes; // Private.
};

// `path` is "-" for standard input, and must outlive the result. This undoes gzip, colours,
// and what a log, a quoting mail or gdb's prompts put before a line.
MUST_USE struct error *input_load(const char *path, struct input **out);
void input_free(struct input *input); // Accepts NULL.
DEFINE_AUTO(struct input *, input_free)
