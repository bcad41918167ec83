// V8 counts a script's lines only when it needs them, so they are counted here from its text, once.
// Nothing of the text is kept.
#include "daemon/runtimes/v8/scripts.h"
#include "common/clock.h"
#include "common/file.h"
#include "common/hash.h"
#include "common/text.h"
#include "daemon/runtimes/v8/source_map.h"
#include <ctype.h>
#include <sys/param.h>
#include <sys/stat.h>

enum {
	SCRIPT_SOURCE = 8,
	SCRIPT_NAME = 16,
	SCRIPT_FIRST_LINE = 24,
	SCRIPT_ID = 64,

	PIECE_UNITS = 32 << 10,
	LONGEST_SCRIPT = 128 << 20, // A longer one has no lines.
	MOST_LINES = 4 << 20,
	MOST_BYTES = 64 << 20, // Of all the scripts of a process. Then they are read afresh.
	SCRIPT_BYTES = 1024, // About what each takes without its tables.
	CLOCK_SLACK_S = 2,
};

struct script {
	char *path;
	VEC(uint32_t) line_starts;
	struct source_map map;
};

static void script_clear(struct script *script)
{
	free(script->path);
	free(script->line_starts.items);
	source_map_clear(&script->map);
}

void v8_scripts_clear(struct v8_scripts *scripts)
{
	MAP_EACH(struct script, script, &scripts->all)
		script_clear(script);
	map_clear(&scripts->all);
	scripts->bytes = 0;
}

static void decode_percents(char *text)
{
	char *end = text;
	for (; *text; text++) {
		*end = *text;
		if (*text == '%' && isxdigit((uint8_t)text[1]) && isxdigit((uint8_t)text[2])) {
			*end = (char)strtol((char[]){ text[1], text[2], '\0' }, NULL, 16);
			text += 2;
		}
		end++;
	}
	*end = '\0';
}

// A URL may have a whole script in it, or a secret in its query.
static char *path_of(const char *name)
{
	if (!name || !*name || !strncasecmp(name, "data:", strlen("data:")))
		return xstrdup("[eval]");
	if (!strstr(name, "://"))
		return xstrdup(name);
	bool is_file = text_starts_with(name, "file:///");
	if (is_file)
		name += strlen("file://");
	char *path = xstrndup(name, strcspn(name, "?#"));
	if (is_file)
		decode_percents(path);
	return path;
}

// Where `url` leads from the file `base`.
static char *resolve(const char *base, const char *url)
{
	AUTO(free) char *path = path_of(url);
	const char *rest = path, *end = strrchr(base, '/');
	if (!end || strchr("/[", *path) || path[strcspn(path, ":/")] == ':')
		return TAKE(path);
	for (; text_starts_with(rest, "./") || text_starts_with(rest, "../");
	     rest = strchr(rest, '/') + 1)
		if (rest[1] == '.')
			end = memrchr(base, '/', end - base) ?: base;
	return xasprintf("%.*s/%s", (int)(end - base), base, rest);
}

// False if the text cannot be read, or has too many lines.
static bool count_lines(const struct v8_heap *heap, uint64_t source, struct script *script)
{
	int64_t length = v8_string_length(heap, source);
	if (length < 0 || length > LONGEST_SCRIPT)
		return false;
	AUTO(free) uint16_t *units = xcalloc(PIECE_UNITS, sizeof *units);
	uint16_t before = 0;
	PUSH(&script->line_starts, 0);
	for (int64_t from = 0; from < length; from += PIECE_UNITS) {
		size_t count = MIN(length - from, PIECE_UNITS);
		if (!v8_string_read(heap, source, from, count, units))
			return false;
		for (size_t i = 0; i < count; before = units[i++]) {
			uint16_t unit = units[i];
			script->line_starts.count -= unit == '\n' && before == '\r';
			if (unit == '\n' || unit == '\r' || unit == 0x2028 || unit == 0x2029)
				PUSH(&script->line_starts, from + i + 1);
		}
		if (script->line_starts.count > MOST_LINES)
			return false;
	}
	return true;
}

// The rest return why the map was not applied, or NULL.

