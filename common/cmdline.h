// Command lines without their secrets.
#pragma once
#include "common/macros.h"

enum {
	LONGEST_COMMAND = 64 << 10 // Java's class path comes before the name of its main class.
};

// What identifies the process, with "***" for all that may be a value: "mysql -p*** --host=***".
// `line` is arguments that are separated by NULs, or a title, or arguments joined by spaces. The
// result is joined by spaces, and may be reduced again. The caller frees it.
char *cmdline_reduce(const char *line, size_t length);
// The whole of `line`, joined by spaces.
char *cmdline_join(const char *line, size_t length);

// "[match:1a2b]": a word that stands for a --match pattern in a reduced line. It has too few bits
// to give the pattern away, and cmdline_reduce() keeps it.
#define CMDLINE_TAG_START "[match:"
struct cmdline_tag {
	char text[sizeof "[match:1a2b]"];
};

struct cmdline_tag cmdline_tag(const char *pattern);
