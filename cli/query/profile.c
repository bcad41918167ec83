#include "cli/query/profile.h"
#include "cli/query/namesakes.h"
#include "common/ends.h"
#include <math.h>

// Readings of tasks are not counted. They are about this far apart, which serves for margins.
#define TASK_READING_US (SECOND_US / 2.0)

static const size_t filtered_out = SIZE_MAX;

static bool is_in_focus(struct profile *profile, const struct stack *stack)
{
	if (!profile->query.focus)
		return true;
	while (profile->focus_by_function.count < catalog_function_count(profile->catalog)) {
		const struct function *function =
			catalog_function_at(profile->catalog, profile->focus_by_function.count);
		PUSH(&profile->focus_by_function, query_wants_function(&profile->query, function));
	}
	for (size_t i = 0; i < stack->depth; i++)
		if (profile->focus_by_function.items[stack->frames[i]->function->index])
			return true;
	return false;
}

// Most tasks are parked for good reasons. Those that hold up a request are time spent.
static bool wants_task(const struct query *query, const struct sample *task)
{
	enum activity activity = task->wait.activity;
	return query->with_tasks || state_is_queue(task->state) ||
	       (query->mode == MODE_ACTIVE &&
		(activity == ACTIVITY_REPLY || (task->is_serving && activity != ACTIVITY_IDLE)));
}

// A stopped job, or one that has filled the pipe to its pager, would outweigh all that runs.
static bool awaits_user(const struct sample *sample)
{
	const char *object = sample->state->object;
	return text_equal(object, STOPPED_JOB) ||
	       (sample->thread->process->has_terminal && text_equal(object, "pipe") &&
		sample->wait.activity == ACTIVITY_OTHER);
}

// The sample that an observation adds to, or NULL if the filters leave it out.
static struct sample *find_sample(struct profile *profile, const struct observation *seen,
				  size_t interval)
{
	uintptr_t key[] = { (uintptr_t)seen->thread, (uintptr_t)seen->stack, (uintptr_t)seen->state,
			    interval };
	size_t *slot = MAP_FIND(&profile->slots, key);
	if (slot)
		return *slot == filtered_out ? NULL : &profile->samples.items[*slot];
	slot = MAP_ADD(&profile->slots, key, size_t);
	*slot = filtered_out;
	if (!query_wants_thread(&profile->query, seen->thread) ||
	    !is_in_focus(profile, seen->stack))
		return NULL;
	struct wait wait = catalog_wait(profile->catalog, seen->stack, seen->state);
	struct sample sample = { seen->thread, seen->stack,
				 seen->state,  wait_as_spent(wait, seen->stack, seen->state),
				 interval,     .is_serving = stack_is_serving(seen->stack) };
	if (profile->is_host && awaits_user(&sample))
		sample.wait.activity = ACTIVITY_IDLE;
	if (state_is_task(seen->state) && !wants_task(&profile->query, &sample))
		return NULL;
	*slot = profile->samples.count;
	PUSH(&profile->samples, sample);
	return &profile->samples.items[*slot];
}

static int64_t origin_us(const struct query *query)
{
	int64_t past_us = query->window.since_us % query->interval_us;
	return query->window.since_us - (past_us < 0 ? past_us + query->interval_us : past_us);
}

struct window profile_interval(const struct profile *profile, size_t index)
{
	const struct query *query = &profile->query;
	if (!query->interval_us)
		return query->window;
	int64_t since_us = origin_us(query) + (int64_t)index * query->interval_us;
	return window_overlap(query->window,
			      (struct window){ since_us, since_us + query->interval_us });
}

size_t profile_interval_at(const struct profile *profile, int64_t at_us)
{
	const struct query *query = &profile->query;
	return query->interval_us ? (at_us - origin_us(query)) / query->interval_us : 0;
}

void profile_add(struct profile *profile, const struct observation *seen)
{
	struct window inside = window_overlap(seen->window, profile->query.window);
	// A sleep with damaged times must not be shared out over millions of intervals.
	if (seen->is_span && profile->coverage.count)
		inside = window_overlap(inside, coverage_extent(&profile->coverage));
	if (!window_length_us(inside))
		return;
	int64_t whole_us = window_length_us(seen->window);
	size_t last = profile_interval_at(profile, inside.until_us - 1);
	for (size_t i = profile_interval_at(profile, inside.since_us); i <= last; i++) {
		struct sample *sample = find_sample(profile, seen, i);
		if (!sample)
			return;
		int64_t part_us = window_length_us(
			window_overlap(seen->window, profile_interval(profile, i)));
		if (part_us < whole_us && !seen->is_span)
			profile->resolution_us = MAX(profile->resolution_us, whole_us);
		double share = (double)part_us / (double)whole_us;
		sample->amount.n += share * seen->amount.n;
		sample->amount.wall_us += share * seen->amount.wall_us;
		sample->amount.cpu_us += share * seen->amount.cpu_us;
	}
}

