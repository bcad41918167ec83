// /tmp/perf-PID.map: a line for each piece of code, with its start and size in hex, then its name.
#include "daemon/runtimes/jit/listing.h"
#include "daemon/runtimes/jit/names.h"
#include <ctype.h>
#include <string.h>

enum {
	LONGEST_NUMBERS = 48,
};

static void scan_line(struct listing *listing, const char *line, size_t length, size_t at)
{
	char head[LONGEST_NUMBERS + 1] = "", *size_at, *name;
	memcpy(head, line, length < LONGEST_NUMBERS ? length : LONGEST_NUMBERS);
	uint64_t start = strtoull(head, &size_at, 16), size = strtoull(size_at, &name, 16);
	if (isxdigit((unsigned char)*head) && *size_at == ' ' && *name == ' ')
		listing_add(listing, (struct piece){ start }, size, at + (name + 1 - head));
}

static size_t scan(struct listing *listing, const uint8_t *bytes, size_t size)
{
	size_t at = 0;
	for (const uint8_t *end; (end = memchr(bytes + at, '\n', size - at)); at = end + 1 - bytes)
		scan_line(listing, (const char *)bytes + at, end - bytes - at, at);
	// A line that is too long for the buffer loses its end. A short one is still being written.
	if (at || size < 2 * (size_t)LONGEST_JIT_NAME)
		return at;
	scan_line(listing, (const char *)bytes, size, 0);
	return size;
}

static struct label *describe(const struct listing *listing, const struct piece *piece,
			      uint64_t address)
{
	char name[LONGEST_JIT_NAME + 1] = "";
	side_file_read(&listing->file, piece->record, name, LONGEST_JIT_NAME);
	name[strcspn(name, "\r\n")] = '\0';
	return *name ? jit_label(name, NULL, 0) : NULL;
}

static void *open_map(struct host *host)
{
	pid_t pid = host->target->ops->inner_id(host->target, host->target->identity->pid);
	AUTO(free) char *path = xasprintf("/tmp/perf-%d.map", pid);
	struct listing *listing = NEW(struct listing);
	*listing = (struct listing){ side_file_make(path), scan, describe };
	return listing;
}

const struct provider perf_map_provider = {
	.detect = open_map,
	.close = listing_free,
	.expand = listing_expand,
};
