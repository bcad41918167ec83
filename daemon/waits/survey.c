#include "daemon/waits/survey.h"
#include "common/background.h"
#include "common/clock.h"
#include <sys/param.h>

#define HUNG_US (10 * SECOND_US)
#define ADVANCE_US (2 * MINUTE_US) // How far ahead surveys may spend their share.
enum {
	COST_SHARE = 300,
	MOST_ABANDONED = 8,
};

struct survey {
	atomic_int references;
	VEC(struct ticket *) tickets;
	int64_t cpu_us;
	atomic_bool done;
};

struct ticket *ticket_new(const struct question *question)
{
	struct ticket *ticket = NEW(struct ticket);
	*ticket = (struct ticket){ 1, *question, answer_new() };
	return ticket;
}

void ticket_unref(struct ticket *ticket)
{
	if (!ticket || --ticket->references)
		return;
	answer_unref(ticket->answer);
	free(ticket);
}

static void survey_unref(struct survey *survey)
{
	if (!survey || --survey->references)
		return;
	FOR_EACH(ticket, &survey->tickets) {
		(*ticket)->done = true;
		ticket_unref(*ticket);
	}
	free(survey->tickets.items);
	free(survey);
}

static void *run(void *argument)
{
	struct survey *survey = argument;
	struct inquiry inquiry = { 0 };
	FOR_EACH(ticket, &survey->tickets) {
		inquiry_answer(&inquiry, &(*ticket)->question, (*ticket)->answer);
		(*ticket)->done = true;
	}
	inquiry_clear(&inquiry);
	survey->cpu_us = clock_us(CLOCK_THREAD_CPUTIME_ID);
	survey->done = true;
	survey_unref(survey);
	return NULL;
}

bool surveyor_is_free(struct surveyor *surveyor, int64_t now_us)
{
	const struct survey *survey = surveyor->current;
	if (survey && survey->done) {
		surveyor->paid_us = MAX(surveyor->paid_us, now_us) + COST_SHARE * survey->cpu_us;
		survey_unref(TAKE(surveyor->current));
	} else if (survey && now_us - surveyor->started_us > HUNG_US &&
		   surveyor->abandoned < MOST_ABANDONED) {
		surveyor->abandoned++;
		survey_unref(TAKE(surveyor->current));
	}
	return !surveyor->current && surveyor->paid_us - now_us < ADVANCE_US;
}

void surveyor_ask(struct surveyor *surveyor, struct ticket *ticket)
{
	if (!surveyor->next) {
		surveyor->next = NEW(struct survey);
		surveyor->next->references = 1;
	}
	ticket->references++;
	PUSH(&surveyor->next->tickets, ticket);
}

void surveyor_start(struct surveyor *surveyor, int64_t now_us)
{
	if (!surveyor->next || surveyor->current)
		return;
	struct survey *survey = TAKE(surveyor->next);
	survey->references++;
	pthread_t thread;
	AUTO(error_free) struct error *err = background_start("survey", run, survey, &thread);
	if (err) { // The askers get empty answers, and will ask again.
		survey->references--;
		survey_unref(survey);
		return;
	}
	pthread_detach(thread);
	surveyor->current = survey;
	surveyor->started_us = now_us;
}

void surveyor_clear(struct surveyor *surveyor)
{
	survey_unref(surveyor->next);
	survey_unref(surveyor->current);
	*surveyor = (struct surveyor){ 0 };
}
