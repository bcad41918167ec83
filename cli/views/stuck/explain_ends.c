#include "cli/views/stuck/explain.h"
#include "common/sizes.h"
#include "common/text.h"
#include "common/times.h"

enum {
	MOST_NAMED = 6
};

static const char *or_unknown(const char *text)
{
	return text ? text : "?";
}

static void tell_holder(FILE *out, const struct subject *waiter, const struct end *end)
{
	pid_t pid = waiter->thread->process->pid;
	if (end->tid < 0)
		fputs(or_unknown(end->holder_name), out);
	else if (end->pid == pid && (!end->tid || end->tid == waiter->thread->tid))
		fputs(end->tid ? "this very thread" : "this very process", out);
	else if (!end->tid)
		fprintf(out, "%s %d", end->holder_name ? end->holder_name : "process", end->pid);
	else
		fprintf(out, "thread %d \"%s\"", end->tid, or_unknown(end->holder_name));
	if (end->tid && end->pid != pid)
		fprintf(out, " of process %d", end->pid);
	if (end->flags & END_ORPHAN)
		fputs(" (an orphan)", out);
}

static void tell_holders(FILE *out, const struct subject *waiter, const char *preamble,
			 const struct end *ends, size_t count)
{
	for (size_t i = 0; i < MIN(count, MOST_NAMED) && end_has_holder(ends); i++) {
		fputs(i ? ", " : preamble, out);
		tell_holder(out, waiter, &ends[i]);
	}
	if (count > MOST_NAMED)
		fputs(" and others", out);
}

static void tell_lock(FILE *out, const struct ends *ends, const struct end *end)
{
	static const char *const kinds[END_KIND_COUNT] = {
		[END_MUTEX] = "mutex ",
		[END_RWLOCK] = "rwlock ",
		[END_FLOCK] = "the flock on ",
		[END_POSIX_LOCK] = "a POSIX lock on ",
		[END_OFD_LOCK] = "an OFD lock on ",
		[END_RUNTIME_LOCK] = "",
	};
	fprintf(out, "%s%s", kinds[end->kind],
		ends->variable ? ends->variable : or_unknown(end->name));
}

static void tell_lock_wait(FILE *out, const struct subject *waiter, const struct end *end,
			   size_t count)
{
	fputs("waits for ", out);
	tell_lock(out, &waiter->ends, end);
	if (end->flags & END_HOLDER_GONE && end->tid)
		fprintf(out, ", whose owner, thread %d, has exited (or was left behind by a fork)",
			end->tid);
	else if (end->flags & END_HOLDER_GONE)
		fputs(", whose owner has exited (or was left behind by a fork)", out);
	else if (end_has_holder(end))
		tell_holders(out, waiter, ", held by ", end, count);
	else
		fputs(end->kind == END_RWLOCK
			      ? ", held by readers, who leave no trace of who they are"
			      : ", whose holder is not known",
		      out);
}

static void tell_session_wait(FILE *out, const struct subject *waiter, const struct end *end,
			      size_t count)
{
	const char *doing = or_unknown(end->name);
	if (count > 1) {
		tell_holders(out, waiter, "the lock is probably held by one of ", end, count);
		fprintf(out, ": each is %s", doing);
	} else if (end->flags & END_RIVALS) {
		tell_holders(out, waiter, "the lock is probably held by ", end, count);
		fprintf(out, ": no other session is %s, but some are running statements", doing);
	} else {
		tell_holders(out, waiter, "the lock is almost certainly held by ", end, count);
		fprintf(out,
			": it is %s, and every other session of that database is idle or waiting",
			doing);
	}
}

