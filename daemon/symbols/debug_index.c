#include "daemon/symbols/debug_index.h"
#include "common/clock.h"
#include "daemon/elf/image.h"
#include <fcntl.h>
#include <fts.h>

#define TIME_LIMIT_US (5 * SECOND_US)

static void add_file(struct debug_index *index, const FTSENT *entry)
{
	AUTO(close) int fd = open(entry->fts_path, O_RDONLY | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC);
	char *build_id = image_identify_file(fd);
	if (build_id)
		PUSH(index, { build_id, xstrdup(entry->fts_path) });
}

void debug_index_read(struct debug_index *index, const char *const *directories)
{
	int64_t deadline_us = clock_us(CLOCK_MONOTONIC) + TIME_LIMIT_US;
	FTS *tree = fts_open((char *const *)directories,
			     FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR | FTS_XDEV, NULL);
	if (!tree)
		return;
	for (FTSENT *entry; clock_us(CLOCK_MONOTONIC) < deadline_us && (entry = fts_read(tree));)
		if (entry->fts_info == FTS_F)
			add_file(index, entry);
	fts_close(tree);
}

void debug_index_clear(struct debug_index *index)
{
	FOR_EACH(file, index) {
		free(file->build_id);
		free(file->path);
	}
	free(index->items);
	*index = (struct debug_index){ 0 };
}
