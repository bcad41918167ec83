#include "daemon/waits/owners.h"
#include "daemon/target/maps.h"

static void add_owner(const struct futex_wait *futex, pid_t pid, pid_t tid, unsigned flags,
		      struct answer *out)
{
	futex_add_end(futex, (struct end){ .flags = flags, .pid = pid, .tid = tid }, out);
}

bool owners_answer_own(struct namespace_threads *threads, const struct question *question,
		       struct answer *out)
{
	const struct futex_wait *futex = &question->futex;
	pid_t tid = futex->owner ? namespace_find_thread(threads, futex->owner) : 0;
	if (tid || !futex->owner) {
		add_owner(futex, tid ? question->pid : 0, tid, 0, out);
		return true;
	}
	// A join of a thread that has gone is about to end. The id of a dead owner means something
	// to the user only if it is from pmpd's namespace.
	if (!futex->shared && futex->kind != END_THREAD)
		add_owner(futex, threads->depth ? 0 : question->pid,
			  threads->depth ? 0 : futex->owner, END_HOLDER_GONE, out);
	return !futex->shared;
}

void owners_answer_runtime(struct namespace_threads *threads, const struct runtime_lock *lock,
			   struct answer *out)
{
	pid_t tid = lock->holder ? namespace_find_thread(threads, lock->holder) : 0;
	tid = tid || !lock->holder_task ? tid : task_tid(lock->holder_task);
	answer_add(out, &(struct end){ lock->kind, lock->flags, *lock->name ? lock->name : NULL,
				       tid ? threads->pid : 0, tid, tid < 0 ? "a task" : NULL });
}

// Fails unless a file is mapped at `address`.
static bool file_mapped_at(pid_t tid, uint64_t address, struct map_line *out)
{
	AUTO(free) char *maps = proc_read_all(tid, "maps", NULL);
	for (char *cursor = maps; maps_next(&cursor, out);)
		if (address >= out->start && address < out->end)
			return out->inode;
	return false;
}

static bool maps_same_file(pid_t tid, const struct map_line *file)
{
	AUTO(free) char *maps = proc_read_all(tid, "maps", NULL);
	struct map_line line;
	for (char *cursor = maps; maps_next(&cursor, &line);)
		if (line.device == file->device && line.inode == file->inode)
			return true;
	return false;
}

// The id may be from another PID namespace, so whoever has it here must also map the lock.
void owners_answer_foreign(const struct question *question, struct answer *out)
{
	const struct futex_wait *futex = &question->futex;
	int depth = namespace_depth(question->tid);
	struct map_line file;
	pid_t pid = 0, tid = 0;
	if (file_mapped_at(question->tid, futex->address, &file))
		tid = namespace_find_anywhere(question->tid, futex->owner, depth, &pid);
	if (!tid)
		add_owner(futex, 0, depth ? 0 : futex->owner, END_HOLDER_GONE, out);
	else if (maps_same_file(tid, &file))
		add_owner(futex, pid, tid, 0, out);
	else
		add_owner(futex, 0, 0, 0, out);
}
