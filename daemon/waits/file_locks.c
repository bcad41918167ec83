// Holders are found by their descriptors. /proc/locks is the last resort: reading it holds up all
// file locking on the machine, and it names whoever took a lock, who may have handed it on.
#include "daemon/waits/file_locks.h"
#include "common/text.h"
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/param.h>

bool file_lock_parse(const char *line, struct file_lock *out)
{
	char kind[8], mode[8], last[24];
	if (sscanf(line, "%*d: %7s %*s %7s %d %*x:%*x:%" SCNd64 " %" SCNd64 " %23s", kind, mode,
		   &out->pid, &out->inode, &out->first, last) != 6)
		return false;
	out->kind = text_equal(kind, "FLOCK")   ? END_FLOCK
		    : text_equal(kind, "POSIX") ? END_POSIX_LOCK
						: END_OFD_LOCK;
	out->exclusive = text_equal(mode, "WRITE");
	out->last = text_equal(last, "EOF") ? INT64_MAX : strtoll(last, NULL, 10);
	return out->kind != END_OFD_LOCK || text_equal(kind, "OFDLCK");
}

bool file_locks_conflict(const struct file_lock *a, const struct file_lock *b)
{
	if (a->kind == END_POSIX_LOCK && b->kind == END_POSIX_LOCK && a->pid == b->pid)
		return false;
	return (a->kind == END_FLOCK) == (b->kind == END_FLOCK) && (a->exclusive || b->exclusive) &&
	       (a->inode == b->inode || a->inode < 0) && a->first <= b->last && b->first <= a->last;
}

static int64_t add_saturating(int64_t a, int64_t b)
{
	int64_t sum;
	return __builtin_add_overflow(a, b, &sum) ? INT64_MAX : sum;
}

// A range that is counted from the end of the file is taken to be all of it.
static void read_range(pid_t tid, uint64_t address, const char *info, struct file_lock *wanted)
{
	struct flock request = { .l_type = F_WRLCK };
	proc_read_memory(tid, address, &request, sizeof request);
	wanted->exclusive = request.l_type == F_WRLCK;
	if (request.l_whence == SEEK_END)
		return;
	int64_t origin = request.l_whence == SEEK_CUR ? proc_parse_field(info, "pos") : 0;
	int64_t start = add_saturating(origin, request.l_start);
	int64_t end = add_saturating(start, request.l_len);
	wanted->first = MIN(start, end);
	if (request.l_len)
		wanted->last = MAX(start, end) - 1;
}

static bool is_in_the_way(const struct descriptor *descriptor, const struct file_lock *wanted)
{
	AUTO(free) char *info = descriptor_read_info(descriptor->pid, descriptor->fd);
	struct file_lock held;
	for (const char *line = info; (line = proc_find_field(line, "lock"));)
		if (file_lock_parse(line, &held) && file_locks_conflict(wanted, &held))
			return true;
	return false;
}

bool file_locks_answer(struct lookup_cache *cache, const struct awaited *awaited,
		       const struct proc_syscall *call, struct answer *out)
{
	enum syscall_wait kind = syscall_wait(call->number);
	int command = (int)call->arguments[1];
	bool is_range = kind == WAIT_FCNTL && (command == F_SETLKW || command == F_OFD_SETLKW);
	if (kind != WAIT_FLOCK && !is_range)
		return false;
	AUTO(free) char *info = descriptor_read_info(awaited->tid, awaited->fd);
	struct file_lock wanted = { END_FLOCK, command & LOCK_EX, awaited->pid,
				    proc_parse_field(info, "ino"), .last = INT64_MAX };
	if (is_range) {
		wanted.kind = command == F_SETLKW ? END_POSIX_LOCK : END_OFD_LOCK;
		read_range(awaited->tid, call->arguments[2], info, &wanted);
	}

	struct descriptors found = descriptors_find(cache, awaited->pid, awaited->link);
	struct pids holders = { 0 };
	FOR_EACH(descriptor, &found) {
		bool is_own = descriptor->pid == awaited->pid && descriptor->fd == awaited->fd;
		if (!is_own && is_in_the_way(descriptor, &wanted))
			pids_add(&holders, descriptor->pid);
	}
	FILE *locks = !holders.count && wanted.inode >= 0 ? fopen("/proc/locks", "re") : NULL;
	struct file_lock held;
	for (char line[256]; locks && fgets(line, sizeof line, locks);)
		if (file_lock_parse(line, &held) && held.pid > 0 &&
		    file_locks_conflict(&wanted, &held))
			pids_add(&holders, held.pid);
	if (locks)
		fclose(locks);
	answer_add_holders(out, (struct end){ wanted.kind, 0, awaited->link }, &holders);
	return true;
}
