#include "cli/query/ranking.h"
#include "common/hash.h"
#include <stdio.h>

const char *const grouping_names[GROUPING_COUNT] = {
	[BY_FUNCTION] = "function",   [BY_LINE] = "line",       [BY_MODULE] = "module",
	[BY_THREAD] = "thread",       [BY_PROCESS] = "process", [BY_WAIT] = "wait",
	[BY_STACK] = "stack",         [BY_HOST] = "host",       [BY_PEER] = "peer",
	[BY_SITE] = "site",           [BY_PLACE] = "place",     [BY_UNIT] = "unit",
	[BY_CONTAINER] = "container", [BY_NAME] = "name",
};

const char *const order_names[ORDER_COUNT] = { [ORDER_SELF] = "self", [ORDER_TOTAL] = "total" };

// Samples that are counted together.
struct share {
	const struct sample *heaviest;
	double weight_us, n;
};

struct tally {
	struct ranking *ranking;
	struct map rows; // Keys to positions, which count from 1.
	size_t *by_function; // The same for BY_FUNCTION, which has to be quick.
};

static uint64_t frame_key(const struct frame *frame, enum grouping by)
{
	const struct function *function = frame->function;
	if (by == BY_MODULE)
		return (uintptr_t)(function->module ? function->module : function->name);
	return HASH(function->index, (uintptr_t)frame->file, frame->line);
}

static uint64_t call_key(const struct sample *sample)
{
	uint64_t key = hash_text(HASH(sample->wait.activity), sample->wait.name);
	return sample->wait.activity == ACTIVITY_RUNNING ? key
							 : hash_text(key, sample->state->syscall);
}

// Time with no peer has a row for each activity.
static uint64_t peer_key(struct site site)
{
	return site.peer ? (uintptr_t)site.peer->address : site.wait.activity;
}

static uint64_t site_key(struct site site)
{
	uint64_t key = hash_word(site.frame ? frame_key(site.frame, BY_LINE) : 0, peer_key(site));
	return site.peer ? key : hash_text(key, site.wait.name);
}

static uint64_t sample_key(const struct sample *sample, enum grouping by)
{
	if (by == BY_PLACE) {
		AUTO(free) char *label = site_describe(sample_site(sample));
		return hash_text(0, label);
	}
	if (by == BY_THREAD)
		return (uintptr_t)sample->thread;
	if (by == BY_PROCESS)
		return (uintptr_t)sample->thread->process;
	if (grouping_is_by_owner(by))
		return (uintptr_t)process_owner(sample->thread->process, grouping_owner(by));
	if (by == BY_HOST)
		return (uintptr_t)sample->thread->process->host;
	if (by == BY_PEER || by == BY_SITE)
		return (by == BY_PEER ? peer_key : site_key)(sample_site(sample));
	if (by == BY_STACK)
		return stack_signature(sample->stack, false);
	bool is_running = sample->wait.activity == ACTIVITY_RUNNING;
	return hash_text(call_key(sample), is_running ? NULL : sample->state->wchan);
}

static void count(struct tally *tally, const struct share *share, const struct frame *frame,
		  bool is_self)
{
	const struct sample *sample = share->heaviest;
	enum grouping by = tally->ranking->by;
	size_t *position;
	if (frame && (by == BY_FUNCTION || by == BY_PLACE)) {
		position = &tally->by_function[frame->function->index];
	} else {
		uint64_t key = frame ? frame_key(frame, by) : sample_key(sample, by);
		position = MAP_GET(&tally->rows, key, size_t);
	}
	if (!*position) {
		PUSH(&tally->ranking->rows, (struct rank){ sample, frame });
		*position = tally->ranking->rows.count;
	}
	struct rank *row = &tally->ranking->rows.items[*position - 1];
	if (is_self || row->counted != sample)
		row->total_us += share->weight_us;
	row->counted = sample;
	if (!is_self)
		return;
	if (row->self_us <= 0 || sample->weight_us > row->sample->weight_us) {
		row->sample = sample;
		row->frame = frame;
	}
	row->self_us += share->weight_us;
	row->self_n += share->n;
}

static void count_stack(struct tally *tally, const struct share *share, bool is_wait)
{
	const struct stack *stack = share->heaviest->stack;
	if (is_wait)
		count(tally, share, NULL, true);
	for (size_t i = is_wait ? stack_user_index(stack) : 0; i < stack->depth; i++)
		if (!i || stack->frames[i]->function->kind != FUNCTION_CUT)
			count(tally, share, stack->frames[i], !i && !is_wait);
}

// Each stack is walked once, however many threads it was seen with.
static void count_frames(struct tally *tally, const struct profile *profile)
{
	size_t stack_count = catalog_stack_count(profile->catalog);
	AUTO(free) struct share *shares = xcalloc(stack_count + 1, sizeof *shares);
	AUTO(map_clear) struct map waits = { 0 };
	FOR_EACH(sample, &profile->samples) {
		const void *key[] = { sample->stack, sample->state };
		struct share *share = tally->ranking->by == BY_PLACE && sample_is_waiting(sample)
					      ? MAP_GET(&waits, key, struct share)
					      : &shares[sample->stack->index];
		if (!share->heaviest || sample->weight_us > share->heaviest->weight_us)
			share->heaviest = sample;
		share->weight_us += sample->weight_us;
		share->n += sample->amount.n;
	}
	MAP_EACH(struct share, share, &waits)
		count_stack(tally, share, true);
	for (const struct share *share = shares; share < shares + stack_count; share++)
		if (share->heaviest)
			count_stack(tally, share, false);
}

