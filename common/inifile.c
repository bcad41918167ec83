// inih sorts the lines into comments, keys and continuations. As distributions build it, it cuts
// lines at 200 bytes and names at 50, ends a value at " ;" even between quotes, and does not report
// a section without keys. So it is shown the start of each line, and the rest is taken from here.
#include "common/inifile.h"
#include "common/text.h"
#include <ctype.h>
#include <ini.h>
#include <stdio.h>

#define BLANKS " \t\f\v\r"

struct reader {
	const struct ini_format *format;
	struct ini_entries *entries;
	char *rest, *line; // The line has no indent.
	int number;
	size_t key_indent; // SIZE_MAX while there is no value to continue.
	bool continues;
	struct error *err;
};

static bool is_comment(const char *text)
{
	return strchr("#;", text[strspn(text, BLANKS)]);
}

// Without its comment, its quotes and the space around it. If a quote is not closed at the end,
// it returns NULL and leaves the text as it is.
static char *plain_value(char *text)
{
	static const char *const quotes[][2] = {
		{ "\"", "\"" }, { "'", "'" }, { "“", "”" }, { "‘", "’" }
	};
	char *start = text + strspn(text, BLANKS), *end = start;
	for (size_t i = 0; i < ARRAY_SIZE(quotes); i++) {
		if (!text_starts_with(start, quotes[i][0]))
			continue;
		start += strlen(quotes[i][0]);
		end = strstr(start, quotes[i][1]);
		if (!end || !is_comment(end + strlen(quotes[i][1])))
			return NULL;
		*end = '\0';
		return start;
	}
	while (*end && !(strchr("#;", *end) && end > text && strchr(BLANKS, end[-1])))
		end++;
	*end = '\0';
	return text_trim(start);
}

// The name up to "=" or ":", as the format spells its keys.
static char *plain_key(const char *line)
{
	AUTO(free) char *written = xstrndup(line, strcspn(line, "=:"));
	const char *unquoted = plain_value(written);
	char *key = xstrdup(unquoted ? unquoted : written);
	for (char *c = key; *c; c++)
		*c = *c == '_' || *c == ' ' ? '-' : (char)tolower((unsigned char)*c);
	return key;
}

static const char *const *find_key(const struct ini_format *format, const char *line)
{
	AUTO(free) char *key = plain_key(line);
	for (size_t i = 0; i < format->key_count; i++)
		if (text_equal(format->keys[i], key))
			return &format->keys[i];
	return NULL;
}

static struct error *add_pair(struct reader *reader, const char *name)
{
	const struct ini_format *format = reader->format;
	const char *const *key = find_key(format, name);
	if (!key) {
		AUTO(free) char *unknown = plain_key(name);
		const char *closest = text_closest(unknown, format->keys, format->key_count);
		struct error *err = error_new("unknown key '%s'", unknown);
		return closest ? error_remedy(err, "Did you mean '%s'?", closest)
			       : error_remedy(err, "%s lists the keys.", format->manual);
	}
	char *text = reader->continues ? reader->line : strpbrk(reader->line, "=:") + 1;
	const char *start = text + strspn(text, BLANKS), *value = plain_value(text);
	if (!value)
		return error_remedy(
			error_new("%s: the quote must be closed, at the end of the value", *key),
			"If the quote is part of the value, put all of it in the other kind.");
	AUTO(free) char *valid = text_valid_utf8(value);
	if (!text_equal(valid, value))
		return error_remedy(error_new("%s: '%s' is not UTF-8 text", *key, valid),
				    "Convert the file, as with iconv -f LATIN1 -t UTF-8.");
	PUSH(reader->entries,
	     (struct ini_entry){ reader->number, *key, value, key - format->keys, value != start });
	return NULL;
}

static int on_pair(void *context, const char *section, const char *name, const char *value)
{
	struct reader *reader = context;
	reader->err = add_pair(reader, name);
	return !reader->err;
}

static struct error *add_section(struct reader *reader)
{
	char *end = strchr(reader->line, ']'), *name = reader->line + 1;
	if (!end || !is_comment(end + 1))
		return error_new("a section must be written as [NAME], alone on its line");
	*end = '\0';
	name = text_trim(name);
	const char *unquoted = strpbrk(name, "#;") ? NULL : plain_value(name);
	PUSH(reader->entries,
	     (struct ini_entry){ reader->number, NULL, unquoted ? unquoted : name });
	reader->key_indent = SIZE_MAX;
	return NULL;
}

static char *next_line(char *buffer, int size, void *context)
{
	struct reader *reader = context;
	if (!reader->rest || reader->err)
		return NULL;
	char *line = strsep(&reader->rest, "\n");
	size_t indent = strspn(line, BLANKS);
	reader->line = line += indent;
	reader->number++;
	const char *separator = line + strcspn(line, "=:");
	bool is_pair = *separator && !text_starts_with(separator, "::");
	bool has_key = is_pair && find_key(reader->format, line);
	// Where keys are indented too, only its shape tells a value from a mistyped key.
	bool is_level = indent && indent == reader->key_indent && !is_pair && *line != '[';
	reader->continues =
		reader->format->multiline && !has_key && (indent > reader->key_indent || is_level);
	snprintf(buffer, size - 2, "%s%s", reader->continues ? " " : "", line);
	if (*line == '[' && !reader->continues) {
		reader->err = add_section(reader);
		*buffer = '\0';
	} else if (!is_comment(line) && !reader->continues) {
		reader->key_indent = indent;
	}
	return buffer;
}

struct error *ini_read(const char *path, char *text, const struct ini_format *format,
		       struct ini_entries *entries)
{
	struct reader reader = { format, entries, text_plain_spaces(text), .key_indent = SIZE_MAX };
	int bad_line = ini_parse_stream(next_line, &reader, on_pair, &reader);
	if (!bad_line || (reader.err && bad_line == reader.number))
		return ini_error_at(reader.err, path, reader.number);
	error_free(reader.err);
	return ini_error_at(error_new("expected KEY = VALUE or [SECTION]"), path, bad_line);
}

bool ini_first_pair(char *text, char **name, char **value)
{
	char *line = NULL;
	for (text_plain_spaces(text); text && (!line || is_comment(line));)
		line = text_trim(strsep(&text, "\n"));
	if (!line || is_comment(line))
		return false;
	char *whole = *line == '"' || *line == '\'' ? plain_value(line) : NULL;
	char *rest = whole ? whole : line;
	*name = text_trim(strsep(&rest, ":"));
	*value = rest && !whole ? plain_value(rest) : NULL;
	*value = *value ? *value : rest;
	return rest;
}

struct error *ini_error_at(struct error *err, const char *path, int line)
{
	if (err)
		err->code = 0; // The command line is not at fault.
	return error_wrap(err, "%s:%d", path, line);
}
