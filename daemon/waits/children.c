#include "daemon/waits/children.h"
#include "daemon/select/census.h"
#include "daemon/waits/descriptors.h"
#include "daemon/waits/namespace.h"
#include <sys/wait.h>

// Every live process, because many kernels are built without /proc/PID/task/TID/children.
static void read_family(struct lookup_cache *cache)
{
	struct census census = { 0 };
	census_list(0, &census);
	struct proc_stat stat;
	FOR_EACH(entry, &census)
		if (census_read_stat(entry->pid, &stat) && !stat.is_kernel)
			PUSH(&cache->family, { entry->pid, stat.parent_pid });
	free(census.items);
}

void children_answer_pidfd(pid_t tid, int fd, unsigned flags, struct answer *out)
{
	AUTO(free) char *info = descriptor_read_info(tid, fd);
	pid_t pid = (pid_t)proc_parse_field(info, "Pid");
	if (pid > 0)
		answer_add(out, &(struct end){ END_CHILD, flags, .pid = pid });
}

void children_answer(struct lookup_cache *cache, const struct question *question,
		     enum syscall_wait kind, struct answer *out)
{
	const struct proc_syscall *call = &question->call;
	if (kind == WAIT_WAITID && call->arguments[0] == P_PIDFD) {
		children_answer_pidfd(question->tid, (int)call->arguments[1], 0, out);
		return;
	}
	if (!cache->family.count)
		read_family(cache);
	// 0 if any will do. Waiting for a process group counts as that.
	pid_t wanted = 0;
	if (kind == WAIT_WAITID && call->arguments[0] == P_PID)
		wanted = (pid_t)call->arguments[1];
	else if (kind == WAIT_WAIT4 && (pid_t)call->arguments[0] > 0)
		wanted = (pid_t)call->arguments[0];
	int depth = wanted ? namespace_depth(question->tid) : 0;
	struct pids children = { .partial = kind == WAIT_SIGNAL };
	FOR_EACH(relation, &cache->family)
		if (relation->parent_pid == question->pid && relation->pid != getpid() &&
		    (!wanted || namespace_id(relation->pid, depth) == wanted))
			pids_add(&children, relation->pid);
	if (children.count)
		answer_add_holders(out, (struct end){ END_CHILD }, &children);
}
