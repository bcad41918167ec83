// What to do about a finding: one sentence, with a command that can be pasted where there is one.
#include "cli/verdict/incidents.h"
#include "cli/views/stuck/explain.h"
#include "common/times.h"

static pid_t pid_of(const struct finding *finding)
{
	return finding->subject->thread->process->pid;
}

static char *for_holder(const struct finding *finding, const struct end *end)
{
	const char *act = end_is_lock(end)                                    ? "let go"
			  : end_is_write(end)                                 ? "read"
			  : end->kind == END_THREAD || end->kind == END_CHILD ? "finish"
									      : "answer";
	if (end->flags & END_ORPHAN)
		return xasprintf("end process %d, which was left behind with the pipe open",
				 end->pid);
	if (end->pid != pid_of(finding))
		return xasprintf("run `pmp stuck %d` to see why that process does not %s", end->pid,
				 act);
	if (end->tid > 0)
		return xasprintf("run `pmp dump %d` to see why thread %d does not %s", end->pid,
				 end->tid, act);
	return xasprintf("run `pmp dump %d` to see which part of it should %s", end->pid, act);
}

// The end that says most about a wait, or NULL. A poll has many, and few of them matter.
static const struct end *telling_end(const struct finding *finding)
{
	const struct ends *ends = &finding->subject->ends;
	FOR_EACH(end, ends)
		if (end->flags & END_UNANSWERED || end->kind == END_CONNECT)
			return end;
	FOR_EACH(end, ends)
		if (end->pid && end->pid == finding->waits_for_pid)
			return end;
	return ends->count ? ends->items : NULL;
}

static char *for_wait(const struct finding *finding)
{
	const struct end *end = telling_end(finding);
	enum activity activity = finding->subject->wait.activity;
	const struct end *shared = incident_shared_end(finding);
	if (shared && shared->kind == END_MOUNT)
		return xasprintf(
			"check the disk or file server behind %s, starting with `dmesg`: a "
			"restart may hang in the same place",
			shared->name);
	if (activity == ACTIVITY_DISK)
		return xstrdup(
			"check the disk or file server, starting with `dmesg`: a restart may "
			"hang in the same place");
	if (end && end->flags & END_HOLDER_GONE)
		return xasprintf("restart process %d: nobody is left to release the lock",
				 pid_of(finding));
	if (end && end->pid)
		return for_holder(finding, end);
	if (end && end->name && end->kind == END_CONNECT)
		return xasprintf("check that %s is up and accepting, and that no firewall drops "
				 "the packets",
				 end->name);
	if (end && end->name && (end->kind == END_SOCKET_READ || end->kind == END_SOCKET_WRITE))
		return xasprintf("check the peer at %s, and give this call a timeout", end->name);
	if (activity == ACTIVITY_LOCK)
		return xasprintf("run `pmp dump %d`, and look for the holder among the stacks that "
				 "are past this lock",
				 pid_of(finding));
	return xasprintf("run `pmp dump %d`, and look for what should end the wait in %s()",
			 pid_of(finding), finding_frame(finding)->function->name);
}

static char *for_failure(const struct finding *finding)
{
	const struct failure *failure = &finding->subject->facts.retry.failure;
	const char *function = finding_frame(finding)->function->name;
	if (text_equal(failure->error, "EOF"))
		return xasprintf("restart process %d; then make %s() stop at the end of its input",
				 pid_of(finding), function);
	if (text_equal(failure->error, "EMFILE"))
		return xasprintf("run `ls -l /proc/%d/fd` to see what uses up its descriptors",
				 pid_of(finding));
	if (finding->subject->wait.traits & TRAIT_PROXY)
		return xasprintf("start the upstream server that should listen on %s",
				 *failure->subject ? failure->subject : "that address");
	if (*failure->subject)
		return xasprintf("check %s: %s() may go on by itself once that is put right",
				 failure->subject, function);
	return xasprintf("find why %s() fails: %s() may go on by itself once that is put right",
			 failure->call, function);
}

