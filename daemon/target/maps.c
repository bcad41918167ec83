#include "daemon/target/maps.h"
#include <string.h>
#include <sys/sysmacros.h>

static uint64_t take_number(char **text, int base)
{
	uint64_t number = strtoull(*text, text, base);
	*text += **text != '\0';
	return number;
}

static bool parse_line(char *line, struct map_line *out)
{
	out->start = take_number(&line, 16);
	out->end = take_number(&line, 16);
	if (strnlen(line, 5) < 5 || out->end <= out->start)
		return false;
	out->readable = line[0] == 'r';
	out->executable = line[2] == 'x';
	line += 5;
	out->offset = take_number(&line, 16);
	unsigned major = take_number(&line, 16), minor = take_number(&line, 16);
	out->device = makedev(major, minor);
	out->inode = take_number(&line, 10);
	out->path = line + strspn(line, " ");
	return true;
}

void maps_clear(struct maps *maps)
{
	free(maps->lines.items);
	free(maps->text);
}

bool maps_next(char **cursor, struct map_line *out)
{
	while (*cursor)
		if (parse_line(strsep(cursor, "\n"), out))
			return true;
	return false;
}

bool maps_path_is(const char *listed, const char *real)
{
	static const char newline[] = "\\012";
	for (; *real; real++) {
		size_t length = *real == '\n' ? strlen(newline) : 1;
		if (strncmp(listed, *real == '\n' ? newline : real, length) != 0)
			return false;
		listed += length;
	}
	return !*listed;
}

char *maps_file_name(const char *listed)
{
	static const char mark[] = " (deleted)";
	size_t length = strlen(listed);
	if (length > strlen(mark) && !strcmp(listed + length - strlen(mark), mark))
		length -= strlen(mark);
	return xstrndup(listed, length);
}
