#include "cli/rules/rule.h"
#include "tests/unit/unit.h"

enum {
	DEEPEST = 8
};

struct stack {
	struct marks marks[DEEPEST];
	size_t depth;
};

static const struct marks *marks_at(const void *stack, size_t index)
{
	return &((const struct stack *)stack)->marks[index];
}

static struct stack stack_of(const struct rules *rules, const char *module,
			     const char *const *names)
{
	struct stack stack = { 0 };
	for (; stack.depth < DEEPEST && names[stack.depth]; stack.depth++)
		stack.marks[stack.depth] = rules_mark(rules, names[stack.depth], module, NULL);
	return stack;
}

static void stack_clear(struct stack *stack)
{
	for (size_t i = 0; i < stack->depth; i++)
		marks_clear(&stack->marks[i]);
}

static struct rules *rules_with(const char *text)
{
	struct rules *rules = NULL;
	assert_ok(rules_load(NULL, 0, &rules));
	assert_ok(rules_parse(rules, "own.ini", text));
	return rules;
}

static void the_callers_decide_what_a_wait_is(void **state)
{
	static const struct {
		const char *expected, *module, *syscall, *frames[DEEPEST];
	} cases[] = {
		{ "lock: database lock", "postgres", "epoll_wait", { "ProcSleep", "PortalRun" } },
		{ "idle: events", "other", "epoll_wait", { "ProcSleep", "PortalRun" } },
		{ "idle: pg_sleep", "postgres", "epoll_wait", { "pg_sleep", "PortalRun" } },
		{ "disk",
		  "postgres",
		  "epoll_wait",
		  { "WaitLatch", "ConditionVariableSleep", "WaitReadBuffers", "PortalRun" } },
		{ "disk", "postgres", "io_uring_enter", { "pgaio_io_wait", "PortalRun" } },
		{ "idle: SLEEP()",
		  "mysqld",
		  "futex",
		  { "pthread_cond_wait", "Item_source_pos_wait::val_int", "dispatch_command" } },
		{ "idle: client", "postgres", "epoll_wait", { "pq_getbyte", "PostgresMain" } },
		{ "other: client", "postgres", "epoll_wait", { "pq_getbyte", "PortalRun" } },
		{ "idle: events", "mariadbd", "poll", { "mysql_binlog_send", "dispatch_command" } },
		{ "other: events",
		  "mariadbd",
		  "poll",
		  { "mysql_execute_command", "handle_slave_sql" } },
		{ "lock: row lock or latch",
		  "mysqld",
		  "futex",
		  { "pthread_cond_timedwait", "handler::ha_index_first", "dispatch_command" } },
		{ "lock: monitor",
		  "[java]",
		  "futex",
		  { "pthread_cond_timedwait", "[waiting for a monitor]" } },
		{ "idle: condition",
		  "libjvm.so",
		  "futex",
		  { "pthread_cond_wait", "ObjectMonitor::wait" } },
		{ "idle: event loop", "node", "epoll_pwait", { "uv__io_poll", "uv__run_timers" } },
		{ "other: input", "node", "read", { "uv__stream_io", "uv__io_poll", "uv_run" } },
		{ "other: sleep",
		  "nginx",
		  "nanosleep",
		  { "ngx_http_core_run_phases", "ngx_process_events_and_timers" } },
		{ "idle: Redis I/O thread",
		  "redis-server",
		  "futex",
		  { "pthread_mutex_lock", "IOThreadMain" } },
		{ "idle: goroutines", "app", "futex", { "runtime.futex", "runtime.stopm" } },
	};
	AUTO(rules_free) struct rules *rules = rules_with("");
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct stack stack = stack_of(rules, cases[i].module, cases[i].frames);
		struct state asleep = { .kind = "sleeping", .syscall = cases[i].syscall };
		struct wait wait = rules_classify(rules, &asleep, marks_at, &stack, stack.depth);
		assert_new_string(wait_describe(wait), cases[i].expected);
		stack_clear(&stack);
	}
}

