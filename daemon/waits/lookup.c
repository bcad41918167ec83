#include "daemon/waits/lookup.h"
#include "common/text.h"
#include "daemon/waits/children.h"
#include "daemon/waits/file_locks.h"
#include "daemon/waits/owners.h"
#include "daemon/waits/pipes.h"
#include "daemon/waits/polls.h"
#include "daemon/waits/sockets.h"
#include <limits.h>

enum {
	MOST_KERNEL_FRAMES = 12
};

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

static void answer_path(const struct question *question, uint64_t address, struct answer *out)
{
	char path[PATH_MAX] = "";
	proc_read_memory(question->tid, address, path, sizeof path - 1);
	if (*path)
		answer_add(out, &(struct end){ .kind = END_FILE, .name = path });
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
		answer_add(out, &(struct end){ .kind = END_FILE, .name = link });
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
			owners_answer_foreign(question, out);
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
		polls_answer(cache, question, kind, out);
		break;
	case WAIT_WAIT4:
	case WAIT_WAITID:
	case WAIT_SIGNAL: // Shells and timeout(1) wait for their children by waiting for SIGCHLD.
		children_answer(cache, question, kind, out);
		break;
	case WAIT_PATH:
	case WAIT_PATH_AT:
		answer_path(question, question->call.arguments[kind == WAIT_PATH_AT], out);
		break;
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
	*cache = (struct lookup_cache){ 0 };
}
