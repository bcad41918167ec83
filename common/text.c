#include "common/text.h"
#include "common/alloc.h"
#include <ctype.h>
#include <stdio.h>
#include <sys/param.h>

// Returns the length of the character at `s`, or 0 if it is malformed.
static size_t decode(const unsigned char *s, uint32_t *point)
{
	static const uint32_t smallest[] = { 0, 0, 0x80, 0x800, 0x10000 };
	*point = s[0];
	if (s[0] < 0x80)
		return 1;
	if (s[0] < 0xc0 || s[0] >= 0xf8)
		return 0;
	size_t length = s[0] < 0xe0 ? 2 : s[0] < 0xf0 ? 3 : 4;
	*point &= 0x7fU >> length;
	for (size_t i = 1; i < length; i++) {
		if ((s[i] & 0xc0) != 0x80)
			return 0;
		*point = *point << 6 | (s[i] & 0x3f);
	}
	bool surrogate = *point >= 0xd800 && *point <= 0xdfff;
	return *point < smallest[length] || *point > 0x10ffff || surrogate ? 0 : length;
}

static bool is_control(uint32_t point)
{
	return point < 0x20 || (point >= 0x7f && point < 0xa0) ||
	       (point >= 0x2028 && point <= 0x202e) || (point >= 0x2066 && point <= 0x2069);
}

size_t text_control_length(const char *text, uint32_t *point)
{
	size_t length = decode((const unsigned char *)text, point);
	return is_control(*point) ? length : 0;
}

static char *escape(const char *text, bool controls_too)
{
	char *copy = xmalloc(4 * strlen(text) + 1), *out = copy;
	for (const unsigned char *s = (const unsigned char *)text; *s;) {
		uint32_t point;
		size_t length = decode(s, &point);
		if (!length || (controls_too && is_control(point))) {
			out += snprintf(out, 5, "\\x%02x", *s++);
		} else {
			out = mempcpy(out, s, length);
			s += length;
		}
	}
	*out = '\0';
	return copy;
}

char *text_printable(const char *text)
{
	return escape(text, true);
}

char *text_valid_utf8(const char *text)
{
	return escape(text, false);
}

char *text_plain_spaces(char *text)
{
	char *out = text;
	for (const char *at = text; *at;) {
		uint32_t point;
		size_t length = decode((const unsigned char *)at, &point);
		if (length > 1 && (point == 0xa0 || point == 0x202f))
			*out++ = ' ';
		else if (length < 2)
			*out++ = *at;
		else if (point != 0x200b && point != 0xfeff)
			out = (char *)memmove(out, at, length) + length;
		at += MAX(length, 1);
	}
	*out = '\0';
	return text;
}

char *text_trim(char *text)
{
	while (isspace((unsigned char)*text))
		text++;
	for (char *end = strchr(text, '\0'); end > text && isspace((unsigned char)end[-1]);)
		*--end = '\0';
	return text;
}

const char *text_skip_number(const char *text, double *value)
{
	size_t length = strspn(text, "0123456789");
	if (text[length] == '.' && isdigit((unsigned char)text[length + 1]))
		length += 1 + strspn(text + length + 1, "0123456789");
	AUTO(free) char *number = xstrndup(text, length);
	*value = strtod(number, NULL);
	return length ? text + length + strspn(text + length, " \t") : NULL;
}

int text_position(const char *word, const char *list)
{
	for (int position = 0; *list; position++) {
		size_t length = strcspn(list, "|, ");
		if (strlen(word) == length && strncasecmp(word, list, length) == 0)
			return position;
		list += length;
		list += text_starts_with(list, " or ") ? strlen(" or ") : strspn(list, "|, ");
	}
	return -1;
}

enum {
	LONGEST_WORD = 40
};

// Insertions, deletions, substitutions and swaps of neighbours, ignoring case.
static size_t edit_distance(const char *a, const char *b)
{
	size_t rows = strnlen(a, LONGEST_WORD), columns = strnlen(b, LONGEST_WORD);
	size_t d[LONGEST_WORD + 1][LONGEST_WORD + 1] = { 0 };
	for (size_t i = 0; i <= rows; i++) {
		for (size_t j = 0; j <= columns; j++) {
			if (!i || !j) {
				d[i][j] = i + j;
				continue;
			}
			bool differ = tolower((uint8_t)a[i - 1]) != tolower((uint8_t)b[j - 1]);
			d[i][j] = MIN(MIN(d[i - 1][j], d[i][j - 1]) + 1, d[i - 1][j - 1] + differ);
			if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
				d[i][j] = MIN(d[i][j], d[i - 2][j - 2] + 1);
		}
	}
	return d[rows][columns];
}

const char *text_closest(const char *word, const char *const *candidates, size_t count)
{
	const char *best = NULL;
	size_t best_distance = strlen(word) / 3 + 2;
	for (size_t i = 0; i < count; i++) {
		bool prefix = strlen(word) > 1 && text_starts_with(candidates[i], word);
		size_t distance = prefix ? 1 : edit_distance(word, candidates[i]);
		if (distance < best_distance) {
			best = candidates[i];
			best_distance = distance;
		}
	}
	return best;
}

static const char cut_mark[] = "...[cut]";

char *text_cut(const char *text, size_t limit)
{
	if (strnlen(text, limit) < limit)
		return xstrdup(text);
	return xasprintf("%.*s%s", (int)(limit - sizeof cut_mark), text, cut_mark);
}

bool text_was_cut(const char *text)
{
	size_t length = text ? strlen(text) : 0;
	return length > strlen(cut_mark) && text_equal(text + length - strlen(cut_mark), cut_mark);
}

char *text_put_utf8(char *at, uint32_t point)
{
	int more = point < 0x80 ? 0 : point < 0x800 ? 1 : point < 0x10000 ? 2 : 3;
	*at++ = (char)(more ? 0xff80 >> more | point >> 6 * more : point);
	while (more--)
		*at++ = (char)(0x80 | (point >> 6 * more & 0x3f));
	return at;
}
