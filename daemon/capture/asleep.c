#include "daemon/capture/asleep.h"
#include <errno.h>
#include <string.h>

// Nothing keeps the thread asleep during the copy. Equal syscall lines could hide a wake and a
// second sleep, so they are compared only on kernels that do not count switches.
bool asleep_still(struct task *task, const struct proc_schedstat *before,
		  const struct proc_syscall *call)
{
	struct proc_schedstat after;
	struct proc_syscall again;
	bool same_sleep =
		before->switches
			? task_read_schedstat(task, &after) && after.switches == before->switches
			: task_read_syscall(task, &again) && !memcmp(&again, call, sizeof again);
	errno = EAGAIN;
	return same_sleep;
}

bool asleep_capture(struct task *task, struct target *target, const struct proc_schedstat *before,
		    const struct capture_plan *plan, struct proc_syscall *call, struct capture *out)
{
	if (!task_read_syscall(task, call))
		return false;
	out->registers = (struct registers){ 0 };
	out->hidden_hash = 0;
	registers_set(&out->registers, REGISTER_SP, call->sp);
	registers_set(&out->registers, REGISTER_PC, call->pc);
	capture_copy(out, target, plan);
	return asleep_still(task, before, call);
}
