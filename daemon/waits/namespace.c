#include "daemon/waits/namespace.h"
#include "common/text.h"
#include "daemon/select/census.h"
#include "daemon/target/task.h"

enum {
	DEEPEST = 33
};

// Its id in each namespace from ours down. Returns how many there are.
static int read_ids(pid_t tid, pid_t ids[DEEPEST])
{
	AUTO(free) char *status = proc_read_all(tid, "status", NULL);
	char *text = status ? (char *)proc_find_field(status, "NSpid") : NULL;
	int count = 0;
	while (text && *text == '\t' && count < DEEPEST)
		ids[count++] = (pid_t)strtol(text, &text, 10);
	return count;
}

int namespace_depth(pid_t tid)
{
	pid_t ids[DEEPEST];
	int count = read_ids(tid, ids);
	return count ? count - 1 : 0;
}

pid_t namespace_id(pid_t tid, int depth)
{
	pid_t ids[DEEPEST];
	return !depth ? tid : read_ids(tid, ids) > depth ? ids[depth] : 0;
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
	AUTO(free) char *name = xasprintf("task/%d/stat", tid);
	AUTO(free) char *text = proc_read_all(pid, name, NULL);
	struct proc_stat stat;
	return text && proc_parse_stat(text, &stat) && !stat.is_exiting;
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
