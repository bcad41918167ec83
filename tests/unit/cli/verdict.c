#include "cli/verdict/verdict.h"
#include "cli/views/stuck/explain.h"
#include "tests/unit/unit.h"

#define NOW_US (1000 * SECOND_US)
#define THRESHOLD_US (30 * SECOND_US)

enum fact_kind {
	FACT_CALL,
	FACT_WAIT,
	FACT_AWAKE,
	FACT_QUIET,
	FACT_REPEAT,
	FACT_HOME
};

// Stacks are written outermost first. A name that starts with _ is in the C library.
struct fact_spec {
	enum fact_kind kind;
	int age_s, observed_s; // 0 is never observed.
	size_t depth;
	const char *stack, *syscall; // By default the thread's.
	int64_t count;
	size_t kept_depth;
	bool productive;
	int slept_s;
};

struct example {
	const char *name;
	const char *stack, *syscall; // No system call means running.
	struct fact_spec facts[6];
	enum verdict verdict;
	const char *function;
	bool suspected;
};

#define CALL(age, observed, at)                                                                    \
	{                                                                                          \
		FACT_CALL, age, observed, at                                                       \
	}
#define WAIT(age)                                                                                  \
	{                                                                                          \
		FACT_WAIT, age, age                                                                \
	}
#define COMPUTING(age)                                                                             \
	{ FACT_AWAKE, age, age },                                                                  \
	{                                                                                          \
		FACT_QUIET, age                                                                    \
	}
#define REPEATING(age)                                                                             \
	{                                                                                          \
		FACT_REPEAT, age, .count = 9                                                       \
	}
// The loop is in serve, and the thread was last there so long ago.
#define HOME(age, kept)                                                                            \
	{                                                                                          \
		FACT_HOME, age, 0, 2, "main serve next _poll", "poll", 50, kept, .slept_s = 100    \
	}

static const struct example examples[] = {
	{ "repeating state is a spin, in the deepest call that has lasted",
	  "main climb step",
	  NULL,
	  { CALL(1, 0, 3), CALL(60, 60, 2), COMPUTING(60), REPEATING(60) },
	  VERDICT_SPINNING,
	  "climb" },
	{ "changing state is a long call",
	  "main count",
	  NULL,
	  { CALL(60, 60, 2), COMPUTING(60) },
	  VERDICT_LONG_CALL,
	  "count" },
	{ "a spin that began lately is only a long call so far",
	  "main count",
	  NULL,
	  { CALL(60, 60, 2), COMPUTING(60), REPEATING(5) },
	  VERDICT_LONG_CALL,
	  "count" },
	{ "nothing is found below the threshold",
	  "main climb",
	  NULL,
	  { CALL(20, 20, 2), COMPUTING(20), REPEATING(20) },
	  VERDICT_BUSY,
	  "climb" },
	{ "moving data clears a loop that has no home",
	  "main copy",
	  NULL,
	  { CALL(60, 60, 2), { FACT_AWAKE, 60, 60 }, { FACT_QUIET, 1 } },
	  VERDICT_BUSY,
	  "copy" },
	{ "samples alone only raise a suspicion",
	  "main climb",
	  NULL,
	  { CALL(60, 0, 2), COMPUTING(60), REPEATING(60) },
	  VERDICT_SPINNING,
	  "climb",
	  true },
	{ "a gap in the watch does too",
	  "main climb",
	  NULL,
	  { CALL(60, 5, 2), COMPUTING(60) },
	  VERDICT_LONG_CALL,
	  "climb",
	  true },
	{ "a call that cannot be watched yields to one that was",
	  "main walk visit visit",
	  NULL,
	  { CALL(50, 0, 4), CALL(60, 60, 2), COMPUTING(60) },
	  VERDICT_LONG_CALL,
	  "walk" },
	{ "a saturated main loop is busy",
	  "main serve job",
	  NULL,
	  { CALL(90, 90, 2), COMPUTING(60), HOME(60, 2) },
	  VERDICT_BUSY,
	  "job" },
	{ "I/O does not clear a request",
	  "main serve retry _write",
	  NULL,
	  { CALL(60, 60, 3), HOME(60, 2) },
	  VERDICT_LONG_CALL,
	  "retry" },
	{ "a loop that has returned is no home",
	  "main run work",
	  NULL,
	  { CALL(60, 60, 2), HOME(60, 1) },
	  VERDICT_BUSY,
	  "work" },
	{ "a long sleep at home is waiting",
	  "main serve next _poll",
	  "poll",
	  { WAIT(60), HOME(60, 4) },
	  VERDICT_WAITING,
	  "next" },
	{ "an idle-looking wait with no home is waiting",
	  "main _recv",
	  "recvfrom",
	  { WAIT(60) },
	  VERDICT_WAITING,
	  "main" },
	{ "the same wait inside a request is blocked",
	  "main serve ask _recv",
	  "recvfrom",
	  { WAIT(60), HOME(61, 2) },
	  VERDICT_BLOCKED,
	  "ask" },
	{ "a connection's own loop is a home of its own",
	  "main serve talk _recv",
	  "recvfrom",
	  { WAIT(60),
	    HOME(99, 2),
	    { FACT_HOME, 60, 0, 3, .count = 9, .kept_depth = 4, .productive = true } },
	  VERDICT_WAITING,
	  "talk" },
	{ "a string of timeouts inside a request is not",
	  "main serve retry _poll",
	  "poll",
	  { { FACT_WAIT, 60, 60, .count = 59 },
	    HOME(61, 2),
	    { FACT_HOME, 1, 0, 3, .count = 60, .kept_depth = 4, .slept_s = 59 } },
	  VERDICT_BLOCKED,
	  "retry" },
	{ "requests that sleep in one place, back to back, are not one request",
	  "main serve handle _poll",
	  "poll",
	  { { FACT_WAIT, 60, 0, .count = 120 }, CALL(1, 0, 3), CALL(60, 0, 2), HOME(61, 2) },
	  VERDICT_WAITING,
	  "handle",
	  true },
	{ "nor are they if a rule marks them",
	  "main uv__work_done handle _poll",
	  "poll",
	  { { FACT_WAIT, 60, 60, .count = 120 }, CALL(1, 0, 2), CALL(60, 60, 1) },
	  VERDICT_WAITING,
	  "handle" },
	{ "one such request that lasts is blocked",
	  "main uv__work_done handle _poll",
	  "poll",
	  { { FACT_WAIT, 60, 60, .count = 120 }, CALL(1, 0, 3), CALL(60, 60, 2) },
	  VERDICT_BLOCKED,
	  "handle" },
	{ "a program that settles after its start-up is not in a request",
	  "main serve rest _pause",
	  "pause",
	  { WAIT(60), HOME(61, 2) },
	  VERDICT_WAITING,
	  "rest" },
	{ "a lock is blocked wherever it is",
	  "main take _flock",
	  "flock",
	  { WAIT(60) },
	  VERDICT_BLOCKED,
	  "take" },
	{ "a lock that is contended but passes round is not",
	  "main take _flock",
	  "flock",
	  { WAIT(1), CALL(60, 60, 2) },
	  VERDICT_WAITING,
	  "take" },
	{ "one call that keeps losing the lock is",
	  "main take _flock",
	  "flock",
	  { WAIT(1), CALL(60, 60, 3) },
	  VERDICT_BLOCKED,
	  "take" },
};

