#include "cli/formats/import/input.h"
#include "cli/formats/import/scan.h"
#include "common/clock.h"
#include "common/file.h"
#include "common/map.h"
#include "common/sizes.h"
#include "common/text.h"
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <zlib.h>

#define LARGEST_TEXT (2 * GIB)
#define MOST_LINES 50000000

static ssize_t read_unzipped(void *file, char *buffer, size_t size)
{
	int count = gzread(file, buffer, size), status;
	gzerror(file, &status);
	if (status != Z_OK && status != Z_ERRNO)
		errno = EBADMSG;
	return status == Z_OK ? count : -1;
}

// Takes `fd`. zlib passes through what is not compressed.
static struct error *read_text(int fd, char **out)
{
	gzFile file = gzdopen(fd, "r");
	FILE *stream = fopencookie(file, "r", (cookie_io_functions_t){ read_unzipped });
	struct error *err = file_read_stream(stream, LARGEST_TEXT, out);
	fclose(stream);
	gzclose(file);
	if (err && err->code == EBADMSG) {
		error_free(err);
		return error_new("the gzip data is damaged or incomplete");
	}
	if (err && err->code == EILSEQ)
		return error_remedy(err,
				    "For perf.data, import what `perf script` prints. For UTF-16 "
				    "without a byte order mark, use iconv -f UTF-16LE -t UTF-8.");
	return err;
}

// gdb colours what it prints on a terminal.
static char *drop_colours(char *line)
{
	char *out = strchrnul(line, '\033');
	for (const char *at = out; *at;) {
		size_t length =
			text_starts_with(at, "\033[") ? 2 + strspn(at + 2, "0123456789;?") : 0;
		if (length && at[length] && strchr("mKhl", at[length]))
			at += length + 1;
		else
			*out++ = *at++;
	}
	*out = '\0';
	return line;
}

struct quoting {
	int depth; // Of the last line.
	int open; // How many angle brackets were open after it.
};

// The rest of a C++ name that a mail program wrapped can begin with ">" too.
static char *skip_quotes(char *line, struct quoting *last)
{
	int most = last->open > 0 ? last->depth : INT_MAX;
	for (last->depth = 0; *line == '>' && last->depth < most; last->depth++)
		line += 1 + (line[1] == ' ');
	if (*line == '#' || !*line)
		last->open = 0;
	for (const char *at = line; *at && last->depth; at++)
		last->open += (*at == '<') - (*at == '>');
	return line;
}

// People paste a dump right against the fences of Markdown.
static char *drop_fences(char *line)
{
	static const char fence[] = "```";
	char *last = (char *)scan_suffix(line, fence);
	if (last)
		*last = '\0';
	return (char *)scan_word(line, fence) ?: line;
}

// A structured log has a whole dump in one string. Returns its text, or NULL for any other line.
static char *unquote_dump(char *line)
{
	char *start = strstr(line, "\\n");
	if (!start || *line == '#' ||
	    !(strstr(line, "]:\\n") || strstr(line, "\\n\\tat ") || strstr(line, "first):\\n") ||
	      strstr(line, "No live threads left")))
		return NULL;
	while (start > line && (start[-1] != '"' || (start - line > 1 && start[-2] == '\\')))
		start--;
	char *out = start;
	for (const char *at = start; *at && *at != '"'; at++) {
		bool is_escape = *at == '\\' && at[1];
		at += is_escape;
		*out++ = !is_escape ? *at : *at == 'n' ? '\n' : strchr("tr", *at) ? ' ' : *at;
	}
	*out = '\0';
	return start;
}

// A source is known by its first mention, so those sort as they came.
static int by_source(const void *left, const void *right)
{
	const struct input_line *a = left, *b = right;
	uintptr_t first = (uintptr_t)a->prefix.source, second = (uintptr_t)b->prefix.source;
	return first != second ? (first > second) - (first < second)
			       : (a->text > b->text) - (a->text < b->text);
}

static struct error *add_line(struct input *input, char *line, uint32_t number,
			      struct prefix prefix)
{
	const char *text = text_trim(line);
	if (input->lines.count == MOST_LINES)
		return error_new("%s: longer than the limit of %d lines", input->name, MOST_LINES);
	// Its frames would be read, but with "=3D" in their names and broken in two.
	if (!strcasecmp(text, "Content-Transfer-Encoding: quoted-printable"))
		return error_remedy(error_new("%s is a mail in quoted-printable", input->name),
				    "Save its text from a mail program, or decode it with "
				    "`python3 -m quopri -d` and drop the headers.");
	PUSH(&input->lines, { text, text - line, number, prefix });
	return NULL;
}

static struct error *split_lines(struct input *input)
{
	AUTO(map_clear) struct map sources = { 0 };
	struct prefix prefix = { 0 };
	struct quoting quoting = { 0 };
	uint32_t number = 0;
	for (char *rest = text_plain_spaces(input->bytes); rest && *rest;) {
		char *line = drop_colours(strsep(&rest, "\n"));
		size_t length = strlen(line);
		if (length && line[length - 1] == '\r')
			line[length - 1] = '\0';
		line = prefix_skip(drop_fences(skip_quotes(line, &quoting)), &prefix);
		if (prefix.source) {
			const char **first = map_get(&sources, prefix.source, strlen(prefix.source),
						     sizeof *first);
			prefix.source = *first = *first ?: prefix.source;
		}
		number++;
		for (char *lines = unquote_dump(line) ?: line; lines;) {
			struct error *err = add_line(input, strsep(&lines, "\n"), number, prefix);
			if (err)
				return err;
		}
	}
	if (sources.count > 1)
		SORT(&input->lines, by_source);
	return NULL;
}

struct error *input_load(const char *path, struct input **out)
{
	AUTO(input_free) struct input *input = NEW(struct input);
	bool is_stdin = text_equal(path, "-");
	input->name = is_stdin ? "standard input" : path;
	int fd = is_stdin ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return error_errno(errno, "%s", input->name);
	struct stat st;
	input->modified_us = clock_us(CLOCK_REALTIME);
	// Archives that are meant to be reproducible date their files 1970.
	if (fstat(fd, &st) == 0 && S_ISREG(st.st_mode) && st.st_mtime >= 365 * DAY_US / SECOND_US)
		input->modified_us = MIN(st.st_mtime, input->modified_us / SECOND_US) * SECOND_US;
	struct error *err = read_text(fd, &input->bytes);
	if (err)
		return error_wrap(err, "%s", input->name);
	err = split_lines(input);
	if (!err)
		*out = TAKE(input);
	return err;
}

void input_free(struct input *input)
{
	if (!input)
		return;
	free(input->lines.items);
	free(input->bytes);
	free(input);
}
