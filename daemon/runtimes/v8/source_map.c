#include "daemon/runtimes/v8/source_map.h"
#include "common/text.h"
#include <json.h>

enum {
	// json-c takes up to a kilobyte for each value. Real maps have one for each name.
	MOST_VALUES = 250000,
	MOST_SPANS = 2 << 20,
	LONGEST_SOURCE = 1024,
	// The numbers of a segment.
	COLUMN = 0,
	SOURCE,
	SOURCE_LINE,
	MOST_NUMBERS = 5,
};

DEFINE_AUTO(struct json_object *, json_object_put)

static int base64_digit(char c)
{
	static const char digits[] =
		"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
	const char *found = c ? strchr(digits, c) : NULL;
	return found ? (int)(found - digits) : -1;
}

// Adds a VLQ to *sum: five bits for each digit, least first, and the lowest of all is the sign.
static bool add_number(const char **text, int32_t *sum)
{
	int64_t value = 0;
	for (int shift = 0, digit = 32; digit & 32; shift += 5, ++*text) {
		digit = base64_digit(**text);
		if (digit < 0 || shift > 30)
			return false;
		value |= (int64_t)(digit & 31) << shift;
	}
	return !__builtin_add_overflow(*sum, value & 1 ? -(value >> 1) : value >> 1, sum) &&
	       *sum >= 0;
}

static int compare_spans(const void *left, const void *right)
{
	const struct source_span *a = left, *b = right;
	return a->line != b->line ? a->line - b->line : a->column - b->column;
}

// A semicolon ends a line of the script, and a comma a segment.
static bool read_mappings(struct source_map *map, const char *text)
{
	int32_t numbers[MOST_NUMBERS] = { 0 }, line = 0;
	while (*text) {
		if (*text == ';') {
			line++;
			numbers[COLUMN] = 0;
		}
		if (*text == ';' || *text == ',') {
			text++;
			continue;
		}
		size_t count = 0;
		while (!strchr(",;", *text))
			if (count == MOST_NUMBERS || !add_number(&text, &numbers[count++]))
				return false;
		int32_t source = count > SOURCE_LINE ? numbers[SOURCE] : -1;
		if (source >= (int64_t)map->sources.count || map->spans.count == MOST_SPANS)
			return false;
		PUSH(&map->spans, { line, numbers[COLUMN], source, numbers[SOURCE_LINE] });
	}
	if (!map->spans.count)
		return true;
	qsort(map->spans.items, map->spans.count, sizeof *map->spans.items, compare_spans);
	// No column is shown, so most spans say the same as the one before.
	struct source_span *last = map->spans.items;
	FOR_EACH(span, &map->spans)
		if (span->line != last->line || span->source != last->source ||
		    span->source_line != last->source_line)
			*++last = *span;
	map->spans.count = map->spans.capacity = last + 1 - map->spans.items;
	map->spans.items = xreallocarray(map->spans.items, map->spans.count, sizeof *last);
	return true;
}

static size_t count_values(const char *json)
{
	size_t count = 0;
	for (bool quoted = false; *json; json++) {
		count += !quoted && strchr(",[{", *json);
		quoted ^= *json == '"';
		json += *json == '\\' && json[1];
	}
	return count;
}

static const char *text_of(struct json_object *value)
{
	return json_object_is_type(value, json_type_string) ? json_object_get_string(value) : NULL;
}

bool source_map_parse(struct source_map *map, const char *json)
{
	AUTO(json_object_put)
	struct json_object *all =
		count_values(json) <= MOST_VALUES ? json_tokener_parse(json) : NULL;
	struct json_object *sources = json_object_object_get(all, "sources");
	const char *mappings = text_of(json_object_object_get(all, "mappings"));
	const char *root = text_of(json_object_object_get(all, "sourceRoot")) ?: "";
	if (!mappings || !json_object_is_type(sources, json_type_array) ||
	    strlen(root) * json_object_array_length(sources) > SOURCE_MAP_MOST_BYTES)
		return false;
	const char *slash = *root && root[strlen(root) - 1] != '/' ? "/" : "";
	for (size_t i = 0; i < json_object_array_length(sources); i++) {
		const char *source = text_of(json_object_array_get_idx(sources, i)) ?: "";
		PUSH(&map->sources, xasprintf("%s%s%.*s", root, slash, LONGEST_SOURCE, source));
	}
	if (read_mappings(map, mappings))
		return true;
	source_map_clear(map);
	return false;
}

bool source_map_parse_url(struct source_map *map, const char *url)
{
	const char *text = strstr(url, ";base64,");
	if (!text)
		return false;
	text += strlen(";base64,");
	AUTO(free) char *json = xmalloc(strlen(text) + 1);
	char *end = json;
	uint32_t bits = 0;
	for (int count = 0, digit; (digit = base64_digit(*text)) >= 0; text++) {
		bits = bits << 6 | digit;
		count += 6;
		if (count >= 8)
			*end++ = (char)(bits >> (count -= 8));
	}
	*end = '\0';
	return source_map_parse(map, json);
}

void source_map_clear(struct source_map *map)
{
	FOR_EACH(source, &map->sources)
		free(*source);
	free(map->sources.items);
	free(map->spans.items);
	*map = (struct source_map){ 0 };
}

const struct source_span *source_map_find(const struct source_map *map, int line, int column)
{
	struct source_span wanted = { line, column };
	size_t low = 0;
	for (size_t high = map->spans.count; low < high;) {
		size_t middle = (low + high) / 2;
		if (compare_spans(&map->spans.items[middle], &wanted) <= 0)
			low = middle + 1;
		else
			high = middle;
	}
	const struct source_span *span = low ? &map->spans.items[low - 1] : NULL;
	return span && span->line == line && span->source >= 0 ? span : NULL;
}
