// /proc/PID/maps.
#pragma once
#include "common/alloc.h"

struct map_line {
	uint64_t start, end, offset;
	uint64_t device, inode;
	bool readable, executable;
	const char *path; // In the parsed text. "" for anonymous memory.
};

struct maps {
	VEC(struct map_line) lines; // Sorted.
	char *text; // What their paths point into, or NULL.
};

void maps_clear(struct maps *maps);
#define maps_clear_auto maps_clear

// Parses the line at *cursor, ends it with a NUL, and moves on. False at the end of the text.
bool maps_next(char **cursor, struct map_line *out);
// Whether a line's path, in which the kernel has escaped newlines, stands for `real`.
bool maps_path_is(const char *listed, const char *real);
// A copy of a line's path, without the kernel's mark for a file that has been deleted.
char *maps_file_name(const char *listed);