static void tell_wait(FILE *out, const struct subject *waiter, const struct end *end, size_t count)
{
	static const struct {
		const char *thing, *holders;
	} phrases[END_KIND_COUNT] = {
		[END_THREAD] = { "waits to join", " " },
		[END_CHILD] = { "waits for its child", " " },
		[END_PIPE_READ] = { "waits to read ", ", held open for writing by " },
		[END_PIPE_WRITE] = { "waits to write to the full ", ", held open for reading by " },
		[END_SOCKET_READ] = { "waits for data from ", ", which is " },
		[END_SOCKET_WRITE] = { "waits for room to send to ", ", which is " },
		[END_CONNECT] = { "waits to connect to " },
		[END_FILE] = { "waits on " },
		[END_MOUNT] = { "file system: " },
		[END_KERNEL] = { "kernel stack: " },
	};
	const char *thing = end->flags & END_UNANSWERED           ? "has had no reply from "
			    : end->kind == END_CHILD && count > 1 ? "waits for any of its children"
								  : phrases[end->kind].thing;
	fprintf(out, "%s%s", thing, end->name ? end->name : "");
	if (phrases[end->kind].holders)
		tell_holders(out, waiter, phrases[end->kind].holders, end, count);

	int64_t now_us = waiter->ends.steady_us ? waiter->at_us : waiter->ends.checked_us;
	if (end->sent_us)
		fprintf(out, "; last sent %s ago",
			duration_format(MAX(now_us - end->sent_us, 0)).text);
	if (end->received_us)
		fprintf(out, "%s last received %s ago", end->sent_us ? "," : ";",
			duration_format(MAX(now_us - end->received_us, 0)).text);
	if (end->unsent_bytes)
		fprintf(out, "; %s that it wrote is still unread",
			size_format(end->unsent_bytes).text);
	if (end->unread_bytes)
		fprintf(out, "; %s is queued for it", size_format(end->unread_bytes).text);
}

// A poll usually includes a pipe or socket by which the process wakes itself.
static bool is_wakeup(const struct subject *waiter, const struct end *end, size_t count)
{
	bool is_own = end->kind == END_PIPE_READ
			      ? count == 1 && end->pid == waiter->thread->process->pid
			      : end->kind == END_SOCKET_READ && !end->pid &&
					text_starts_with(or_unknown(end->name), "socket:");
	return is_own && end->flags & END_TIMED;
}

static void tell_chain(FILE *out, const struct finding *finding)
{
	const struct process *process = finding->subject->thread->process;
	fprintf(out, "chain of waits: %s %d", or_unknown(process->name), process->pid);
	FOR_EACH(edge, &finding->chain) {
		fputs(" -> ", out);
		tell_holder(out, edge->waiter, edge->end);
	}
	enum verdict verdict = finding->last_verdict;
	const struct end *last = finding->chain.items[finding->chain.count - 1].end;
	if (last->kind == END_SESSION)
		fprintf(out, " (a guess), which is %s", or_unknown(last->name));
	else if (finding->last && verdict == VERDICT_WAITING)
		fprintf(out, ", which is waiting in %s", syscall_or_kernel(finding->last->state));
	else if (finding->last)
		fprintf(out, ", which is %s%s",
			verdict == VERDICT_DEADLOCK || verdict == VERDICT_LONG_CALL ? "in a " : "",
			verdict_names[verdict]);
	putc('\0', out);
}

void explain_ends(FILE *out, const struct finding *finding)
{
	const struct subject *waiter = finding->subject;
	for (size_t i = 0, count; i < waiter->ends.count; i += count) {
		const struct end *end = &waiter->ends.items[i];
		// Ends that are about the same thing share a sentence.
		for (count = 1; i + count < waiter->ends.count; count++)
			if (end[count].kind != end->kind || !text_equal(end[count].name, end->name))
				break;
		if (is_wakeup(waiter, end, count) ||
		    (end->kind == END_MOUNT && waiter->wait.activity != ACTIVITY_DISK))
			continue;
		(end->kind == END_SESSION ? tell_session_wait
		 : end_is_lock(end)       ? tell_lock_wait
					  : tell_wait)(out, waiter, end, count);
		putc('\0', out);
	}
	if (finding->chain.count)
		tell_chain(out, finding);
	FOR_EACH(edge, &finding->held) {
		fputs(edge->end->tid ? "holds " : "its process holds ", out);
		tell_lock(out, &edge->waiter->ends, edge->end);
		fprintf(out, ", wanted by %zu %s%s%c", edge->count,
			edge->waiter->task.noun ?: "thread", plural(edge->count), '\0');
	}
}
