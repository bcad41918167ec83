#include "cli/query/listing.h"
#include "common/clock.h"
#include "common/file.h"
#include "common/sizes.h"
#include <errno.h>
#include <string.h>
#include <sys/stat.h>

enum {
	TAB_WIDTH = 4
};

static char *expand_tabs(const char *line)
{
	char *copy = xmalloc(TAB_WIDTH * strlen(line) + 1);
	size_t length = 0;
	for (; *line; line++)
		do
			copy[length++] = *line == '\t' ? ' ' : *line;
		while (*line == '\t' && length % TAB_WIDTH);
	copy[length] = '\0';
	return copy;
}

static struct listing *read_listing(const char *path)
{
	struct stat st;
	AUTO(free) char *text = NULL;
	// The path is the target's word. Files in /proc have no size, and reading some has effects.
	if (stat(path, &st) || !S_ISREG(st.st_mode) || !st.st_size)
		return NULL;
	AUTO(error_free) struct error *err = file_read_text(path, 64 * MIB, &text);
	if (err)
		return NULL;
	struct listing *listing = NEW(struct listing);
	listing->path = xstrdup(path);
	listing->modified_us = st.st_mtime * SECOND_US;
	for (char *rest = text; rest && *rest;)
		PUSH(&listing->lines, expand_tabs(strsep(&rest, "\n")));
	return listing;
}

struct error *listing_check_folders(const char *const *folders, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		AUTO(free) char *inside = xasprintf("%s/.", folders[i]);
		if (access(inside, X_OK))
			return error_errno(errno, "--source-dir %s", folders[i]);
	}
	return NULL;
}

struct listing *listing_find(const char *recorded_path, const char *const *folders, size_t count)
{
	for (const char *ending = recorded_path; ending; ending = strchr(ending, '/')) {
		ending += strspn(ending, "/");
		for (size_t i = 0; i < count; i++) {
			AUTO(free) char *path = xasprintf("%s/%s", folders[i], ending);
			struct listing *listing = read_listing(path);
			if (listing)
				return listing;
		}
	}
	return recorded_path ? read_listing(recorded_path) : NULL;
}

void listing_free(struct listing *listing)
{
	if (!listing)
		return;
	FOR_EACH(line, &listing->lines)
		free(*line);
	free(listing->lines.items);
	free(listing->path);
	free(listing);
}

const char *listing_line(const struct listing *listing, int line)
{
	bool exists = listing && line > 0 && (size_t)line <= listing->lines.count;
	return exists ? listing->lines.items[line - 1] : NULL;
}
