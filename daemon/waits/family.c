#include "daemon/select/census.h"
#include "daemon/waits/question.h"
#include <sys/stat.h>

// Each thread lists only its own children, and many kernels are built without that file.
static bool read_children(pid_t parent, struct family *out)
{
	AUTO(free) char *tasks = xasprintf("/proc/%d/task", parent);
	AUTO(free) char *name = xasprintf("task/%d/children", parent);
	struct stat directory; // Its link count is two more than the number of threads.
	if (stat(tasks, &directory) || directory.st_nlink != 3)
		return false;
	AUTO(free) char *text = proc_read_all(parent, name, NULL);
	char *cursor = text;
	for (pid_t pid; cursor && (pid = (pid_t)strtol(cursor, &cursor, 10));)
		PUSH(out, { pid, parent });
	return text;
}

const struct family *family_list(struct lookup_cache *cache, pid_t parent)
{
	cache->children.count = 0;
	if (read_children(parent, &cache->children))
		return &cache->children;
	struct census census = { 0 };
	if (!cache->family.count)
		census_list(0, &census);
	struct proc_stat stat;
	FOR_EACH(entry, &census)
		if (census_read_stat(entry->pid, &stat) && !stat.is_kernel)
			PUSH(&cache->family, { entry->pid, stat.parent_pid });
	free(census.items);
	return &cache->family;
}
