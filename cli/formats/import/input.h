// A text file as people pass it around, reduced to plain lines.
#pragma once
#include "cli/formats/import/prefix.h"
#include "common/alloc.h"
#include "common/error.h"

#define IMPORT_FORMATS "auto|gdb|eu-stack|jstack|py-spy|faulthandler|go|ruby|perf|pt-pmp|folded"
enum import_format {
	IMPORT_AUTO,
	IMPORT_GDB,
	IMPORT_EU_STACK,
	IMPORT_JSTACK,
	IMPORT_PY_SPY,
	IMPORT_FAULTHANDLER,
	IMPORT_GO,
	IMPORT_RUBY,
	IMPORT_PERF,
	IMPORT_PT_PMP,
	IMPORT_FOLDED,
	IMPORT_FORMAT_COUNT,
};

// What the user says about the files.
struct import_options {
	enum import_format format;
	int64_t interval_us; // The time that a dump or a count stands for. 0 is the format's usual.
	bool full_names;
};

struct input_line {
	const char *text; // Without space at either end.
	uint32_t indent; // How much space there was before it.
	uint32_t number; // From 1.
	// A line without one has that of the line before. Equal sources are equal pointers.
	struct prefix prefix;
};

struct input {
	const char *name; // For messages.
	int64_t modified_us;
	VEC(struct input_line) lines; // Those that one source logged are brought together.
	char *bytes; // Private.
};

// `path` is "-" for standard input, and must outlive the result. This undoes gzip, colours,
// and what a log, a quoting mail or gdb's prompts put before a line.
MUST_USE struct error *input_load(const char *path, struct input **out);
void input_free(struct input *input); // Accepts NULL.
DEFINE_AUTO(struct input *, input_free)
