#include "daemon/record/lookups.h"
#include "common/background.h"
#include "common/clock.h"

#define DUE_INTERVAL_US (100 * MILLISECOND_US)
#define TIDY_INTERVAL_US (10 * SECOND_US)

TAILQ_HEAD(queue, lookup);

struct lookups {
	struct symbolizer_options options;
	void (*answered)(void *context);
	void *context;
	pthread_t thread;

	pthread_mutex_t mutex; // Guards the rest.
	pthread_cond_t asked;
	struct queue questions, answers;
	bool stopping;
};

void lookup_free(struct lookup *lookup)
{
	if (!lookup)
		return;
	module_unref(lookup->module);
	if (lookup->scope)
		scope_settle(lookup->scope);
	scope_unref(lookup->scope);
	free(lookup->addresses.items);
	symbols_free(lookup->symbols);
	error_free(lookup->err);
	free(lookup);
}

static struct lookup *pop(struct queue *queue)
{
	struct lookup *first = TAILQ_FIRST(queue);
	if (first)
		TAILQ_REMOVE(queue, first, link);
	return first;
}

// Waits for the oldest question whose time has come. NULL once the thread is to stop.
static struct lookup *next_question(struct lookups *lookups, struct symbolizer *symbolizer)
{
	LOCK_SCOPE(&lookups->mutex);
	while (!lookups->stopping) {
		struct lookup *lookup = TAILQ_FIRST(&lookups->questions);
		int64_t timeout_us = lookup ? DUE_INTERVAL_US : TIDY_INTERVAL_US;
		while (lookup && lookup->not_before_us > clock_us(CLOCK_MONOTONIC))
			lookup = TAILQ_NEXT(lookup, link);
		if (lookup) {
			TAILQ_REMOVE(&lookups->questions, lookup, link);
			return lookup;
		}
		if (!background_wait(&lookups->asked, &lookups->mutex, timeout_us))
			symbolizer_tidy(symbolizer);
	}
	return NULL;
}

static void *answer_questions(void *argument)
{
	struct lookups *lookups = argument;
	AUTO(symbolizer_free) struct symbolizer *symbolizer = symbolizer_new(&lookups->options);
	for (struct lookup *lookup; (lookup = next_question(lookups, symbolizer));) {
		if (lookup->scope)
			symbolizer_describe(symbolizer, lookup->scope);
		else
			lookup->err = symbolizer_lookup(symbolizer, lookup->module,
							lookup->addresses.items,
							lookup->addresses.count, &lookup->symbols);
		if (lookup->is_rehearsal || lookup->scope) {
			lookup_free(lookup);
			continue;
		}
		pthread_mutex_lock(&lookups->mutex);
		TAILQ_INSERT_TAIL(&lookups->answers, lookup, link);
		pthread_mutex_unlock(&lookups->mutex);
		lookups->answered(lookups->context);
	}
	return NULL;
}

struct error *lookups_start(const struct symbolizer_options *options,
			    void (*answered)(void *context), void *context, struct lookups **out)
{
	AUTO(free) struct lookups *lookups = NEW(struct lookups);
	*lookups = (struct lookups){
		.options = *options,
		.answered = answered,
		.context = context,
		.mutex = PTHREAD_MUTEX_INITIALIZER,
		.asked = PTHREAD_COND_INITIALIZER,
		.questions = TAILQ_HEAD_INITIALIZER(lookups->questions),
		.answers = TAILQ_HEAD_INITIALIZER(lookups->answers),
	};
	struct error *err =
		background_start("pmpd-names", answer_questions, lookups, &lookups->thread);
	if (!err)
		*out = TAKE(lookups);
	return err;
}

void lookups_stop(struct lookups *lookups)
{
	if (!lookups)
		return;
	pthread_mutex_lock(&lookups->mutex);
	lookups->stopping = true;
	pthread_cond_signal(&lookups->asked);
	pthread_mutex_unlock(&lookups->mutex);
	pthread_join(lookups->thread, NULL);
	while (!TAILQ_EMPTY(&lookups->questions))
		lookup_free(pop(&lookups->questions));
	while (!TAILQ_EMPTY(&lookups->answers))
		lookup_free(pop(&lookups->answers));
	free(lookups);
}

void lookups_ask(struct lookups *lookups, struct lookup *lookup)
{
	LOCK_SCOPE(&lookups->mutex);
	TAILQ_INSERT_TAIL(&lookups->questions, lookup, link);
	pthread_cond_signal(&lookups->asked);
}

struct lookup *lookups_take(struct lookups *lookups)
{
	LOCK_SCOPE(&lookups->mutex);
	return pop(&lookups->answers);
}

bool lookups_answered(struct lookups *lookups)
{
	LOCK_SCOPE(&lookups->mutex);
	return !TAILQ_EMPTY(&lookups->answers);
}
