// Reads the stacks that other tools print.
#pragma once
#include "cli/formats/import/builder.h"
#include "cli/formats/import/input.h"

struct import_report {
	const char *format; // That of the first stack, or NULL if there was none.
	size_t dumps; // 0 in formats that have samples and no dumps.
	double samples;
	size_t read_lines, skipped_lines; // Blank ones are neither.
	size_t first_skipped_line; // From 1, or 0.
};

// Adds what it understands of `input` to `builder`. The formats of dumps may be mixed in a file.
struct import_report import_read(const struct input *input, const struct import_options *options,
				 struct builder *builder);
// Why an input may have had no stacks, and what to do about it.
const char *import_diagnose(const struct input *input);
