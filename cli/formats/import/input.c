#include "cli/formats/import/input.h"
#include "common/clock.h"
#include "common/file.h"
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

// Where `kill -3` leaves a JVM's dump: in the journal, in syslog or in a container's log.
static char *skip_log_prefix(char *line)
{
	int length = 0;
	if (strnlen(line, 16) < 16 || (line[10] != 'T' && line[9] != ':'))
		return line;
	sscanf(line, "%*3[A-Za-z] %*2d %*2d:%*2d:%*2d %*s %*[^[ ][%*d]:%n", &length);
	if (!length)
		sscanf(line, "%*4d-%*2d-%*2dT%*[0-9:.+-] %*s %*[^[ ][%*d]:%n", &length);
	if (!length)
		sscanf(line, "%*4d-%*2d-%*2dT%*2d:%*2d:%*2d.%*[0-9]Z%n", &length);
	return line + length + (length && line[length] == ' ');
}

static char *skip_prompts(char *line)
{
	static const char *const prompts[] = {
		"> ",
		"(gdb) ",
		"--Type <RET> for more, q to quit, c to continue without paging--",
		"---Type <return> to continue, or q <return> to quit---",
	};
	for (size_t i = 0; i < ARRAY_SIZE(prompts); i++)
		while (*line == *prompts[i] && text_starts_with(line, prompts[i]))
			line += strlen(prompts[i]);
	return line + text_equal(line, ">");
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
	for (char *rest = text_plain_spaces(input->bytes); rest && *rest;) {
		if (input->lines.count == MOST_LINES)
			return error_new("%s: longer than the limit of %d lines", input->name,
					 MOST_LINES);
		char *line = skip_prompts(skip_log_prefix(drop_colours(strsep(&rest, "\n"))));
		const char *text = text_trim(line);
		PUSH(&input->lines, (struct input_line){ text, text - line });
	}
	*out = TAKE(input);
	return NULL;
}

void input_free(struct input *input)
{
	if (!input)
		return;
	free(input->lines.items);
	free(input->bytes);
	free(input);
}
