#include "common/text.h"
#include "daemon/sandbox/launcher.h"
#include "daemon/select/census.h"
#include "daemon/waits/namespace.h"
#include "daemon/waits/question.h"
#include <fcntl.h>
#include <sys/stat.h>

enum {
	MOST_GENERATIONS = 16
};

static bool is_opposite(const struct descriptor *descriptor, bool writing, int64_t inode)
{
	AUTO(free) char *info = descriptor_read_info(descriptor->pid, descriptor->fd);
	const char *flags = info ? proc_find_field(info, "flags") : NULL;
	return flags && proc_parse_field(info, "ino") == inode &&
	       (strtol(flags, NULL, 8) & O_ACCMODE) != (writing ? O_WRONLY : O_RDONLY);
}

// A writer sleeps until a whole page has been read, so it shows no sign of a slow reader. Where
// the pipe cannot be measured, any reading that the readers do has to count as progress.
static void measure(const struct awaited *awaited, const struct pids *readers, struct end *end)
{
	struct measurement pipe;
	if (launcher_measure(awaited->pid, awaited->fd, &pipe) && pipe.unread_bytes >= 0) {
		end->progress = end->unsent_bytes = pipe.unread_bytes;
		return;
	}
	FOR_EACH(pid, readers) {
		AUTO(free) char *io = proc_read_all(*pid, "io", NULL);
		end->progress += io ? proc_parse_field(io, "rchar") : 0;
	}
}

// Goes up from the writer until its line meets the reader's. Orphans go to a subreaper, or to the
// first process of their PID namespace. So do daemons, but one that began before the reader's
// parent is none of its doing.
static unsigned kinship(pid_t writer, pid_t reader)
{
	struct proc_stat ours, parent, theirs;
	if (writer == reader || !census_read_stat(reader, &ours))
		return 0;
	if (census_descends_from(writer, reader))
		return END_DESCENDANT;
	if (!census_read_stat(ours.parent_pid, &parent))
		parent = ours;
	for (int i = 0; i < MOST_GENERATIONS; i++, writer = theirs.parent_pid) {
		if (!census_read_stat(writer, &theirs) || theirs.start_ticks < parent.start_ticks ||
		    census_descends_from(reader, writer))
			return 0;
		if (census_is_adopted(writer, &theirs))
			return END_ORPHAN;
		if (ours.parent_pid && theirs.parent_pid == ours.parent_pid)
			return END_SIBLING;
		if (namespace_id(theirs.parent_pid, namespace_depth(theirs.parent_pid)) == 1)
			return END_ORPHAN;
	}
	return 0;
}

// Threads wake each other through pipes whose two ends stay side by side, as pipe(2) left them.
// There may be one for each thread, and they are not worth a search.
static bool is_between_threads(const struct awaited *awaited)
{
	AUTO(free) char *neighbour = proc_read_link(awaited->tid, "fd/%d", awaited->fd + 1);
	AUTO(free) char *tasks = xasprintf("/proc/%d/task", awaited->pid);
	struct stat directory; // Its link count is two more than the number of threads.
	return !awaited->writing && text_equal(neighbour, awaited->link) &&
	       !stat(tasks, &directory) && directory.st_nlink > 3;
}

bool pipes_answer(struct lookup_cache *cache, const struct awaited *awaited, struct answer *out)
{
	// A FIFO is not told by stat(), which would wait for the very file system that may be hung.
	bool named = !text_starts_with(awaited->link, "pipe:");
	AUTO(free) char *wchan = named ? proc_read_all(awaited->tid, "wchan", NULL) : NULL;
	if (named && !(awaited->link[0] == '/' && wchan && strstr(wchan, "pipe_")))
		return false;
	if (is_between_threads(awaited)) {
		answer_add(out, &(struct end){ END_PIPE_READ, awaited->flags | END_LOOSE,
					       awaited->link, awaited->pid });
		return true;
	}

	AUTO(free) char *info = descriptor_read_info(awaited->tid, awaited->fd);
	int64_t inode = info ? proc_parse_field(info, "ino") : -1;
	struct descriptors found = descriptors_find(cache, awaited->pid, awaited->link);
	struct pids holders = { .partial = found.partial || named }; // Anyone may yet open a FIFO.
	FOR_EACH(descriptor, &found)
		if (holders.count < MOST_HOLDERS &&
		    is_opposite(descriptor, awaited->writing, inode))
			pids_add(&holders, descriptor->pid);
	holders.partial |= holders.count == MOST_HOLDERS;
	struct end end = { awaited->writing ? END_PIPE_WRITE : END_PIPE_READ, awaited->flags,
			   awaited->link };
	if (awaited->writing)
		measure(awaited, &holders, &end);
	size_t first = out->ends.count;
	answer_add_holders(out, end, &holders);
	for (size_t i = 0; !awaited->writing && i < holders.count; i++)
		out->ends.items[first + i].flags |= kinship(holders.items[i], awaited->pid);
	return true;
}
