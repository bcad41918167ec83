#include "daemon/record/batch.h"
#include "common/hash.h"

const char *const counter_names[COUNTER_COUNT] = {
	[COUNTER_TICKS] = "ticks",
	[COUNTER_LATE_TICKS] = "late_ticks",
	[COUNTER_KEPT] = "kept",
	[COUNTER_ASLEEP] = "asleep",
	[COUNTER_PERF] = "perf",
	[COUNTER_PTRACE] = "ptrace",
	[COUNTER_LOST] = "lost",
	[COUNTER_CUT] = "cut",
	[COUNTER_STOPPED_US] = "stopped_us",
	[COUNTER_LONGEST_STOP_US] = "longest_stop_us",
	[COUNTER_CPU_US] = "cpu_us",
	[COUNTER_WATCHES_REFUSED] = "watches_refused",
};

struct batch *batch_new(const struct run *run, int64_t start_us)
{
	struct batch *batch = NEW(struct batch);
	batch->run = *run;
	batch->start_us = batch->end_us = start_us;
	return batch;
}

static void retain(const struct thread_key *thread, struct stack *stack)
{
	identity_ref(thread->process);
	if (stack)
		stack_ref(stack);
}

static void release(const struct thread_key *thread, struct stack *stack)
{
	identity_unref(thread->process);
	stack_unref(stack);
}

static void free_texts(struct text_record *texts, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		identity_unref(texts[i].process);
		free(texts[i].text);
	}
	free(texts);
}

void batch_free(struct batch *batch)
{
	if (!batch)
		return;
	FOR_EACH(watch, &batch->watches)
		identity_unref(watch->process);
	FOR_EACH(thread, &batch->threads)
		release(&thread->thread, thread->stack);
	FOR_EACH(sample, &batch->samples)
		release(&sample->thread, sample->stack);
	FOR_EACH(span, &batch->spans)
		release(&span->thread, span->stack);
	FOR_EACH(record, &batch->facts) {
		identity_unref(record->thread.process);
		facts_clear(&record->facts);
	}
	FOR_EACH(record, &batch->ends) {
		identity_unref(record->thread.process);
		answer_unref(record->seen.answer);
	}
	FOR_EACH(record, &batch->tasks) {
		identity_unref(record->process);
		FOR_EACH(group, &record->groups)
			task_group_clear(&group->facts);
		free(record->groups.items);
	}
	FOR_EACH(record, &batch->durations) {
		identity_unref(record->process);
		durations_clear(&record->durations);
	}
	free(batch->durations.items);
	free(batch->tasks.items);
	free(batch->ends.items);
	free(batch->facts.items);
	free(batch->watches.items);
	free(batch->threads.items);
	free(batch->samples.items);
	free(batch->spans.items);
	FOR_EACH(record, &batch->variables) {
		identity_unref(record->process);
		stack_unref(record->fact.stack);
		free(record->fact.variables);
	}
	free(batch->variables.items);
	free_texts(batch->titles.items, batch->titles.count);
	free_texts(batch->notices.items, batch->notices.count);
	map_clear(&batch->sample_index);
	free(batch);
}

void batch_add_watch(struct batch *batch, const struct watch_record *watch)
{
	identity_ref(watch->process);
	PUSH(&batch->watches, *watch);
}

void batch_add_thread(struct batch *batch, const struct thread_record *thread)
{
	retain(&thread->thread, thread->stack);
	PUSH(&batch->threads, *thread);
}

void batch_add_sample(struct batch *batch, const struct sample_record *sample)
{
	uint64_t key = hash_word(sample->stack->hash, (uintptr_t)sample->thread.process);
	key = hash_word(hash_word(key, sample->thread.tid), sample->thread.start_ticks);
	key = hash_bytes(key, &sample->state, sizeof sample->state);
	const size_t *index = MAP_FIND(&batch->sample_index, key);
	if (index) {
		struct sample_record *sum = &batch->samples.items[*index];
		sum->n += sample->n;
		sum->wall_us += sample->wall_us;
		sum->cpu_us += sample->cpu_us;
		return;
	}
	*MAP_ADD(&batch->sample_index, key, size_t) = batch->samples.count;
	retain(&sample->thread, sample->stack);
	PUSH(&batch->samples, *sample);
}

void batch_add_span(struct batch *batch, const struct span_record *span)
{
	retain(&span->thread, span->stack);
	PUSH(&batch->spans, *span);
}

void batch_add_ends(struct batch *batch, const struct ends_record *record)
{
	identity_ref(record->thread.process);
	answer_ref(record->seen.answer);
	PUSH(&batch->ends, *record);
}

static void add_groups(struct tasks_record *record, const struct task_list *list)
{
	MAP_EACH(struct listed_group, group, &list->groups) {
		struct group_record copy = { group->facts, group->state };
		copy.facts.state = NULL;
		task_group_keep(&copy.facts);
		PUSH(&record->groups, copy);
	}
}

void batch_add_tasks(struct batch *batch, struct identity *process, const struct task_list *list,
		     const struct task_list *connections)
{
	struct tasks_record record = { identity_ref(process) };
	add_groups(&record, list);
	add_groups(&record, connections);
	PUSH(&batch->tasks, record);
}

void batch_add_variables(struct batch *batch, struct identity *process,
			 const struct variables_fact *fact)
{
	struct variables_record record = { identity_ref(process), *fact };
	record.fact.variables = xstrdup(fact->variables);
	stack_ref(fact->stack);
	PUSH(&batch->variables, record);
}

void batch_add_title(struct batch *batch, struct identity *process, int64_t at_us, const char *text)
{
	PUSH(&batch->titles, (struct text_record){ identity_ref(process), at_us, xstrdup(text) });
}

void batch_add_notice(struct batch *batch, struct identity *process, const char *text)
{
	PUSH(&batch->notices, (struct text_record){ identity_ref(process), 0, xstrdup(text) });
}

void batch_add_facts(struct batch *batch, const struct facts_record *record)
{
	identity_ref(record->thread.process);
	PUSH(&batch->facts, *record);
}

void batch_add_durations(struct batch *batch, struct identity *process, struct durations *durations)
{
	if (durations->bars.count)
		PUSH(&batch->durations, { identity_ref(process), *durations });
	else
		durations_clear(durations);
	*durations = (struct durations){ 0 };
}

#define MOVE(list)                                                                                 \
	do {                                                                                       \
		FOR_EACH(record, &from->list)                                                      \
			PUSH(&to->list, *record);                                                  \
		free(from->list.items);                                                            \
	} while (0)

void batch_move(struct batch *to, struct batch *from)
{
	MOVE(watches);
	MOVE(threads);
	MOVE(samples);
	MOVE(spans);
	MOVE(facts);
	MOVE(ends);
	MOVE(tasks);
	MOVE(variables);
	MOVE(durations);
	MOVE(titles);
	MOVE(notices);
	map_clear(&from->sample_index);
	*from = (struct batch){ .run = from->run };
}
