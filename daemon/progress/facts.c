#include "daemon/progress/facts.h"
#include "common/hash.h"

static const struct state *copy_state(const struct state *state)
{
	return memcpy(NEW(struct state), state, sizeof *state);
}

void facts_keep(struct facts *facts)
{
	FOR_EACH(call, &facts->calls)
		stack_ref(call->stack);
	FOR_EACH(home, &facts->homes) {
		stack_ref(home->stack);
		home->state = copy_state(home->state);
	}
	if (facts->wait.stack) {
		stack_ref(facts->wait.stack);
		facts->wait.state = copy_state(facts->wait.state);
	}
}

void facts_clear(struct facts *facts)
{
	FOR_EACH(call, &facts->calls)
		stack_unref(call->stack);
	FOR_EACH(home, &facts->homes) {
		stack_unref(home->stack);
		free((void *)home->state);
	}
	stack_unref(facts->wait.stack);
	free((void *)facts->wait.state);
	free(facts->calls.items);
	free(facts->homes.items);
	*facts = (struct facts){ 0 };
}

// Leaves out the fields that change only together with another.
uint64_t facts_hash(const struct facts *facts)
{
	uint64_t hash = HASH(facts->wait.start_us, facts->wait.observed_us, facts->awake.start_us,
			     facts->awake.observed_us, facts->awake.cpu_us, facts->quiet.start_us,
			     facts->repeat.start_us, facts->repeat.complete, facts->retry.start_us,
			     facts->retry.last_us, facts->stream.last_us);
	FOR_EACH(call, &facts->calls)
		hash = HASH(hash, call->stack->hash, call->depth, call->start_us, call->observed_us,
			    call->frames);
	FOR_EACH(home, &facts->homes)
		hash = HASH(hash, home->stack->hash, home->loop_depth, home->kept_depth,
			    home->last_us, home->found_work);
	return hash;
}

static int compare_tid(const void *key, const void *item)
{
	return *(const pid_t *)key - ((const struct earlier_thread *)item)->tid;
}

const struct earlier_thread *earlier_threads_find(const struct earlier_threads *threads, pid_t tid,
						  uint64_t start_ticks)
{
	if (!threads->count)
		return NULL;
	const struct earlier_thread *thread =
		bsearch(&tid, threads->items, threads->count, sizeof *thread, compare_tid);
	return thread && thread->has_facts && thread->start_ticks == start_ticks ? thread : NULL;
}

void earlier_threads_clear(struct earlier_threads *threads)
{
	FOR_EACH(thread, threads)
		facts_clear(&thread->facts);
	free(threads->items);
	*threads = (struct earlier_threads){ 0 };
}
