#include "common/clock.h"
#include "common/hash.h"
#include "daemon/select/census.h"
#include "daemon/waits/question.h"
#include <dirent.h>
#include <limits.h>

#define LONGEST_SEARCH_US (250 * MILLISECOND_US) // Of CPU time.

// A file has another path in another mount namespace, but seldom another name.
static uint64_t key_of(const char *link)
{
	const char *slash = strrchr(link, '/');
	return hash_text(0, slash ? slash : link);
}

static void add_process(struct descriptors *all, pid_t pid, int64_t deadline_us)
{
	AUTO(free) char *path = xasprintf("/proc/%d/fd", pid);
	DIR *listing = opendir(path);
	if (!listing)
		return;
	for (const struct dirent *entry; !all->partial && (entry = readdir(listing));) {
		char link[PATH_MAX];
		ssize_t length = readlinkat(dirfd(listing), entry->d_name, link, sizeof link - 1);
		if (length <= 0)
			continue;
		link[length] = '\0';
		PUSH(all, { pid, (int)strtol(entry->d_name, NULL, 10), key_of(link) });
		all->partial =
			all->count % 256 == 0 && clock_us(CLOCK_THREAD_CPUTIME_ID) > deadline_us;
	}
	closedir(listing);
}

static int compare_distance(const void *a, const void *b, void *near)
{
	const struct census_entry *one = a, *other = b;
	return abs(one->pid - *(pid_t *)near) - abs(other->pid - *(pid_t *)near);
}

static int compare_descriptors(const void *a, const void *b)
{
	const struct descriptor *one = a, *other = b;
	return one->key != other->key ? (one->key > other->key ? 1 : -1) : one->pid - other->pid;
}

static size_t count_below(const struct descriptors *all, uint64_t key)
{
	size_t low = 0;
	for (size_t high = all->count; low < high;) {
		size_t middle = (low + high) / 2;
		if (all->items[middle].key < key)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

struct descriptors descriptors_find(struct lookup_cache *cache, pid_t near, const char *link)
{
	struct descriptors *all = &cache->descriptors;
	struct census census = { 0 };
	if (!all->count)
		census_list(0, &census);
	if (census.count) {
		// Relatives have ids close together, so they are found even if time runs out.
		int64_t deadline_us = clock_us(CLOCK_THREAD_CPUTIME_ID) + LONGEST_SEARCH_US;
		qsort_r(census.items, census.count, sizeof *census.items, compare_distance, &near);
		FOR_EACH(entry, &census)
			if (!all->partial && entry->pid != getpid())
				add_process(all, entry->pid, deadline_us);
		if (all->count)
			qsort(all->items, all->count, sizeof *all->items, compare_descriptors);
	}
	free(census.items);
	uint64_t key = key_of(link);
	size_t first = count_below(all, key), count = count_below(all, key + 1) - first;
	return (struct descriptors){ count ? &all->items[first] : NULL, count, 0, all->partial };
}

char *descriptor_read_info(pid_t id, int fd)
{
	AUTO(free) char *name = xasprintf("fdinfo/%d", fd);
	return proc_read_all(id, name, NULL);
}
