#include "daemon/waits/waiter.h"
#include "common/clock.h"
#include "common/text.h"
#include <sys/param.h>

#define LASTING_US (250 * MILLISECOND_US)
#define MOST_BACKOFF_US (4 * SECOND_US)
#define SHARED_SEARCH_US (8 * SECOND_US)
#define LOCK_RECHECK_US (10 * SECOND_US) // These three are upper limits.
#define IDLE_RECHECK_US (20 * SECOND_US)
#define RECHECK_US MINUTE_US

void waiter_restart(struct waiter *waiter, uint64_t wait, int64_t now_us)
{
	answer_unref(waiter->seen.answer);
	bool calm = now_us - waiter->looked_us > 2 * MOST_BACKOFF_US;
	*waiter = (struct waiter){ wait, now_us, now_us, waiter->looked_us,
				   calm ? 0 : waiter->backoff_us };
}

void waiter_note_wake(struct waiter *waiter, int64_t now_us)
{
	waiter->woke_us = now_us;
	waiter->changed |= waiter->seen.steady_us != 0;
	waiter->seen.steady_us = 0;
}

// A round time about `interval_us` later, so that a host's readers fall due together.
static int64_t shared_due_us(int64_t checked_us, int64_t interval_us)
{
	int64_t step_us = SHARED_SEARCH_US;
	while (2 * step_us <= interval_us + interval_us / 3)
		step_us *= 2;
	return roundup(checked_us + step_us / 2, step_us);
}

int64_t waiter_due_us(const struct waiter *waiter)
{
	const struct dated_answer *seen = &waiter->seen;
	if (!waiter->wait)
		return WAITER_NEVER;
	if (!seen->answer)
		return MAX(waiter->since_us + LASTING_US, waiter->looked_us + waiter->backoff_us);
	int64_t age_us = seen->checked_us - seen->start_us;
	bool has_lock = false, may_change = false, only_reads = true;
	FOR_EACH(end, &seen->answer->ends) {
		has_lock |= end_is_lock(end) && !(end->flags & END_HOLDER_GONE);
		may_change |= end->pid || end_is_write(end) || end->flags & END_UNANSWERED ||
			      end->kind == END_CONNECT;
		only_reads &= end->kind == END_PIPE_READ;
	}
	// Most readers are idle, and to find a pipe's writers takes a search of every process.
	int64_t interval_us = only_reads ? 2 * SECOND_US + age_us / 2
					 : MAX(age_us / END_RECHECK_PARTS, LASTING_US);
	// Any other answer stays true while the thread sleeps.
	interval_us = MIN(interval_us, has_lock ? LOCK_RECHECK_US : RECHECK_US);
	if ((has_lock || may_change) && waiter->kept && !waiter->idle)
		return only_reads && interval_us > SHARED_SEARCH_US
			       ? shared_due_us(seen->checked_us, interval_us)
			       : seen->checked_us + interval_us;
	if (seen->steady_us)
		return WAITER_NEVER;
	int64_t rest_us = waiter->idle ? MIN(2 * SECOND_US + age_us / 2, IDLE_RECHECK_US) : 0;
	return seen->checked_us + MAX(waiter->backoff_us, rest_us);
}

bool waiter_is_contradicted(const struct waiter *waiter, const struct answer *answer)
{
	return !waiter->seen.answer || !answers_agree(waiter->seen.answer, answer);
}

// A reader's passing children hold its pipe too, so progress has to outlast a change of holders.
static int64_t last_moved_us(const struct dated_answer *seen, const struct answer *answer,
			     int64_t at_us)
{
	const struct end *before = seen->answer ? answer_find_write(seen->answer) : NULL;
	const struct end *now = answer_find_write(answer);
	if (!before || !now || !text_equal(before->name, now->name))
		return 0;
	return before->progress != now->progress ? at_us : seen->moved_us;
}

bool waiter_accept(struct waiter *waiter, struct answer *answer, pid_t pid)
{
	struct dated_answer *seen = &waiter->seen;
	int64_t at_us = waiter->looked_us, steady_us = seen->steady_us;
	bool is_new = waiter_is_contradicted(waiter, answer);
	bool slept = at_us - waiter->woke_us >= LASTING_US;
	waiter->kept &= !is_new;
	if (!waiter->kept && waiter->woke_us > seen->checked_us)
		waiter->backoff_us = MIN(MAX(2 * waiter->backoff_us, LASTING_US), MOST_BACKOFF_US);
	if (is_new || !steady_us)
		steady_us = slept ? at_us : 0;
	struct dated_answer next = { answer_ref(answer), is_new ? at_us : seen->start_us, at_us,
				     steady_us, last_moved_us(seen, answer, at_us) };
	bool is_overdue = false;
	waiter->idle = true;
	FOR_EACH(end, &answer->ends) {
		bool unanswered = end->flags & END_UNANSWERED;
		bool reads = end->kind == END_PIPE_READ || end->kind == END_SOCKET_READ ||
			     end->kind == END_FILE || end->kind == END_MOUNT;
		waiter->idle &= reads && !unanswered && (!end->pid || end->pid == pid);
		is_overdue |= unanswered && end->sent_us && at_us - end->sent_us >= LASTING_US;
	}
	answer_unref(seen->answer);
	*seen = next;
	waiter->changed = true;
	return answer->ends.count && (!is_new || slept || is_overdue);
}
