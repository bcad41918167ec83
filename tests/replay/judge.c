#include "cli/verdict/verdict.h"
#include "tests/replay/replay.h"
#include "tests/unit/unit.h"
#include <stdio.h>

struct judge {
	json_object *recording;
	const struct conditions *conditions;
	struct catalog *catalog;
	const struct stack **stacks; // By innermost frame, plus one.
	struct subjects subjects;
	struct answer answer;
};

struct judge *judge_new(json_object *recording, const struct conditions *conditions)
{
	static struct rules *rules;
	if (!rules)
		assert_ok(rules_load(NULL, 0, &rules));
	size_t frames = json_object_array_length(member(recording, "frames"));
	struct judge *judge = NEW(struct judge);
	*judge = (struct judge){ recording, conditions, catalog_new(rules, false),
				 xcalloc(frames + 1, sizeof(struct stack *)) };
	return judge;
}

static void forget_answer(struct judge *judge)
{
	FOR_EACH(thread, &judge->answer)
		free(thread->stack);
	judge->answer.count = 0;
}

void judge_free(struct judge *judge)
{
	forget_answer(judge);
	free(judge->answer.items);
	free(judge->stacks);
	catalog_free(judge->catalog);
	free(judge);
}

const struct stack *judge_stack(struct judge *judge, int64_t frame)
{
	const struct stack **known = &judge->stacks[frame + 1];
	VEC(const struct frame *) frames = { 0 };
	for (json_object *row; !*known && frame >= 0; frame = number(row, FRAME_CALLER)) {
		row = item(member(judge->recording, "frames"), frame);
		AUTO(free) char *path = xasprintf("/%s", string(row, FRAME_MODULE));
		const struct module *module =
			catalog_module(judge->catalog, &(struct module){ path, .is_elf = true });
		json_object *names = item(row, FRAME_NAMES);
		size_t count = json_object_array_length(names);
		for (size_t i = 0; i < count; i++) {
			struct frame named = { .module = module,
					       .address = number(row, FRAME_ADDRESS),
					       .inlined = i + 1 < count };
			named.function =
				catalog_function(judge->catalog, module, string(names, i), NULL,
						 *string(names, i) ? 0 : named.address);
			PUSH(&frames, catalog_frame(judge->catalog, &named));
		}
	}
	if (!*known)
		*known = catalog_add_stack(judge->catalog, frames.items, frames.count, false);
	free(frames.items);
	return *known;
}

const struct state *judge_state(struct judge *judge, const char *kind, const char *syscall,
				const char *wchan, const char *object)
{
	return catalog_state(judge->catalog, &(struct state){ kind, syscall, wchan, object });
}

// What happened in the part of the recording that repeats has happened again as lately.
static int64_t time_of(const struct judge *judge, json_object *row, size_t column, int64_t at_us)
{
	int64_t time_us = number(row, column);
	if (time_us < json_object_get_int64(member(judge->recording, "loop_us")))
		return time_us;
	return time_us + at_us - json_object_get_int64(member(judge->recording, "end_us"));
}

static void add_ends(const struct judge *judge, json_object *rows, struct subject *subject)
{
	struct ends *ends = &subject->ends;
	for (size_t i = 0; i < json_object_array_length(rows); i++) {
		json_object *row = item(rows, i);
		struct end end = { .kind = number(row, 0),
				   .flags = number(row, 1),
				   .pid = (pid_t)number(row, 2),
				   .tid = (pid_t)number(row, 3),
				   .unread_bytes = number(row, 4),
				   .unsent_bytes = number(row, 5),
				   .sent_us = time_of(judge, row, 6, subject->at_us),
				   .received_us = time_of(judge, row, 7, subject->at_us) };
		PUSH(ends, end);
		ends->start_us = time_of(judge, row, 8, subject->at_us);
		ends->checked_us = time_of(judge, row, 9, subject->at_us);
		ends->steady_us = time_of(judge, row, 10, subject->at_us);
		if (end_is_write(&end))
			ends->moved_us = time_of(judge, row, 11, subject->at_us);
	}
}

void judge_add(struct judge *judge, json_object *thread, const struct stack *stack,
	       const struct state *state, struct facts facts, int64_t repeat_latency_us,
	       int64_t at_us)
{
	struct catalog *catalog = judge->catalog;
	pid_t pid = json_object_get_int(member(thread, "pid"));
	pid_t tid = json_object_get_int(member(thread, "tid"));
	const char *name = json_object_get_string(member(thread, "name"));
	const struct process *process =
		catalog_process(catalog, &(struct process){ pid, pid, .name = "scenario" });
	struct subject subject = {
		.catalog = catalog,
		.thread = catalog_thread(catalog, &(struct thread){ tid, process, tid, name }),
		.stack = stack,
		.state = state,
		.wait = catalog_wait(catalog, stack, state),
		.at_us = at_us,
		.has_watches = !judge->conditions->no_perf,
		.is_burst = judge->conditions->in_bursts,
		.latency = { repeat_latency_us, END_RECHECK_PARTS },
		.facts = facts,
	};
	subject.policy = catalog_policy(catalog, subject.thread, NULL, stack);
	if (subject.wait.activity != ACTIVITY_RUNNING)
		add_ends(judge, member(thread, "ends"), &subject);
	PUSH(&judge->subjects, subject);
}

static char *list_functions(const struct stack *stack)
{
	char *text = NULL;
	size_t size;
	FILE *out = open_memstream(&text, &size);
	assert_non_null(out);
	for (size_t i = 0; i < stack->depth; i++)
		fprintf(out, " %s ", stack->frames[i]->function->name);
	fclose(out);
	return text;
}

const struct answer *judge_answer(struct judge *judge)
{
	struct findings findings;
	forget_answer(judge);
	verdict_judge(&judge->subjects, &(struct thresholds){ THRESHOLD_US }, &findings);
	FOR_EACH(finding, &findings)
		if (finding_is_stuck(finding))
			PUSH(&judge->answer,
			     (struct stuck_thread){ verdict_names[finding->verdict],
						    finding->observed,
						    finding_frame(finding)->function->name,
						    list_functions(finding->stack) });
	findings_clear(&findings);
	subjects_clear(&judge->subjects);
	return &judge->answer;
}
