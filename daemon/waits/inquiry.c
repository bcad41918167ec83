#include "daemon/waits/inquiry.h"
#include "common/text.h"
#include "daemon/arch/syscalls.h"
#include "daemon/select/census.h"
#include "daemon/target/maps.h"
#include "daemon/waits/children.h"
#include "daemon/waits/file_locks.h"
#include "daemon/waits/namespace.h"
#include "daemon/waits/pipes.h"
#include "daemon/waits/polls.h"
#include "daemon/waits/sockets.h"
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <sys/syscall.h>

enum {
	MOST_KERNEL_FRAMES = 12
};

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
static void find_foreign_owner(const struct question *question, int depth, struct owner *owner)
{
	struct map_line line;
	if (!file_mapped_at(question->tid, question->futex.address, &line))
		return;
	owner->tid = namespace_find_anywhere(question->tid, owner->id, depth, &owner->pid);
	owner->gone = !owner->tid;
	if (owner->tid && !maps_same_file(owner->tid, &line))
		owner->tid = 0;
}

static struct owner find_owner(struct inquiry *inquiry, const struct question *question)
{
	struct owner owner = { question->pid, question->futex.owner, question->futex.shared };
	FOR_EACH(known, &inquiry->owners)
		if (known->viewer == owner.viewer && known->id == owner.id &&
		    known->shared == owner.shared)
			return *known;
	int depth = namespace_depth(question->tid);
	owner.pid = question->pid;
	owner.tid = namespace_find_thread(owner.pid, owner.id, depth);
	owner.gone = !owner.tid;
	if (owner.gone && owner.shared)
		find_foreign_owner(question, depth, &owner);
	if (owner.gone && !depth)
		owner.tid = owner.id;
	if (owner.gone || !owner.tid)
		owner.pid = owner.tid && !owner.shared ? question->pid : 0;
	struct proc_stat stat;
	if (!owner.gone && census_read_stat(owner.tid, &stat))
		memcpy(owner.name, stat.name, sizeof owner.name);
	PUSH(&inquiry->owners, owner);
	return owner;
}

static void answer_futex(struct inquiry *inquiry, const struct question *question,
			 struct answer *out)
{
	const struct futex_wait *futex = &question->futex;
	struct owner owner = futex->owner ? find_owner(inquiry, question) : (struct owner){ 0 };
	if (futex->kind == END_THREAD && owner.gone)
		return;
	char address[24];
	snprintf(address, sizeof address, "%#" PRIx64, futex->address);
	answer_add(out, &(struct end){ .kind = futex->kind,
				       .flags = (futex->timed ? END_TIMED : 0) |
						(owner.gone ? END_HOLDER_GONE : 0),
				       .name = futex->kind == END_THREAD ? NULL : address,
				       .pid = owner.pid,
				       .tid = owner.tid,
				       .holder_name = owner.name });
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

// Which argument is a path, or -1.
static int path_argument(long number)
{
	static const long calls[][2] = {
		{ SYS_open, SYS_openat },         { SYS_stat, SYS_newfstatat },
		{ SYS_lstat, SYS_statx },         { SYS_access, SYS_faccessat },
		{ SYS_mkdir, SYS_mkdirat },       { SYS_unlink, SYS_unlinkat },
		{ SYS_readlink, SYS_readlinkat }, { SYS_rename, SYS_renameat },
		{ SYS_statfs, SYS_renameat2 },    { SYS_chdir, SYS_openat2 },
	};
	for (size_t i = 0; i < ARRAY_SIZE(calls); i++)
		for (int argument = 0; argument < 2; argument++)
			if (calls[i][argument] == number)
				return argument;
	return -1;
}

static void answer_path(const struct question *question, uint64_t address, struct answer *out)
{
	char path[PATH_MAX] = "";
	proc_read_memory(question->tid, address, path, sizeof path - 1);
	if (*path)
		answer_add(out, &(struct end){ .kind = END_FILE, .name = path });
}

static void answer_descriptor(struct inquiry *inquiry, const struct question *question,
			      struct answer *out)
{
	long number = question->call.number;
	// These two read from a pipe, or else wait for room in their output.
	bool splices = number == SYS_splice || number == SYS_tee;
	struct awaited awaited = { question->pid, question->tid, (int)question->call.arguments[0],
				   .writing = syscall_is(number, SYSCALL_SENDS) && !splices,
				   .flags = splices ? END_LOOSE : 0 };
	AUTO(free) char *link = proc_read_link(question->tid, "fd/%d", awaited.fd);
	awaited.link = link;
	if (!link || file_locks_answer(inquiry, &awaited, &question->call, out))
		return;
	if (number == SYS_connect)
		sockets_answer_connect(&awaited, question->call.arguments[1],
				       question->call.arguments[2], out);
	else if (text_starts_with(link, "socket:"))
		sockets_answer(inquiry, &awaited, out);
	else if (!pipes_answer(inquiry, &awaited, out) && link[0] == '/')
		answer_add(out, &(struct end){ .kind = END_FILE, .name = link });
}

static bool is_on_descriptor(long number)
{
	return syscall_is(number, SYSCALL_ON_FD) && number != SYS_accept && number != SYS_accept4;
}

bool inquiry_covers(const struct proc_syscall *call)
{
	return is_on_descriptor(call->number) || polls_cover(call->number) ||
	       children_cover(call->number) || path_argument(call->number) >= 0;
}

void inquiry_answer(struct inquiry *inquiry, const struct question *question, struct answer *out)
{
	const struct proc_syscall *call = &question->call;
	int path = path_argument(call->number);
	if (question->is_futex)
		answer_futex(inquiry, question, out);
	else if (is_on_descriptor(call->number))
		answer_descriptor(inquiry, question, out);
	else if (polls_cover(call->number))
		polls_answer(inquiry, question, out);
	else if (children_cover(call->number))
		children_answer(inquiry, question, out);
	else if (path >= 0)
		answer_path(question, call->arguments[path], out);
	if (question->uninterruptible)
		answer_kernel_stack(question, out);
}

void inquiry_clear(struct inquiry *inquiry)
{
	descriptors_free(inquiry->descriptors);
	socket_tables_free(inquiry->socket_tables);
	family_free(inquiry->family);
	free(inquiry->owners.items);
	*inquiry = (struct inquiry){ 0 };
}