struct bench {
	struct rules *rules;
	struct catalog *catalog;
	const char *texts[8];
	const struct stack *stacks[8];
};

static const struct stack *stack_for(struct bench *bench, const char *text)
{
	size_t slot = 0;
	while (bench->texts[slot] && strcmp(bench->texts[slot], text) != 0)
		slot++;
	if (bench->texts[slot])
		return bench->stacks[slot];
	const struct frame *frames[8], **first = frames + ARRAY_SIZE(frames);
	AUTO(free) char *copy = xstrdup(text);
	for (char *rest = copy, *name; (name = strsep(&rest, " "));) {
		const struct module *module = catalog_module(
			bench->catalog,
			&(struct module){ name[0] == '_' ? "/lib/libc.so.6" : "/bin/app",
					  .is_elf = true });
		*--first = catalog_frame(
			bench->catalog,
			&(struct frame){ catalog_function(bench->catalog, module, name, NULL, 0),
					 module });
	}
	bench->texts[slot] = text;
	return bench->stacks[slot] = catalog_add_stack(bench->catalog, first,
						       frames + ARRAY_SIZE(frames) - first, false);
}

static const struct state *state_for(struct bench *bench, const char *syscall)
{
	return catalog_state(bench->catalog,
			     &(struct state){ syscall ? "sleeping" : "running", syscall });
}

static void add_fact(struct bench *bench, const struct example *example,
		     const struct fact_spec *spec, struct facts *facts)
{
	int64_t start_us = NOW_US - spec->age_s * SECOND_US;
	int64_t observed_us = spec->observed_s ? NOW_US - spec->observed_s * SECOND_US : 0;
	const struct stack *stack = stack_for(bench, spec->stack ? spec->stack : example->stack);
	const struct state *state =
		state_for(bench, spec->syscall ? spec->syscall : example->syscall);
	switch (spec->kind) {
	case FACT_CALL:
		PUSH(&facts->calls,
		     (struct call_fact){ start_us, observed_us, stack, spec->depth });
		break;
	case FACT_WAIT:
		facts->wait =
			(struct wait_fact){ start_us, observed_us, stack, state, spec->count };
		break;
	case FACT_AWAKE:
		facts->awake = (struct awake_fact){ start_us, observed_us };
		break;
	case FACT_QUIET:
		facts->quiet = (struct quiet_fact){ start_us };
		break;
	case FACT_REPEAT:
		facts->repeat = (struct repeat_fact){ start_us, spec->count, spec->count, true };
		break;
	case FACT_HOME:
		PUSH(&facts->homes,
		     (struct home_fact){ start_us, start_us, stack, state, spec->depth,
					 spec->kept_depth, spec->count, spec->slept_s * SECOND_US,
					 spec->productive });
	}
}

