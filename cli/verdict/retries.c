// To the kernel a health check of a server that is down is a retry, and so is a job that looks for
// a file that tells it to stop. What differs is that a job gets other things done, and that it is
// usually all that its thread is for.
#include "cli/verdict/retries.h"
#include "cli/verdict/blame.h"
#include "cli/verdict/homes.h"

// pmpd follows the call in every other round, and stores that once a second.
#define LAPSE_US (3 * SECOND_US)
#define QUICKEST_CHECK_US (900 * MILLISECOND_US) // Once a second, give or take a few looks.
enum {
	LAPSE_ROUNDS = 6
};

bool retries_go_on(const struct subject *subject, int64_t cutoff_us)
{
	const struct retry_fact *retry = &subject->facts.retry;
	int64_t lapse_us = LAPSE_US + LAPSE_ROUNDS * MIN(retry->every_us, HOUR_US);
	return retry->start_us && retry->start_us <= cutoff_us &&
	       retry->last_us > MAX(cutoff_us, subject->at_us - lapse_us);
}

const struct stack *retries_pause(const struct subject *subject, unsigned trait, int64_t cutoff_us)
{
	const struct home_fact *found = NULL;
	FOR_EACH(home, &subject->facts.homes)
		if (home->last_us > cutoff_us && (!found || home->sleeps > found->sleeps) &&
		    catalog_wait(subject->catalog, home->stack, home->state).traits & trait)
			found = home;
	return found ? found->stack : NULL;
}

// A program that is nothing but a health check has its loop in main(), or just below with a report
// for each round.
static bool checks_health(const struct retry_fact *retry, const struct stack *pause, size_t loop)
{
	return text_equal(retry->failure.call, "connect") && !blame_count_callers(pause, loop) &&
	       (blame_is_entry(pause, loop) ||
		(retry->work && retry->every_us >= QUICKEST_CHECK_US));
}

bool retries_are_futile(const struct subject *subject, const struct stack *pause, size_t loop,
			int64_t cutoff_us)
{
	const struct retry_fact *retry = &subject->facts.retry;
	enum failure_kind kind = retry->failure.kind;
	if (retry->work == WORK_DELIVERS || homes_visited(subject, cutoff_us))
		return false;
	if (!pause)
		return kind == FAILURE_ERROR || (kind >= FAILURE_END && retry->work <= WORK_LOGS);

	for (size_t i = 0; i < pause->depth; i++)
		if (pause->frames[i]->function->marks.background)
			return false;
	if (blame_is_thread_body(subject, pause, loop))
		return false;
	if (kind == FAILURE_ERROR)
		return !checks_health(retry, pause, loop);
	return retry->work <= (blame_count_callers(pause, loop) ? WORK_LOGS : WORK_NONE);
}
