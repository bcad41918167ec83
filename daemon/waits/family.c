#include "daemon/select/census.h"
#include "daemon/waits/question.h"

// Many kernels are built without /proc/PID/task/TID/children.
const struct family *family_list(struct lookup_cache *cache)
{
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
