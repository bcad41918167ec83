#include "daemon/waits/lookup.h"
#include "common/text.h"
#include "daemon/waits/file_locks.h"
#include "daemon/waits/namespace.h"
#include "daemon/waits/polled.h"
#include "daemon/waits/sessions.h"
#include "daemon/waits/socket_table.h"
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/param.h>
#include <sys/wait.h>

enum {
	MOST_KERNEL_FRAMES = 12,
};

static void answer_pidfd(pid_t tid, int fd, unsigned flags, struct answer *out)
{
	AUTO(free) char *info = descriptor_read_info(tid, fd);
	pid_t pid = (pid_t)proc_parse_field(info, "Pid");
	if (pid > 0)
		answer_add(out, &(struct end){ END_CHILD, flags, .pid = pid });
}

static void answer_children(struct lookup_cache *cache, const struct question *question,
			    enum syscall_wait kind, struct answer *out)
{
	const struct proc_syscall *call = &question->call;
	if (kind == WAIT_WAITID && call->arguments[0] == P_PIDFD) {
		answer_pidfd(question->tid, (int)call->arguments[1], 0, out);
		return;
	}
	// 0 if any will do. Waiting for a process group counts as that.
	pid_t wanted = 0;
	if (kind == WAIT_WAITID && call->arguments[0] == P_PID)
		wanted = (pid_t)call->arguments[1];
	else if (kind == WAIT_WAIT4 && (pid_t)call->arguments[0] > 0)
		wanted = (pid_t)call->arguments[0];
	int depth = wanted ? namespace_depth(question->tid) : 0;
	struct pids children = { .partial = kind == WAIT_SIGNAL };
	const struct family *family = family_list(cache, question->pid);
	pid_t own_pid = getpid();
	FOR_EACH(relation, family)
		if (relation->parent_pid == question->pid && relation->pid != own_pid &&
		    (!wanted || namespace_id(relation->pid, depth) == wanted))
			pids_add(&children, relation->pid);
	if (children.count)
		answer_add_holders(out, (struct end){ END_CHILD }, &children);
}

// A poll, select or epoll that watches many things, or a listening socket, is a server's event
// loop and has no other end to speak of.
static void answer_poll(struct lookup_cache *cache, const struct question *question,
			enum syscall_wait kind, struct answer *out)
{
	pid_t tid = question->tid;
	struct polled polled;
	polled_read(tid, &question->call, kind, &polled);
	if (polled.count > MOST_POLLED)
		return;

	VEC(struct awaited) all = { 0 };
	bool is_server = false;
	for (const struct pollfd *fd = polled.fds; fd < polled.fds + polled.count; fd++) {
		char *link = polled_is_wanted(fd) ? proc_read_link(tid, "fd/%d", fd->fd) : NULL;
		if (!link)
			continue;
		struct awaited awaited = { question->pid,
					   tid,
					   fd->fd,
					   link,
					   fd->events & POLLOUT,
					   END_LOOSE | END_TIMED |
						   (polled.count == 1 ? END_SOLE : 0) };
		PUSH(&all, awaited);
		if (!is_server && text_starts_with(link, "socket:"))
			is_server = sockets_is_listening(cache, &awaited);
	}
	FOR_EACH(awaited, &all) {
		AUTO(free) char *link = (char *)awaited->link;
		if (is_server)
			continue;
		if (text_starts_with(link, "socket:"))
			sockets_answer(cache, awaited, out);
		else if (text_starts_with(link, "pipe:"))
			pipes_answer(cache, awaited, out);
		else if (strstr(link, "pidfd"))
			answer_pidfd(tid, awaited->fd, awaited->flags, out);
		else if (is_terminal_path(link) && !text_equal(link, "/dev/ptmx"))
			answer_add(out, &(struct end){ END_FILE, awaited->flags, link });
	}
	free(all.items);
}

// Lines are like "[<0>] pipe_read+0x2f0/0x420".
static void answer_kernel_stack(const struct question *question, struct answer *out)
{
	AUTO(free) char *text = proc_read_all(question->tid, "stack", NULL);
	AUTO(free) char *stack = NULL;
	const char *name = text;
	for (int i = 0; i < MOST_KERNEL_FRAMES && name && (name = strstr(name, "] ")); i++) {
		name += strlen("] ");
		if (text_starts_with(name, "do_syscall_"))
			break;
		AUTO(free) char *inner = TAKE(stack);
		stack = xasprintf("%s%s%.*s", inner ? inner : "", inner ? " < " : "",
				  (int)strcspn(name, "+.\n"), name);
	}
	if (stack)
		answer_add(out, &(struct end){ .kind = END_KERNEL, .name = stack });
}

