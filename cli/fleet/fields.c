#include "cli/fleet/fields.h"
#include "cli/query/window.h"
#include <string.h>

// A push writes millions, so this avoids printf.
void buffer_add_number(struct buffer *buffer, int64_t number)
{
	char digits[24], *first = digits + sizeof digits;
	uint64_t rest = number < 0 ? -(uint64_t)number : (uint64_t)number;
	do
		*--first = (char)('0' + rest % 10);
	while (rest /= 10);
	if (number < 0)
		*--first = '-';
	buffer_add(buffer, first, digits + sizeof digits - first);
}

static const char special[] = "\\'\t\n\r\b\f", escaped[] = "\\'tnrbf";

static void add_escaped(struct buffer *buffer, const char *text)
{
	while (text && *text) {
		size_t plain = strcspn(text, special);
		buffer_add(buffer, text, plain);
		text += plain;
		if (*text)
			buffer_add(buffer,
				   (char[]){ '\\', escaped[strchr(special, *text++) - special] },
				   2);
	}
}

void fields_add(struct buffer *buffer, const char *types, ...)
{
	va_list args;
	va_start(args, types);
	for (; *types; types++) {
		if (*types == '\n') {
			buffer->text[buffer->length - 1] = '\n';
			continue;
		}
		if (*types == 's')
			add_escaped(buffer, va_arg(args, const char *));
		else
			buffer_add_number(buffer, *types == 'd' ? va_arg(args, int)
								: va_arg(args, int64_t));
		buffer_add(buffer, "\t", 1);
	}
	va_end(args);
}

void fields_add_literal(struct buffer *buffer, const char *text)
{
	buffer_add(buffer, "'", 1);
	add_escaped(buffer, text);
	buffer_add(buffer, "'", 1);
}

char *fields_next_row(char **cursor)
{
	return *cursor && **cursor ? strsep(cursor, "\n") : NULL;
}

char *fields_next_text(char **cursor)
{
	static char none[1];
	char *field = strsep(cursor, "\t"), *out = field;
	for (const char *in = field; in && *in; in++) {
		const char *escape = *in == '\\' && in[1] ? strchr(escaped, *++in) : NULL;
		*out++ = (char)(escape ? special[escape - escaped] : *in);
	}
	if (out)
		*out = '\0';
	return field ? field : none;
}

int64_t fields_next_number(char **cursor)
{
	const char *field = strsep(cursor, "\t");
	return field ? strtoll(field, NULL, 10) : 0;
}

int64_t fields_next_time(char **cursor)
{
	int64_t time_us = fields_next_number(cursor);
	return MAX(0, MIN(time_us, WINDOW_ALL.until_us));
}
