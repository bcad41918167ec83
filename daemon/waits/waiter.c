#include "daemon/waits/waiter.h"
#include "common/clock.h"
#include "common/text.h"
#include <sys/param.h>

#define LASTING_US (250 * MILLISECOND_US)
#define MOST_BACKOFF_US (4 * SECOND_US)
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

static bool end_is_idle(const struct end *end, pid_t waiter_pid)
{
	return (end->kind == END_PIPE_READ || end->kind == END_SOCKET_READ ||
		end->kind == END_FILE) &&
	       !(end->flags & END_UNANSWERED) && (!end->pid || end->pid == waiter_pid);
}

static bool answer_is_idle(const struct answer *answer, pid_t waiter_pid)
{
	FOR_EACH(end, &answer->ends)
		if (!end_is_idle(end, waiter_pid))
			return false;
	return true;
}

// How long an answer may go unchecked, or 0 if it cannot change while the thread sleeps.
static int64_t longest_interval_us(const struct answer *answer)
{
	int64_t longest_us = 0;
	FOR_EACH(end, &answer->ends) {
		if (end_is_lock(end) && !(end->flags & END_HOLDER_GONE))
			return LOCK_RECHECK_US;
		if (end->pid || end_is_write(end) || end->flags & END_UNANSWERED ||
		    end->kind == END_CONNECT)
			longest_us = RECHECK_US;
	}
	return longest_us;
}

static bool only_reads(const struct answer *answer)
{
	FOR_EACH(end, &answer->ends)
		if (end->kind != END_PIPE_READ)
			return false;
	return true;
}

int64_t waiter_due_us(const struct waiter *waiter)
{
	const struct dated_answer *seen = &waiter->seen;
	if (!waiter->wait)
		return WAITER_NEVER;
	if (!seen->answer)
		return MAX(waiter->since_us + LASTING_US, waiter->looked_us + waiter->backoff_us);
	int64_t age_us = seen->checked_us - seen->start_us;
	int64_t longest_us = longest_interval_us(seen->answer);
	// Most readers are idle, and to find a pipe's writers takes a search of every process.
	int64_t interval_us = only_reads(seen->answer)
				      ? 2 * SECOND_US + age_us / 2
				      : MAX(age_us / END_RECHECK_PARTS, LASTING_US);
	if (longest_us && waiter->kept && !waiter->idle)
		return seen->checked_us + MIN(interval_us, longest_us);
	if (seen->steady_us)
		return WAITER_NEVER;
	int64_t rest_us = waiter->idle ? MIN(2 * SECOND_US + age_us / 2, IDLE_RECHECK_US) : 0;
	return seen->checked_us + MAX(waiter->backoff_us, rest_us);
}

bool waiter_is_contradicted(const struct waiter *waiter, const struct answer *answer)
{
	return !waiter->seen.answer || !answers_agree(waiter->seen.answer, answer);
}

static bool has_long_been_unanswered(const struct answer *answer, int64_t now_us)
{
	FOR_EACH(end, &answer->ends)
		if (end->flags & END_UNANSWERED && end->sent_us &&
		    now_us - end->sent_us >= LASTING_US)
			return true;
	return false;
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
	waiter->idle = answer_is_idle(answer, pid);
	answer_unref(seen->answer);
	*seen = next;
	waiter->changed = true;
	return answer->ends.count && (!is_new || slept || has_long_been_unanswered(answer, at_us));
}