// The kernel gives no wchan for a thread that is just falling asleep or waking. Such a sample
// counts with the heaviest of the same wait and system call that has one.
static void count_waits(struct tally *tally, const struct profile *profile)
{
	AUTO(map_clear) struct map placed = { 0 };
	FOR_EACH(sample, &profile->samples) {
		uint64_t key = call_key(sample);
		const struct sample **best = MAP_GET(&placed, key, const struct sample *);
		if (sample->state->wchan && (!*best || sample->weight_us > (*best)->weight_us))
			*best = sample;
	}
	FOR_EACH(sample, &profile->samples) {
		uint64_t key = call_key(sample);
		const struct sample *best = *MAP_GET(&placed, key, const struct sample *);
		struct share share = { best && !sample->state->wchan ? best : sample,
				       sample->weight_us, sample->amount.n };
		count(tally, &share, NULL, true);
	}
}

static int heavier(double a, double b)
{
	return (a < b) - (a > b);
}

static int compare_rows(const void *left, const void *right, void *order)
{
	const struct rank *a = left, *b = right;
	int self = heavier(a->self_us, b->self_us), total = heavier(a->total_us, b->total_us);
	if (*(enum order *)order == ORDER_TOTAL)
		return total ? total : self;
	return self ? self : total;
}

struct ranking *ranking_new(const struct profile *profile, enum grouping by, enum order order)
{
	struct ranking *ranking = NEW(struct ranking);
	*ranking = (struct ranking){ profile, by };
	size_t function_count = catalog_function_count(profile->catalog);
	AUTO(free) size_t *by_function = xcalloc(function_count, sizeof(size_t));
	struct tally tally = { .ranking = ranking, .by_function = by_function };
	if (by == BY_WAIT)
		count_waits(&tally, profile);
	else if (grouping_is_by_frame(by))
		count_frames(&tally, profile);
	else
		FOR_EACH(sample, &profile->samples)
			count(&tally,
			      &(struct share){ sample, sample->weight_us, sample->amount.n }, NULL,
			      true);
	map_clear(&tally.rows);
	// The libraries that only lead to the work would fill the screen.
	size_t kept = 0;
	FOR_EACH(row, &ranking->rows)
		if (by != BY_PLACE || order == ORDER_TOTAL || row->self_us > 0 ||
		    frame_is_users(row->frame))
			ranking->rows.items[kept++] = *row;
	ranking->rows.count = kept;
	if (ranking->rows.count)
		qsort_r(ranking->rows.items, ranking->rows.count, sizeof(struct rank), compare_rows,
			&order);
	return ranking;
}

void ranking_free(struct ranking *ranking)
{
	if (ranking)
		free(ranking->rows.items);
	free(ranking);
}

char *ranking_label(enum grouping by, const struct sample *sample, const struct frame *frame)
{
	if (grouping_is_by_owner(by))
		return xstrdup(process_owner(sample->thread->process, grouping_owner(by)));
	if (by == BY_HOST)
		return xstrdup(sample->thread->process->host ? sample->thread->process->host : "");
	if (by == BY_THREAD || by == BY_PROCESS)
		return xstrdup(by == BY_THREAD ? sample->thread->name
					       : sample->thread->process->name);
	if (by == BY_PLACE && !frame)
		return site_describe(sample_site(sample));
	if (by == BY_SITE)
		return site_label(sample_site(sample));
	if (by == BY_PEER) {
		const struct peer *peer = sample_site(sample).peer;
		return peer ? peer_describe(peer)
			    : xasprintf("[%s]", activity_names[sample->wait.activity]);
	}
	if (by == BY_WAIT) {
		AUTO(free) char *wait = wait_describe(sample->wait);
		if (sample->wait.activity == ACTIVITY_RUNNING || !sample->state->syscall)
			return TAKE(wait);
		return xasprintf("%s (%s)", wait, sample->state->syscall);
	}
	if (!frame) {
		char *text = NULL;
		FILE *out = open_memstream(&text, &(size_t){ 0 });
		if (!out)
			abort();
		for (size_t i = 0; i < sample->stack->depth; i++)
			fprintf(out, "%s%s", i ? " < " : "",
				sample->stack->frames[i]->function->label);
		fclose(out);
		return text;
	}
	const struct function *function = frame->function;
	if (by == BY_LINE && frame->file)
		return xasprintf("%s %s:%d", function->name,
				 frame->file == function->file ? function->short_file
							       : basename(frame->file),
				 frame->line);
	return xstrdup(by == BY_MODULE && function->module ? function->module : function->label);
}
