#include "daemon/waits/namespace.h"
#include "common/text.h"
#include "daemon/select/census.h"
#include "daemon/target/task.h"
#include <sys/param.h>

int namespace_depth(pid_t tid)
{
	return MAX(proc_read_ids(tid).count - 1, 0);
}

pid_t namespace_id(pid_t tid, int depth)
{
	return depth ? proc_read_ids(tid).items[depth] : tid;
}

bool namespace_is_shared(pid_t a, pid_t b, const char *kind)
{
	AUTO(free) char *one = proc_read_link(a, "ns/%s", kind);
	AUTO(free) char *other = proc_read_link(b, "ns/%s", kind);
	return text_equal(one, other);
}

// A main thread that has exited stays listed, as a zombie.
static bool is_live_thread(pid_t pid, pid_t tid)
{
	struct proc_stat stat;
	return proc_read_stat(pid, tid, &stat) && !stat.is_exiting;
}

static void list_threads(struct namespace_threads *threads)
{
	map_clear(&threads->tids);
	threads->is_fresh = true;
	AUTO(free) char *path = xasprintf("/proc/%d/task", threads->pid);
	AUTO(closedir) DIR *tasks = opendir(path);
	for (pid_t tid; (tid = task_next(tasks));) {
		pid_t id = namespace_id(tid, threads->depth);
		if (id && !MAP_FIND(&threads->tids, id))
			*MAP_ADD(&threads->tids, id, pid_t) = tid;
	}
}

pid_t namespace_find_thread(struct namespace_threads *threads, pid_t id)
{
	const pid_t *tid = threads->depth ? MAP_FIND(&threads->tids, id) : &id;
	if (tid && is_live_thread(threads->pid, *tid))
		return *tid;
	if (!threads->depth || threads->is_fresh)
		return 0;
	list_threads(threads);
	tid = MAP_FIND(&threads->tids, id);
	return tid && is_live_thread(threads->pid, *tid) ? *tid : 0;
}

pid_t namespace_find_anywhere(pid_t viewer, pid_t id, int depth, pid_t *pid)
{
	if (!depth) {
		AUTO(free) char *status = proc_read_all(id, "status", NULL);
		*pid = status ? (pid_t)proc_parse_field(status, "Tgid") : 0;
		return *pid > 0 && is_live_thread(*pid, id) ? id : 0;
	}
	struct census census = { 0 };
	census_list(0, &census);
	pid_t tid = 0;
	FOR_EACH(entry, &census) {
		if (tid || !namespace_is_shared(viewer, entry->pid, "pid"))
			continue;
		struct namespace_threads threads = { *pid = entry->pid, depth };
		tid = namespace_find_thread(&threads, id);
		map_clear(&threads.tids);
	}
	free(census.items);
	return tid;
}
