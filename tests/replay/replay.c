// Every scenario of tests/programs/hangs gets its verdict at the threshold that users get, from a
// recording that is played through the progress step and the judge.
#include "tests/replay/replay.h"
#include "common/text.h"
#include "tests/unit/unit.h"
#include <stdio.h>
#include <zlib.h>

// Recordings start at 1 s, and their hangs within three more.
#define FIRST_US (7 * SECOND_US)
#define EVERY_US (10 * SECOND_US)
#define LAST_US (77 * SECOND_US)
#define SLOW_TICK_US (970 * MILLISECOND_US) // Out of step with a recording's loop.

enum certainty {
	OBSERVED,
	SUSPECTED,
	EITHER
};

struct test {
	char *name;
	const char *scenario, *expected;
	struct conditions conditions;
	enum certainty certainty;
};

// Each scenario is played as it was recorded, and these again under other conditions.
static const struct test variants[] = {
	// Its progress is where only a stop can see, so it looks like a spin. So does a real one.
	{ "without stops",
	  "loops/sum_series",
	  "spinning@sum_series",
	  { .no_stops = true },
	  SUSPECTED },
	{ "without stops",
	  "loops/sum_widely",
	  "spinning@sum_widely",
	  { .no_stops = true },
	  SUSPECTED },
	{ "without stops",
	  "loops/find_root",
	  "spinning@find_root",
	  { .no_stops = true },
	  SUSPECTED },
	{ "without stops",
	  "loops/miss_bound",
	  "long-call@miss_bound",
	  { .no_stops = true },
	  OBSERVED },
	{ "without perf", "loops/find_root", NULL, { .no_perf = true }, SUSPECTED },
	{ "without perf", "loops/miss_bound", NULL, { .no_perf = true }, SUSPECTED },
	{ "without perf", "loops/spin_in_request", NULL, { .no_perf = true }, SUSPECTED },
	{ "without perf", "sleeps/woken_by_timeouts", NULL, { .no_perf = true }, SUSPECTED },
	{ "without perf", "healthy/idle_pool", NULL, { .no_perf = true } },
	{ "without perf", "healthy/quick_jobs", NULL, { .no_perf = true } },
	{ "without perf", "healthy/contended", NULL, { .no_perf = true } },
	{ "without perf", "healthy/datagrams", NULL, { .no_perf = true } },
	{ "in bursts", "loops/find_root", NULL, { .in_bursts = true }, SUSPECTED },
	{ "in bursts", "loops/miss_bound", NULL, { .in_bursts = true }, SUSPECTED },
	{ "in bursts", "loops/spin_in_request", NULL, { .in_bursts = true }, SUSPECTED },
	{ "in bursts", "sleeps/cross_plain", NULL, { .in_bursts = true }, OBSERVED },
	{ "in bursts", "sleeps/behind_spinner", NULL, { .in_bursts = true }, EITHER },
	{ "in bursts", "sleeps/suspend", NULL, { .in_bursts = true }, EITHER },
	{ "in bursts", "healthy/idle_pool", NULL, { .in_bursts = true } },
	{ "in bursts", "healthy/quick_jobs", NULL, { .in_bursts = true } },
	{ "in bursts", "healthy/contended", NULL, { .in_bursts = true } },
	{ "in bursts", "healthy/saturated", NULL, { .in_bursts = true } },
	{ "at 1 Hz", "loops/miss_bound", NULL, { .tick_us = SLOW_TICK_US }, OBSERVED },
	{ "at 1 Hz", "sleeps/behind_spinner", NULL, { .tick_us = SLOW_TICK_US }, OBSERVED },
	{ "at 1 Hz", "healthy/quick_jobs", NULL, { .tick_us = SLOW_TICK_US } },
	{ "at 1 Hz", "rounds/stream_in_request", NULL, { .tick_us = SLOW_TICK_US } },
};