static struct findings judge(struct bench *bench, const struct example *example,
			     struct subjects *subjects, int64_t critical_us)
{
	const struct process *process =
		catalog_process(bench->catalog, &(struct process){ 1, 1, .name = "app" });
	pid_t tid = (pid_t)subjects->count + 1;
	struct subject subject = {
		.thread = catalog_thread(bench->catalog,
					 &(struct thread){ tid, process, tid, "app" }),
		.stack = stack_for(bench, example->stack),
		.state = state_for(bench, example->syscall),
		.at_us = NOW_US,
		.catalog = bench->catalog,
		.latency = { 1500 * MILLISECOND_US, 8 },
	};
	subject.wait = catalog_wait(bench->catalog, subject.stack, subject.state);
	for (const struct fact_spec *spec = example->facts; spec->age_s; spec++)
		add_fact(bench, example, spec, &subject.facts);
	PUSH(subjects, subject);
	struct findings findings;
	verdict_judge(subjects,
		      &(struct thresholds){ .stuck_us = THRESHOLD_US, .critical_us = critical_us },
		      &findings);
	return findings;
}

static enum severity check(const struct example *example, int64_t critical_us)
{
	struct bench bench = { 0 };
	struct subjects subjects = { 0 };
	assert_ok(rules_load(NULL, 0, &bench.rules));
	bench.catalog = catalog_new(bench.rules, false);
	struct findings findings = judge(&bench, example, &subjects, critical_us);
	const struct finding *finding = findings.items;
	assert_string_equal(verdict_names[finding->verdict], verdict_names[example->verdict]);
	assert_string_equal(finding_frame(finding)->function->name, example->function);
	assert_int_equal(finding->observed, !example->suspected);
	struct sentences sentences = explain_finding(finding);
	const char *last = "";
	FOR_EACH_SENTENCE(sentence, &sentences)
		last = sentence;
	assert_true(*last);
	assert_int_equal(next_step_in(last) != NULL, finding_is_stuck(finding));
	free(sentences.text);
	enum severity severity = finding->severity;
	findings_clear(&findings);
	subjects_clear(&subjects);
	catalog_free(bench.catalog);
	rules_free(bench.rules);
	return severity;
}

static void example_gets_its_verdict(void **state)
{
	const struct example *example = *state;
	bool critical = example->verdict == VERDICT_SPINNING && !example->suspected;
	bool stuck = example->verdict < VERDICT_BUSY;
	assert_int_equal(check(example, 0), critical ? SEVERITY_CRITICAL
					    : stuck  ? SEVERITY_WARNING
						     : SEVERITY_OK);
	assert_int_equal(check(example, 45 * SECOND_US), stuck ? SEVERITY_CRITICAL : SEVERITY_OK);
}

// The verdict on a thread that does one job after another, beside one that is now in a futex.
static enum verdict judge_consumer_beside(struct fact_spec other)
{
	struct bench bench = { 0 };
	struct subjects subjects = { 0 };
	assert_ok(rules_load(NULL, 0, &bench.rules));
	bench.catalog = catalog_new(bench.rules, false);
	struct example feeder = { NULL, "main feed _take_turn", "futex", { other } };
	struct example consumer = {
		NULL, "_start consume job", NULL, { CALL(60, 60, 2), COMPUTING(60) }
	};
	struct findings findings = judge(&bench, &feeder, &subjects, 0);
	findings_clear(&findings);
	findings = judge(&bench, &consumer, &subjects, 0);
	enum verdict verdict = VERDICT_COUNT;
	FOR_EACH(finding, &findings)
		if (finding->subject == &subjects.items[1])
			verdict = finding->verdict;
	findings_clear(&findings);
	subjects_clear(&subjects);
	catalog_free(bench.catalog);
	rules_free(bench.rules);
	return verdict;
}

static void a_thread_that_awaits_its_turn_can_feed_a_consumer(void **state)
{
	assert_int_equal(judge_consumer_beside((struct fact_spec){ FACT_AWAKE, 60, 60 }),
			 VERDICT_BUSY);
	assert_int_equal(judge_consumer_beside((struct fact_spec)WAIT(60)), VERDICT_LONG_CALL);
}

int main(void)
{
	struct CMUnitTest tests[ARRAY_SIZE(examples) + 1];
	tests[ARRAY_SIZE(examples)] = (struct CMUnitTest)cmocka_unit_test(
		a_thread_that_awaits_its_turn_can_feed_a_consumer);
	for (size_t i = 0; i < ARRAY_SIZE(examples); i++)
		tests[i] = (struct CMUnitTest){ examples[i].name, example_gets_its_verdict,
						.initial_state = (void *)&examples[i] };
	return cmocka_run_group_tests(tests, NULL, NULL);
}
