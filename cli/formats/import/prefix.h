// What a log or a debugger's prompt puts before a line.
#pragma once
#include <stdint.h>

// What it said. The text is part of the line, and unknown parts are NULL.
struct prefix {
	const char *stamp; // The time.
	const char *source; // Who logged it, such as "app[812]" or a container's name.
};

// Returns the rest of the line, which it may have rewritten. Leaves alone what it does not find.
char *prefix_skip(char *line, struct prefix *found);
// The time in a stamp, or 0. One with no year is taken to be the last such before `now_us`.
int64_t prefix_time_us(const char *stamp, int64_t now_us);
