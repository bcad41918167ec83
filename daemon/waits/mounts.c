// Goes by the text of paths and of mountinfo: a stat() would wait for the very file system that
// may be hung. So a symbolic link that leads to another mount is not followed.
#include "common/text.h"
#include "daemon/waits/question.h"
#include <stdio.h>

// The fields of a line of mountinfo that matter.
struct mount {
	const char *device, *point, *type, *source;
};

// Undoes the octal escapes, in place.
static const char *unescape(char *field)
{
	char *to = field;
	for (const char *from = field; *from; to++) {
		bool is_escape = *from == '\\' && strspn(from + 1, "01234567") >= 3;
		*to = (char)(is_escape ? (from[1] & 3) << 6 | (from[2] & 7) << 3 | (from[3] & 7)
				       : *from);
		from += is_escape ? strlen("\\040") : 1;
	}
	*to = '\0';
	return field;
}

static bool next_mount(char **cursor, struct mount *out)
{
	for (char *line; (line = strsep(cursor, "\n"));) {
		char *rest = strstr(line, " - "), *fields[5];
		if (!rest)
			continue;
		*rest = '\0';
		rest += strlen(" - ");
		for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
			fields[i] = strsep(&line, " ");
		const char *type = strsep(&rest, " ");
		if (!fields[4] || !rest)
			continue;
		*out = (struct mount){ fields[2], unescape(fields[4]), type,
				       unescape(strsep(&rest, " ")) };
		return true;
	}
	return false;
}

char *mounts_describe(char *theirs, char *ours, const char *path)
{
	struct mount best = { 0 }, mount;
	size_t longest = 0;
	while (next_mount(&theirs, &mount)) {
		size_t length = text_equal(mount.point, "/") ? 0 : strlen(mount.point);
		if (length >= longest && !strncmp(path, mount.point, length) &&
		    strchr("/", path[length])) {
			best = mount;
			longest = length;
		}
	}
	// Containers and bind mounts give one file system many places. It needs one name.
	while (best.device && next_mount(&ours, &mount))
		if (text_equal(mount.device, best.device))
			return xasprintf("%s (%s, %s)", mount.point, mount.type, mount.source);
	return best.device ? xasprintf("%s (%s, %s)", best.point, best.type, best.source) : NULL;
}

void mounts_answer(const struct question *question, const char *path, struct answer *out)
{
	AUTO(free) char *theirs = proc_read_all(question->tid, "mountinfo", NULL);
	AUTO(free) char *ours = proc_read_all(getpid(), "mountinfo", NULL);
	AUTO(free) char *name = mounts_describe(theirs, ours, path);
	if (name)
		answer_add(out, &(struct end){ .kind = END_MOUNT, .name = name });
}
