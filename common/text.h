// Untrusted and mistyped text.
#pragma once
#include "common/macros.h"
#include <string.h>

// A copy that is safe on a terminal: control characters, direction overrides and bytes that are
// not UTF-8 become \xNN.
char *text_printable(const char *text);
// If the text begins with such a character, sets *point to it and returns its bytes. Otherwise 0.
size_t text_control_length(const char *text, uint32_t *point);
// A copy that is valid UTF-8: only the bytes that are not become \xNN.
char *text_valid_utf8(const char *text);
// Writes a character in up to four bytes, and returns where they end.
char *text_put_utf8(char *at, uint32_t point);
// A copy that is shorter than `limit`. If it had to be cut it ends in "...[cut]", which is what
// text_was_cut() looks for. No more than `limit` bytes are read.
char *text_cut(const char *text, size_t limit);
bool text_was_cut(const char *text); // Accepts NULL.
// These two change the text in place. No-break spaces become ordinary ones, and the invisible
// characters that come with pasted or concatenated text are dropped.
char *text_plain_spaces(char *text);
char *text_trim(char *text);
// Past a plain decimal, which has no sign or exponent, and any spaces after it. NULL if it is none.
const char *text_skip_number(const char *text, double *value);
// Where `word` is in a list such as "a|b|c" or "a, b or c", in any letter case. -1 if it is not.
int text_position(const char *word, const char *list);
// The candidate that `word` is most likely a misspelling of, or NULL if none is close.
const char *text_closest(const char *word, const char *const *candidates, size_t count);

static inline bool text_starts_with(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) == 0;
}

// Either may be NULL.
static inline bool text_equal(const char *a, const char *b)
{
	return a && b ? strcmp(a, b) == 0 : a == b;
}