// `folder` is the descriptor that a relative path starts from.
static void answer_file(const struct question *question, int folder, const char *path,
			struct answer *out)
{
	answer_add(out, &(struct end){ .kind = END_FILE, .name = path });
	AUTO(free)
	char *start = *path == '/'         ? xstrdup("")
		      : folder == AT_FDCWD ? proc_read_link(question->tid, "cwd")
					   : proc_read_link(question->tid, "fd/%d", folder);
	bool has_slash = *path == '/' || text_equal(start, "/");
	AUTO(free)
	char *whole = start ? xasprintf("%s%s%s", start, has_slash ? "" : "/", path) : NULL;
	if (whole && !is_kernels_path(whole))
		mounts_answer(question, whole, out);
}

static void answer_descriptor(struct lookup_cache *cache, const struct question *question,
			      enum syscall_wait kind, struct answer *out)
{
	const struct proc_syscall *call = &question->call;
	// A splice reads from a pipe, or else waits for room in its output.
	struct awaited awaited = { question->pid, question->tid, (int)call->arguments[0],
				   .writing = syscall_is(call->number, SYSCALL_SENDS) &&
					      kind != WAIT_SPLICE,
				   .flags = kind == WAIT_SPLICE ? END_LOOSE : 0 };
	AUTO(free) char *link = proc_read_link(question->tid, "fd/%d", awaited.fd);
	awaited.link = link;
	if (!link || file_locks_answer(cache, &awaited, call, out))
		return;
	if (kind == WAIT_CONNECT)
		sockets_answer_connect(&awaited, call->arguments[1], call->arguments[2], out);
	else if (text_starts_with(link, "socket:"))
		sockets_answer(cache, &awaited, out);
	else if (!pipes_answer(cache, &awaited, out) && link[0] == '/')
		answer_file(question, AT_FDCWD, link, out);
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

// The owner of a shared lock is none of the waiter's threads. Its id may be from another PID
// namespace, so whoever has it here must also map the lock.
static void answer_shared_lock(const struct question *question, struct answer *out)
{
	const struct futex_wait *futex = &question->futex;
	int depth = namespace_depth(question->tid);
	struct map_line file;
	struct end holder = { 0 };
	if (file_mapped_at(question->tid, futex->address, &file))
		holder.tid =
			namespace_find_anywhere(question->tid, futex->owner, depth, &holder.pid);
	if (!holder.tid)
		holder = (struct end){ .flags = END_HOLDER_GONE, .tid = depth ? 0 : futex->owner };
	else if (!maps_same_file(holder.tid, &file))
		holder = (struct end){ 0 };
	futex_add_end(futex, holder, out);
}

bool lookup_covers(const struct proc_syscall *call)
{
	enum syscall_wait kind = syscall_wait(call->number);
	return kind != WAIT_OTHER && kind != WAIT_FUTEX && kind != WAIT_ACCEPT;
}

void lookup_answer(struct lookup_cache *cache, const struct question *question, struct answer *out)
{
	enum syscall_wait kind =
		question->is_futex ? WAIT_FUTEX : syscall_wait(question->call.number);
	switch (kind) {
	case WAIT_FUTEX:
		if (question->is_futex)
			answer_shared_lock(question, out);
		break;
	case WAIT_DESCRIPTOR:
	case WAIT_SPLICE:
	case WAIT_CONNECT:
	case WAIT_FLOCK:
	case WAIT_FCNTL:
		answer_descriptor(cache, question, kind, out);
		break;
	case WAIT_POLL:
	case WAIT_RESTARTED: // What a stop makes of a timed poll.
	case WAIT_SELECT:
	case WAIT_EPOLL:
		answer_poll(cache, question, kind, out);
		sessions_answer(cache, question, out);
		break;
	case WAIT_WAIT4:
	case WAIT_WAITID:
	case WAIT_SIGNAL: // Shells and timeout(1) wait for their children by waiting for SIGCHLD.
		answer_children(cache, question, kind, out);
		break;
	case WAIT_PATH:
	case WAIT_PATH_AT: {
		char path[PATH_MAX] = "";
		proc_read_memory(question->tid, question->call.arguments[kind == WAIT_PATH_AT],
				 path, sizeof path - 1);
		int folder = kind == WAIT_PATH_AT ? (int)question->call.arguments[0] : AT_FDCWD;
		if (*path)
			answer_file(question, folder, path, out);
		else if (folder >= 0) // As in fstat().
			answer_descriptor(cache, question, WAIT_DESCRIPTOR, out);
		break;
	}
	case WAIT_ACCEPT:
	case WAIT_OTHER:
		break;
	}
	if (question->uninterruptible)
		answer_kernel_stack(question, out);
}

void lookup_cache_clear(struct lookup_cache *cache)
{
	free(cache->descriptors.items);
	socket_tables_free(cache->socket_tables);
	free(cache->family.items);
	free(cache->children.items);
	free(cache->sessions.items);
	*cache = (struct lookup_cache){ 0 };
}
