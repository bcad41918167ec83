#include "cli/verdict/retries.h"
#include "tests/unit/unit.h"

static const struct example {
	const char *name;
	bool is_futile;
	const char *stack[4]; // From the loop outwards.
	const char *call;
	int every_ms;
	enum work work;
	bool is_worker;
} examples[] = {
	{ "main() only tries a server", false, { "main" }, "connect", 100 },
	{ "main() wants a lock", true, { "main" }, "flock", 100 },
	{ "a monitor reports", false, { "monitor", "main" }, "connect", 1000, WORK_LOGS },
	{ "a silent loop retries", true, { "dial", "main" }, "connect", 1000 },
	{ "so does a quick one", true, { "dial", "main" }, "connect", 100, WORK_LOGS },
	{ "and a deep one", true, { "dial", "ship", "main" }, "connect", 1000, WORK_LOGS },
	{ "a block is its method's", true, { "block in dial", "dial", "main" }, "connect", 100 },
	{ "a thread's job", false, { "block in watch", "watch", "run" }, .is_worker = true },
	{ "a part of its job", true, { "dial", "ship", "run" }, .is_worker = true },
};

static void judge_example(void **state)
{
	const struct example *example = *state;
	AUTO(rules_free) struct rules *rules = NULL;
	assert_ok(rules_load(NULL, 0, &rules));
	AUTO(catalog_free) struct catalog *catalog = catalog_new(rules, false);
	const struct module *module = catalog_module(catalog, &(struct module){ "/bin/app" });
	const struct frame *frames[ARRAY_SIZE(example->stack)];
	size_t depth = 0;
	for (const char *const *name = example->stack; *name; name++)
		frames[depth++] = catalog_frame(
			catalog, &(struct frame){ catalog_function(catalog, module, *name, NULL, 0),
						  module });
	struct thread thread = { .process = &(struct process){ .pid = 1 },
				 .tid = 1 + example->is_worker };
	struct subject subject = { catalog, &thread };
	struct retry_fact *retry = &subject.facts.retry;
	*retry = (struct retry_fact){ .every_us = example->every_ms * MILLISECOND_US,
				      .work = example->work,
				      .failure = { FAILURE_ERROR } };
	snprintf(retry->failure.call, sizeof retry->failure.call, "%s", example->call ?: "connect");
	const struct stack *pause = catalog_add_stack(catalog, frames, depth, false);
	assert_int_equal(retries_are_futile(&subject, pause, 0, 0), example->is_futile);
}

int main(void)
{
	struct CMUnitTest tests[ARRAY_SIZE(examples)];
	for (size_t i = 0; i < ARRAY_SIZE(examples); i++)
		tests[i] = (struct CMUnitTest){ examples[i].name, judge_example,
						.initial_state = (void *)&examples[i] };
	return cmocka_run_group_tests(tests, NULL, NULL);
}