static json_object *read_recording(const char *scenario)
{
	AUTO(free) char *path = xasprintf("recordings/%s.json.gz", scenario);
	*strrchr(path, '/') = '-';
	gzFile file = gzopen(path, "r");
	if (!file)
		fail_msg("there is no %s; make it with record.py", path);
	json_tokener *tokener = json_tokener_new();
	json_object *recording = NULL;
	char block[16384];
	for (int size; !recording && (size = gzread(file, block, sizeof block)) > 0;)
		recording = json_tokener_parse_ex(tokener, block, size);
	json_tokener_free(tokener);
	gzclose(file);
	assert_non_null(recording);
	return recording;
}

// Samples alone cannot tell which call lasts, so then the function need only be on the stack.
static bool is_blamed(const struct test *test, const struct stuck_thread *thread,
		      const char *function)
{
	AUTO(free) char *word = xasprintf(" %s ", function);
	if (test->conditions.no_perf || test->conditions.in_bursts)
		return strstr(thread->stack, word);
	return text_equal(thread->function, function);
}

static bool is_right(const struct test *test, const char *expected, const struct answer *answer)
{
	size_t total = 0;
	char verdicts[64], function[64];
	for (int used; sscanf(expected, " %63[^@]@%63[^* ]%n", verdicts, function, &used) == 2;) {
		char *rest = (char *)expected + used;
		size_t wanted = *rest == '*' ? strtoul(rest + 1, &rest, 10) : 1, found = 0;
		FOR_EACH(thread, answer)
			found += strstr(verdicts, thread->verdict) &&
				 is_blamed(test, thread, function) &&
				 test->certainty != (thread->observed ? SUSPECTED : OBSERVED);
		if (found != wanted)
			return false;
		total += wanted;
		expected = rest;
	}
	return total == answer->count;
}

static void scenario_gets_its_verdict(void **state)
{
	const struct test *test = *state;
	json_object *recording = read_recording(test->scenario);
	struct threads *threads = threads_new(recording, &test->conditions);
	struct judge *judge = judge_new(recording, &test->conditions);
	for (int64_t at_us = FIRST_US; at_us <= LAST_US; at_us += EVERY_US) {
		threads_play(threads, at_us, judge);
		const struct answer *answer = judge_answer(judge);
		// A cycle that has been confirmed needs no threshold.
		bool due = at_us > THRESHOLD_US ||
			   (answer->count && strstr(test->expected, "deadlock"));
		if (is_right(test, due ? test->expected : "", answer))
			continue;
		FOR_EACH(thread, answer)
			print_error("%s@%s, %s\n", thread->verdict, thread->function,
				    thread->observed ? "observed" : "suspected");
		fail_msg("wanted '%s' after %d s", due ? test->expected : "",
			 (int)(at_us / SECOND_US));
	}
	judge_free(judge);
	threads_free(threads);
	json_object_put(recording);
}

int main(void)
{
	static char lines[256][128];
	VEC(struct test) all = { 0 };
	FILE *cases = fopen("../programs/hangs/cases.txt", "re");
	assert_non_null(cases);
	for (char(*line)[128] = lines; fgets(*line, sizeof *line, cases); line++) {
		assert_true(line + 1 < lines + ARRAY_SIZE(lines));
		char *rest = *line, *scenario = strsep(&rest, " \n"),
		     *expected = strsep(&rest, "\n");
		if (!*scenario || *scenario == '#')
			continue;
		PUSH(&all, (struct test){ xstrdup(scenario), scenario, expected });
		for (size_t i = 0; i < ARRAY_SIZE(variants); i++) {
			struct test variant = variants[i];
			if (!text_equal(variant.scenario, scenario))
				continue;
			variant.name = xasprintf("%s %s", scenario, variant.name);
			variant.expected = variant.expected ? variant.expected : expected;
			PUSH(&all, variant);
		}
	}
	fclose(cases);

	AUTO(free) struct CMUnitTest *tests = xcalloc(all.count, sizeof *tests);
	for (size_t i = 0; i < all.count; i++)
		tests[i] = (struct CMUnitTest){ all.items[i].name, scenario_gets_its_verdict,
						.initial_state = &all.items[i] };
	int failed = _cmocka_run_group_tests("replay", tests, all.count, NULL, NULL);
	FOR_EACH(test, &all)
		free(test->name);
	free(all.items);
	return failed != 0;
}
