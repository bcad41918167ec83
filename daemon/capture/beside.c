#include "daemon/capture/beside.h"
#include <sys/resource.h>
#include <sys/syscall.h>

enum {
	SHORTEST_SLICE_NS = 100000
};

void beside_ask_for_slice(uint64_t slice_ns)
{
	struct {
		uint32_t size, policy;
		uint64_t flags;
		int32_t nice;
		uint32_t priority;
		uint64_t runtime_ns, deadline_ns, period_ns;
	} attr = { sizeof attr, SCHED_OTHER, .nice = getpriority(PRIO_PROCESS, 0),
		   .runtime_ns = slice_ns };
	if (sched_getscheduler(0) == SCHED_OTHER)
		syscall(SYS_sched_setattr, 0, &attr, 0);
}

void beside_go(struct beside *beside, struct task *task)
{
	struct proc_stat stat;
	if (beside->is_there || !task_read_stat(task, &stat) || stat.is_real_time ||
	    sched_getaffinity(0, sizeof beside->allowed, &beside->allowed) ||
	    !CPU_ISSET(stat.cpu, &beside->allowed))
		return;
	cpu_set_t there;
	CPU_ZERO(&there);
	CPU_SET(stat.cpu, &there);
	beside_ask_for_slice(SHORTEST_SLICE_NS);
	beside->is_there = !sched_setaffinity(0, sizeof there, &there);
}

void beside_leave(struct beside *beside)
{
	if (!beside->is_there)
		return;
	sched_setaffinity(0, sizeof beside->allowed, &beside->allowed);
	beside_ask_for_slice(0);
	beside->is_there = false;
}