static void traits_come_from_every_rule_that_matches(void **state)
{
	static const struct {
		unsigned expected;
		const char *syscall, *object, *frames[DEEPEST];
	} cases[] = {
		{ TRAIT_RESTING, "pause" },
		{ TRAIT_RESTING | TRAIT_OUTSIDE_INPUT, "accept4" },
		{ TRAIT_OUTSIDE_INPUT, "read", "terminal" },
		{ 0, "read", "pipe" },
		{ TRAIT_OUTSIDE_INPUT | TRAIT_IGNORE_PIPES,
		  "epoll_wait",
		  NULL,
		  { "WaitLatch", "ProcSleep" } },
		{ TRAIT_RESTING, "futex", NULL, { "park" } },
	};
	AUTO(rules_free)
	struct rules *rules = rules_with("[own]\nfunction = park\nwait = idle\ntrait = resting");
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct stack stack = stack_of(rules, "postgres", cases[i].frames);
		struct state asleep = { "sleeping", cases[i].syscall, .object = cases[i].object };
		struct wait wait = rules_classify(rules, &asleep, marks_at, &stack, stack.depth);
		assert_int_equal(wait.traits, cases[i].expected);
		stack_clear(&stack);
	}
}

static void each_part_of_a_policy_comes_from_the_last_rule_that_sets_it(void **state)
{
	AUTO(rules_free)
	struct rules *rules = rules_with(
		"\xef\xbb\xbf[all]\r\nProcess = shop*\r\nthreshold = 1m\r\nignore = Yes\r\n"
		"[pay]\nfunction = pay\nignore = no\nhint = call\n  the bank\n"
		"[elsewhere]\nprocess = shopd\ntitle = *backup*\nthreshold = 1h\n");
	struct stack stack = stack_of(rules, "shopd", (const char *[]){ "read", "pay", NULL });
	struct owner owner = { "shopd", "worker", NULL };
	struct policy policy = rules_policy(rules, &owner, marks_at, &stack, stack.depth);
	assert_int_equal(policy.threshold_us, 60 * 1000 * 1000);
	assert_false(policy.ignore);
	assert_string_equal(policy.hint, "call the bank");
	assert_true(rules_policy(rules, &owner, marks_at, &stack, 1).ignore);
	stack_clear(&stack);
}

static void an_untidy_rule_matches_what_a_clean_one_does(void **state)
{
	static const char *const texts[] = {
		"[a]\nfunction = poll_rings  # not * else\nignore = yes",
		"[a]\nfunction =\xc2\xa0poll_rings\xc2\xa0\nignore = yes",
		"[a]\nfunction = \"poll_rings\"\nignore = 'yes'",
		"[a]\n  function = poll_rings, idle_rings\n  ignore = on",
	};
	for (size_t i = 0; i < 2 * ARRAY_SIZE(texts); i++) {
		AUTO(rules_free) struct rules *rules = rules_with(texts[i / 2]);
		const char *names[] = { i % 2 ? "poll_rings" : "pay", NULL };
		struct stack stack = stack_of(rules, "shopd", names);
		struct owner owner = { "shopd", "worker", NULL };
		assert_int_equal(rules_policy(rules, &owner, marks_at, &stack, 1).ignore, i % 2);
		stack_clear(&stack);
	}
}

static void a_mistake_is_named_with_its_place(void **state)
{
	static const char *const cases[][2] = {
		{ "[a]\nfuction = f", "own.ini:2: unknown key 'fuction'" },
		{ "wait = idle", "before any [rule name]" },
		{ "[a]\nfunction f", "own.ini:2: expected" },
		{ "[a]\nwait = soon", "wait: 'soon' is not idle" },
		{ "[a]\ntitle = \"* backup *\"", "own.ini:2: title: '* backup *' is ambiguous" },
		{ "[a]\nfunction = f \"g\"", "\"g\" is not a glob" },
		{ "[a]\nfunction = f\n  wiat = idle", "own.ini:3: function: = is not a glob" },
		{ "[a]\nfunction = f\ntrait = resting", "has to set 'wait'" },
		{ "[a]\nthreshold = 0", "more than 0" },
		{ "[a]\nseverity = high", "not warning or critical" },
		{ "[a]\nfunction = f", "[a]: it has no effect" },
		{ "[a]\nignore = yes", "[a]: it has no condition" },
		{ "[a]\nprocess =\nthread = t\nignore = yes", "empty 'process'" },
		{ "[a]\nprocess = p\nwait = idle", "cannot set 'wait'" },
		{ "[a]\nsyscall = read\nignore = yes", "can set only 'wait'" },
	};
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		AUTO(rules_free) struct rules *rules = rules_with("");
		assert_fails(rules_parse(rules, "own.ini", cases[i][0]), cases[i][1]);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_callers_decide_what_a_wait_is),
		cmocka_unit_test(traits_come_from_every_rule_that_matches),
		cmocka_unit_test(each_part_of_a_policy_comes_from_the_last_rule_that_sets_it),
		cmocka_unit_test(an_untidy_rule_matches_what_a_clean_one_does),
		cmocka_unit_test(a_mistake_is_named_with_its_place),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
