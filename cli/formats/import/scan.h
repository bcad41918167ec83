// Small steps through a line. Those that return a pointer give NULL if the text is not there, and
// accept NULL, so that they can be chained.
#pragma once
#include "common/alloc.h"
#include "common/text.h"
#include <fnmatch.h>
#include <json.h>
#include <limits.h>

static inline bool scan_is_digit(char c)
{
	return c >= '0' && c <= '9';
}

// Past `word`, which must come next.
static inline const char *scan_word(const char *at, const char *word)
{
	return at && text_starts_with(at, word) ? at + strlen(word) : NULL;
}

// Past the first `word` that comes anywhere.
static inline const char *scan_past(const char *at, const char *word)
{
	return scan_word(at ? strstr(at, word) : NULL, word);
}

// Past one or more characters of `set`.
static inline const char *scan_some(const char *at, const char *set)
{
	size_t length = at ? strspn(at, set) : 0;
	return length ? at + length : NULL;
}

#define scan_blanks(at) scan_some(at, " \t")
#define scan_digits(at) scan_some(at, "0123456789")
#define scan_hex(at) scan_some(at, "0123456789abcdefABCDEF")

// The start of the last `word`.
static inline const char *scan_last(const char *at, const char *word)
{
	const char *last = NULL;
	for (; at && (at = strstr(at, word)); at++)
		last = at;
	return last;
}

// The start of `word`, if the text ends with it.
static inline const char *scan_suffix(const char *text, const char *word)
{
	size_t length = strlen(text), wanted = strlen(word);
	return length >= wanted && text_equal(text + length - wanted, word) ? text + length - wanted
									    : NULL;
}

// A decimal or 0x number such as a pid or a line. 0 if there is none, or it is out of range.
static inline int scan_id(const char *at)
{
	long long id = at ? strtoll(at, NULL, scan_word(at, "0x") ? 16 : 10) : 0;
	return id > 0 && id < INT_MAX ? (int)id : 0;
}

// Whether all of the text matches one of the extended globs, which | separates. glibc's matcher
// is slow on those, so long text matches none.
static inline bool scan_matches(const char *globs, const char *text)
{
	AUTO(free) char *pattern = xasprintf("@(%s)", globs);
	return strnlen(text, 1024) < 1024 && fnmatch(pattern, text, FNM_EXTMATCH) == 0;
}

// These read JSON of any shape. What is not there is empty.
static inline size_t scan_length(json_object *array)
{
	return json_object_is_type(array, json_type_array) ? json_object_array_length(array) : 0;
}

static inline const char *scan_element(json_object *array, size_t index)
{
	return json_object_get_string(json_object_array_get_idx(array, index)) ?: "";
}

static inline const char *scan_member(json_object *object, const char *key)
{
	return json_object_get_string(json_object_object_get(object, key)) ?: "";
}