// No default, and no mere warning: a reason without a next step does not build.
#pragma GCC diagnostic push
#pragma GCC diagnostic error "-Wswitch-enum"
static char *for_reason(const struct finding *finding)
{
	pid_t pid = pid_of(finding);
	const char *function = finding_frame(finding)->function->name;
	const char *kind = finding->subject->state->kind;
	switch (finding->reason) {
	case REASON_POSSIBLE_CYCLE:
		return xasprintf("run `pmp dump %d`; if no other thread will let go, restart a "
				 "process on the cycle",
				 finding->waits_for_pid ?: pid);
	case REASON_CYCLE:
	case REASON_BEHIND_CYCLE:
		return xasprintf(
			"keep this report, which has the lines to fix, and restart process "
			"%d: it will not recover",
			pid);
	case REASON_STOPPED:
		if (text_equal(kind, "traced"))
			return xasprintf("detach the debugger, which `grep TracerPid "
					 "/proc/%d/status` names",
					 pid);
		if (text_equal(kind, "frozen"))
			return xasprintf("thaw the unit or container that `cat /proc/%d/cgroup` "
					 "names",
					 pid);
		return xasprintf("run `kill -CONT %d`, unless it was stopped on purpose", pid);
	case REASON_OVERDUE_WAIT:
	case REASON_LOCKED_OUT:
	case REASON_UNANSWERED:
	case REASON_HUNG_PIPELINE:
		return for_wait(finding);
	case REASON_SELF_LOCKED:
		return xasprintf(
			"look in the callers of %s() for where the lock was taken, and restart "
			"process %d",
			function, pid);
	case REASON_STRANDED:
		if (finding->subject->wait.traits & TRAIT_POOLED)
			return xasprintf("run `pmp dump %d`, and look for jobs that wait for "
					 "others of their "
					 "own pool; then restart it",
					 pid);
		return xasprintf("look in the log for a thread that died, and for what should have "
				 "ended the wait in %s(); then restart process %d",
				 function, pid);
	case REASON_PILE:
		return xasprintf("find what should end the wait in %s(), and restart process %d "
				 "before it runs out of memory",
				 function, pid);
	case REASON_RETRY:
		return for_failure(finding);
	case REASON_REPEATING:
		if (finding->is_failing &&
		    finding->subject->facts.retry.failure.kind >= FAILURE_ANSWER)
			return for_failure(finding);
		return xasprintf("keep this report and restart process %d; then check what should "
				 "end the loop in %s()",
				 pid, function);
	case REASON_LONG_REQUEST:
	case REASON_LONG_COMPUTATION:
		return xasprintf("run `pmp top %d` to see where the time goes: it may be slow "
				 "rather than stuck",
				 pid);
	// No verdict of trouble has one of these.
	case REASON_PUSHED:
	case REASON_USUAL:
	case REASON_ATTENDED:
	case REASON_SLOW_READER:
	case REASON_INSTANT:
	case REASON_NO_STACK:
	case REASON_LONG_IDLE:
	case REASON_MAIN_LOOP:
	case REASON_COMPUTING:
	case REASON_WORKING:
	case REASON_IDLE:
	case REASON_SHORT_WAIT:
		break;
	}
	abort();
}
#pragma GCC diagnostic pop

// There is nothing left to inspect or to restart, but there is the code.
static char *for_next_run(const struct finding *finding)
{
	const struct finding *root = finding_root(finding);
	finding = finding_is_stuck(root) ? root : finding;
	const char *function = finding_frame(finding)->function->name;
	if (finding->is_failing)
		return xasprintf("find why %s() kept failing in %s()",
				 finding->subject->facts.retry.failure.call, function);
	switch (finding->verdict) {
	case VERDICT_DEADLOCK:
		return xstrdup("keep this report, which has the lines to fix");
	case VERDICT_SPINNING:
		return xasprintf("check what should have ended the loop in %s()", function);
	case VERDICT_LONG_CALL:
		return xasprintf("check whether %s() needs more time, or never ends", function);
	case VERDICT_STOPPED:
		return xstrdup(
			"find what stopped it: a signal, a debugger or a read from a terminal");
	default:
		return xasprintf("find what should have ended the wait in %s()", function);
	}
}

char *explain_next_step(const struct finding *finding)
{
	const struct subject *subject = finding->subject;
	if (subject->dumped.count)
		return explain_dump_step(finding);
	if (finding->ended)
		return xasprintf("run `pmp top %d --since '%s' --until '%s'` to see what else went "
				 "on",
				 pid_of(finding), time_format_local(finding->window.since_us).text,
				 time_format_local(finding->window.until_us + SECOND_US).text);
	if (finding->is_gone)
		return for_next_run(finding);
	// What a chain found at a database is a guess, which that session's hint confirms.
	FOR_EACH(edge, &finding->chain)
		if (edge->end->kind == END_SESSION && !finding->subject->policy.hint)
			subject = edge->waiter;
	const char *hint = subject->policy.hint ?: subject->wait.hint;
	const char *mark = hint ? strstr(hint, "PID") : NULL;
	if (mark)
		return xasprintf("%.*s%d%s", (int)(mark - hint), hint,
				 subject->thread->process->pid, mark + strlen("PID"));
	if (hint)
		return xstrdup(hint);
	const struct finding *root = finding_root(finding);
	if (root != finding && finding_is_stuck(root) && finding_root(root) == root)
		return explain_next_step(root);
	return for_reason(finding);
}