static const char *read_map_file(struct host *host, const char *path, struct source_map *map)
{
	const struct identity *process = host->target->identity;
	AUTO(close) int handle = host->target->ops->locate(host->target, path);
	struct stat status;
	// Packages often come without the maps that their scripts name.
	if (handle < 0 || fstat(handle, &status) || !S_ISREG(status.st_mode))
		return NULL;
	if (process->uid && status.st_uid != process->uid && !(status.st_mode & S_IROTH))
		return "it belongs to another user";
	if (status.st_size > SOURCE_MAP_MOST_BYTES)
		return "it is larger than 32 MB";
	// It would be for the next release of the script.
	if (process->start_ticks &&
	    status.st_mtime > identity_start_us(process) / SECOND_US + CLOCK_SLACK_S)
		return "it was written after the process started";
	AUTO(close) int fd = target_reopen(handle);
	AUTO(free) char *json = xcalloc(1, status.st_size + 1);
	bool good = pread(fd, json, status.st_size, 0) > 0 && source_map_parse(map, json);
	return good ? NULL : "it is malformed, too complex, or an index of maps";
}

static const char *read_map(const struct v8_heap *heap, struct host *host, uint64_t string,
			    struct script *script)
{
	if (v8_string_length(heap, string) > SOURCE_MAP_MOST_BYTES)
		return "it is larger than 32 MB";
	AUTO(free) char *url = v8_string_text(heap, string, SOURCE_MAP_MOST_BYTES);
	if (!url)
		return NULL;
	bool is_inline = text_starts_with(url, "data:");
	if (is_inline && !source_map_parse_url(&script->map, url))
		return "it is malformed, too complex, or an index of maps";
	if (!is_inline && !strstr(url, "://"))
		decode_percents(url);
	AUTO(free) char *base = is_inline ? xstrdup(script->path) : resolve(script->path, url);
	const char *why =
		!is_inline && *base == '/' ? read_map_file(host, base, &script->map) : NULL;
	FOR_EACH(source, &script->map.sources) {
		AUTO(free) char *given = *source;
		*source = resolve(base, given);
	}
	return why;
}

static const struct script *find_script(struct v8_scripts *scripts, const struct v8_heap *heap,
					struct host *host, uint64_t object)
{
	uint64_t name_string = v8_field(heap, object, SCRIPT_NAME);
	uint64_t source = v8_field(heap, object, SCRIPT_SOURCE);
	AUTO(free) char *name = v8_string_text(heap, name_string, V8_LONGEST_NAME);
	if (v8_type(heap, source) < 0 || v8_type(heap, name_string) < 0 ||
	    (!name && v8_string_length(heap, name_string) >= 0))
		return NULL;
	// Each worker numbers its own scripts. Only where there is no name must a move count.
	uint64_t key[] = { v8_field(heap, object, SCRIPT_ID), v8_string_length(heap, source),
			   name ? hash_text(0, name) : object };
	struct script *known = MAP_FIND(&scripts->all, key);
	if (known)
		return known;

	struct script script = { path_of(name) };
	if (!count_lines(heap, source, &script)) {
		free(script.line_starts.items);
		script = (struct script){ script.path };
	}
	// The collector may have moved the text meanwhile.
	remote_forget(heap->remote);
	if (v8_field(heap, object, SCRIPT_SOURCE) != source) {
		script_clear(&script);
		return NULL;
	}
	const char *why =
		read_map(heap, host, v8_field(heap, object, heap->release.script_map_url), &script);
	if (why)
		host_notice(host, "The source map of %s was not applied: %s.", script.path, why);
	if (scripts->bytes > MOST_BYTES)
		v8_scripts_clear(scripts);
	scripts->bytes += SCRIPT_BYTES + script.line_starts.capacity * sizeof(uint32_t) +
			  script.map.spans.count * sizeof(struct source_span);
	FOR_EACH(path, &script.map.sources)
		scripts->bytes += strlen(*path);
	return memcpy(MAP_ADD(&scripts->all, key, struct script), &script, sizeof script);
}

struct label *v8_scripts_label(struct v8_scripts *scripts, const struct v8_heap *heap,
			       struct host *host, uint64_t object, int offset, const char *function)
{
	const struct script *script = find_script(scripts, heap, host, object);
	if (!script)
		return NULL;
	if (offset < 0 || !script->line_starts.count)
		return label_new(function, script->path, 0);
	const uint32_t *starts = script->line_starts.items;
	int line = 0;
	for (int high = (int)script->line_starts.count; line + 1 < high;) {
		int middle = (line + high) / 2;
		*(starts[middle] <= (uint32_t)offset ? &line : &high) = middle;
	}
	const struct source_span *span =
		source_map_find(&script->map, line, offset - (int)starts[line]);
	int64_t shown =
		span ? span->source_line
		     : (int64_t)line + v8_integer(v8_field(heap, object, SCRIPT_FIRST_LINE));
	return label_new(function, span ? script->map.sources.items[span->source] : script->path,
			 shown >= 0 && shown < INT32_MAX ? (int)shown + 1 : 0);
}