void profile_add_notice(struct profile *profile, const char *text)
{
	text = catalog_text(profile->catalog, text);
	FOR_EACH(notice, &profile->notices)
		if (*notice == text)
			return;
	if (text)
		PUSH(&profile->notices, text);
}

static int64_t sampled_in(const void *context, size_t interval)
{
	const struct profile *profile = context;
	return coverage_within_us(&profile->coverage, profile_interval(profile, interval));
}

struct pool profile_pool(const struct profile *profile, size_t interval)
{
	const struct pool *pool = MAP_FIND(&profile->pools, interval);
	return pool ? *pool : (struct pool){ 0 };
}

// Applies the mode, and drops the samples that it gives no weight.
static void finish(struct profile *profile)
{
	size_t kept = 0;
	double squares = 0;
	profile->pools =
		pools_find(profile->samples.items, profile->samples.count, sampled_in, profile);
	FOR_EACH(sample, &profile->samples) {
		if (state_is_queue(sample->state))
			continue;
		if (state_is_task(sample->state) && !profile->query.with_tasks)
			sample->amount.n = sample->amount.wall_us / TASK_READING_US;
		if (sample->wait.activity == ACTIVITY_IDLE)
			profile->idle_us += sample->amount.wall_us;
		if (profile->query.mode == MODE_CPU)
			sample->weight_us = sample->amount.cpu_us;
		else if (profile->query.mode == MODE_WALL || sample->wait.activity != ACTIVITY_IDLE)
			sample->weight_us = sample->amount.wall_us;
		if (sample->weight_us <= 0)
			continue;
		profile->weight_us += sample->weight_us;
		profile->activity_us[sample->wait.activity] += sample->weight_us;
		profile->n += MAX(sample->amount.n, 0);
		if (sample->amount.n > 0)
			squares += sample->weight_us * sample->weight_us / sample->amount.n;
		profile->samples.items[kept++] = *sample;
	}
	profile->samples.count = kept;
	// Kish's formula. Samples weigh differently when rates differ, and by their CPU time.
	if (squares > 0)
		profile->effective_n =
			MIN(profile->weight_us * profile->weight_us / squares, profile->n);
	map_clear(&profile->slots);
}

struct error *profile_load(struct source *source, const struct query *query, struct profile **out)
{
	AUTO(profile_free) struct profile *profile = NEW(struct profile);
	profile->query = *query;
	profile->catalog = catalog_new(query->rules, query->full_names);
	profile->interval_count = 1 + profile_interval_at(profile, MAX(query->window.until_us - 1,
								       query->window.since_us));
	struct error *err = source->fill(source, profile);
	if (err)
		return error_wrap(err, "cannot read %s", source->name);
	finish(profile);
	namesakes_label(profile->catalog, NULL);
	*out = TAKE(profile);
	return NULL;
}

void profile_free(struct profile *profile)
{
	if (!profile)
		return;
	catalog_free(profile->catalog);
	map_clear(&profile->slots);
	free(profile->samples.items);
	free(profile->coverage.items);
	free(profile->notices.items);
	map_clear(&profile->pools);
	free(profile->focus_by_function.items);
	free(profile);
}

double profile_sampled_us(const struct profile *profile)
{
	return (double)coverage_within_us(&profile->coverage, profile->query.window);
}

double profile_threads(const struct profile *profile, double weight_us)
{
	return weight_us /
	       (profile->thread_us > 0 ? profile->thread_us : MAX(profile_sampled_us(profile), 1));
}

double profile_percent(const struct profile *profile, double weight_us)
{
	return profile->weight_us > 0 ? MIN(100 * weight_us / profile->weight_us, 100) : 0;
}

double profile_margin(const struct profile *profile, double weight_us)
{
	const double z = 1.96, n = profile->effective_n;
	const double share = profile_percent(profile, weight_us) / 100;
	// Wilson's interval leans towards a half, and the margin has to reach its farther end.
	double lean = z * z * fabs(0.5 - share);
	return 100 * (z * sqrt(n * share * (1 - share) + z * z / 4) + lean) / (n + z * z);
}
