#include "cli/verdict/verdict.h"
#include "tests/unit/unit.h"

#define NOW_US (1000 * SECOND_US)
#define THRESHOLD_US (30 * SECOND_US)
#define AGO(seconds) ((seconds) ? NOW_US - (seconds)*SECOND_US : 0)

enum {
	MOST_THREADS = 5
};

// A thread's id is ten times its process's number, plus a digit that is 0 for the main thread.
struct thread_spec {
	pid_t tid;
	int age_s; // Of its wait. 0 if it is running.
	enum end_kind kind;
	pid_t holders[2]; // Threads for a mutex, rwlock or join, and otherwise processes.
	enum verdict verdict; // This and the next two are what is expected.
	pid_t cause;
	bool suspected;
	unsigned flags;
	int checked_s, sent_s, moved_s; // Ago. By default it was checked just now.
	bool woken, seen_once, named, bystander, dropped;
	bool core; // It is from a core file, so it has no facts and was looked at once.
	const char *syscall; // If the kind of its wait does not say.
};

// clang-format off
#define SLEEPER(tid, age) { tid, age, END_KIND_COUNT, { 0 }, VERDICT_WAITING }
#define RUNNER(tid) { tid, 0, END_KIND_COUNT, { 0 }, VERDICT_BUSY }

static const struct example {
	const char *name;
	struct thread_spec threads[MOST_THREADS];
} examples[] = {
	{ "a confirmed cycle needs no threshold",
	  { { 10, 2, END_MUTEX, { 11 }, VERDICT_DEADLOCK, 10 },
	    { 11, 2, END_RWLOCK, { 10 }, VERDICT_DEADLOCK, 10 } } },
	{ "a thread can wait for itself", { { 10, 2, END_MUTEX, { 10 }, VERDICT_DEADLOCK, 10 } } },
	{ "those behind a cycle are not on it, and a joiner is no finding",
	  { { 11, 9, END_MUTEX, { 12 }, VERDICT_DEADLOCK, 11 },
	    { 12, 8, END_MUTEX, { 11 }, VERDICT_DEADLOCK, 11 },
	    { 13, 5, END_MUTEX, { 12 }, VERDICT_BLOCKED, 11 },
	    { 10, 60, END_THREAD, { 12 }, VERDICT_WAITING } } },
	{ "one look confirms nothing",
	  { { 10, 2, END_MUTEX, { 11 }, VERDICT_WAITING, .seen_once = true },
	    { 11, 2, END_MUTEX, { 10 }, VERDICT_WAITING } } },
	{ "an owner that was seen before it fell asleep may have let go",
	  { { 10, 20, END_MUTEX, { 11 }, VERDICT_WAITING, .checked_s = 5 },
	    { 11, 2, END_MUTEX, { 10 }, VERDICT_WAITING } } },
	{ "a cycle with a timeout in it may yet break",
	  { { 10, 9, END_MUTEX, { 11 }, VERDICT_WAITING, .flags = END_TIMED },
	    { 11, 9, END_MUTEX, { 10 }, VERDICT_WAITING } } },
	{ "it is a deadlock once it has lasted, even if it keeps waking",
	  { { 10, 60, END_MUTEX, { 11 }, VERDICT_DEADLOCK, 10, .flags = END_TIMED, .woken = true },
	    { 11, 50, END_MUTEX, { 10 }, VERDICT_DEADLOCK, 10 } } },
	{ "the cause is the far end of the chain",
	  { { 10, 60, END_MUTEX, { 11 }, VERDICT_BLOCKED, 12 },
	    { 11, 60, END_MUTEX, { 12 }, VERDICT_BLOCKED, 12 }, RUNNER(12) } },
	{ "an owner that has exited is not the thread that now has its id",
	  { { 10, 60, END_MUTEX, { 11 }, VERDICT_BLOCKED, .flags = END_HOLDER_GONE },
	    { 11, 60, END_MUTEX, { 10 }, VERDICT_BLOCKED, 10 } } },
	{ "a parent that does not read its child's output is in deadlock",
	  { { 10, 3, END_CHILD, { 20 }, VERDICT_DEADLOCK, 10 },
	    { 20, 2, END_PIPE_WRITE, { 10 }, VERDICT_DEADLOCK, 10 } } },
	{ "another child could end the parent's wait",
	  { { 10, 60, END_CHILD, { 20, 30 }, VERDICT_WAITING },
	    { 20, 60, END_PIPE_WRITE, { 10 }, VERDICT_BLOCKED, 10 }, RUNNER(30) } },
	{ "another thread could read the pipe",
	  { { 10, 60, END_CHILD, { 20 }, VERDICT_WAITING }, SLEEPER(11, 60),
	    { 20, 60, END_PIPE_WRITE, { 10 }, VERDICT_BLOCKED, 10 } } },
	{ "one trapped holder of a shared lock is enough",
	  { { 10, 3, END_FLOCK, { 20, 30 }, VERDICT_DEADLOCK, 10 },
	    { 20, 2, END_FLOCK, { 10 }, VERDICT_DEADLOCK, 10 }, RUNNER(30) } },
	{ "crossed file locks are only suspected where the holder has other threads",
	  { { 10, 60, END_FLOCK, { 20 }, VERDICT_DEADLOCK, 10, .suspected = true },
	    { 20, 50, END_FLOCK, { 10 }, VERDICT_DEADLOCK, 10 }, SLEEPER(21, 60) } },
	{ "a file lock within one process may be another thread's",
	  { { 10, 60, END_FLOCK, { 10 }, VERDICT_BLOCKED }, SLEEPER(11, 60) } },
	{ "reading a pipe of one's own is idle",
	  { { 10, 60, END_PIPE_READ, { 10 }, VERDICT_WAITING, .named = true } } },
	{ "a slow consumer excuses everything upstream",
	  { { 10, 60, END_PIPE_WRITE, { 20 }, VERDICT_WAITING },
	    { 20, 60, END_PIPE_WRITE, { 30 }, VERDICT_WAITING, .moved_s = 3 }, RUNNER(30) } },
	{ "a consumer that has stopped does not",
	  { { 10, 90, END_PIPE_WRITE, { 20 }, VERDICT_BLOCKED, 20, .moved_s = 40 }, RUNNER(20) } },
	{ "a request with no reply is as old as the kernel says",
	  { { 10, 2, END_SOCKET_READ, { 0 }, VERDICT_BLOCKED, .flags = END_UNANSWERED,
	      .sent_s = 60 } } },
	{ "an old look says nothing about a thread that has woken since",
	  { { 10, 60, END_SOCKET_READ, { 0 }, VERDICT_WAITING, .flags = END_UNANSWERED,
	      .sent_s = 40, .checked_s = 35, .woken = true } } },
	{ "a reader that was there long before the send is owed nothing",
	  { { 10, 200, END_SOCKET_READ, { 0 }, VERDICT_WAITING, .flags = END_UNANSWERED,
	      .sent_s = 60 } } },
	{ "a still pipeline is hung if its shell was asked about",
	  { { 10, 60, END_CHILD, { 20, 30 }, VERDICT_BLOCKED, 20, .named = true }, SLEEPER(20, 60),
	    { 30, 60, END_PIPE_READ, { 20 }, VERDICT_BLOCKED, 20, .flags = END_SIBLING } } },
	{ "to read from a silent child is only to wait for it",
	  { { 10, 60, END_CHILD, { 20 }, VERDICT_WAITING, .named = true },
	    { 20, 60, END_PIPE_READ, { 30 }, VERDICT_WAITING, .flags = END_DESCENDANT, .named = true },
	    SLEEPER(30, 60) } },
	{ "unless that child is stuck",
	  { { 10, 60, END_PIPE_READ, { 20 }, VERDICT_BLOCKED, 30, .flags = END_DESCENDANT, .named = true },
	    { 20, 60, END_FLOCK, { 30 }, VERDICT_BLOCKED, 30 }, RUNNER(30) } },
	{ "a still pipeline that nobody asked about may be a quiet filter",
	  { { 10, 60, END_CHILD, { 20, 30 }, VERDICT_WAITING }, SLEEPER(20, 60),
	    { 30, 60, END_PIPE_READ, { 20 }, VERDICT_WAITING, .flags = END_SIBLING } } },
	{ "a pipeline whose first process is computing is not hung",
	  { { 10, 60, END_CHILD, { 20, 30 }, VERDICT_WAITING, .named = true }, RUNNER(20),
	    { 30, 60, END_PIPE_READ, { 20 }, VERDICT_WAITING, .flags = END_SIBLING } } },
	{ "an orphan that holds the pipe open is a hang, whatever it does",
	  { { 10, 60, END_CHILD, { 30 }, VERDICT_BLOCKED, 20 }, RUNNER(20),
	    { 30, 60, END_PIPE_READ, { 20 }, VERDICT_BLOCKED, 20, .flags = END_ORPHAN } } },
	{ "nor is one with a process that waits for a client",
	  { { 10, 60, END_CHILD, { 20, 30 }, VERDICT_WAITING, .named = true },
	    { 20, 60, END_KIND_COUNT, { 0 }, VERDICT_WAITING, .syscall = "accept4" },
	    { 30, 60, END_PIPE_READ, { 20 }, VERDICT_WAITING, .flags = END_SIBLING } } },
	{ "in a core file a cycle is a deadlock, and no other wait is a finding",
	  { { 10, 1, END_MUTEX, { 11 }, VERDICT_DEADLOCK, 10, .core = true },
	    { 11, 1, END_MUTEX, { 10 }, VERDICT_DEADLOCK, 10, .core = true },
	    { 12, 1, END_MUTEX, { 10 }, VERDICT_BLOCKED, 10, .core = true },
	    { 13, 1, END_MUTEX, { 14 }, VERDICT_WAITING, .core = true },
	    { 14, 0, END_KIND_COUNT, { 0 }, VERDICT_BUSY, .core = true } } },
	{ "with a timeout in it, that cycle is only suspected",
	  { { 10, 1, END_MUTEX, { 11 }, VERDICT_DEADLOCK, 10, true, END_TIMED, .core = true },
	    { 11, 1, END_MUTEX, { 10 }, VERDICT_DEADLOCK, 10, true, .core = true } } },
	{ "a process that was not asked about is shown only if it holds things up",
	  { { 10, 60, END_FLOCK, { 20 }, VERDICT_BLOCKED, 20 },
	    { 20, 0, END_KIND_COUNT, { 0 }, VERDICT_BUSY, .bystander = true },
	    { 21, 60, END_MUTEX, { 20 }, .bystander = true, .dropped = true } } },
};
// clang-format on

static void add_ends(struct subject *subject, const struct thread_spec *spec)
{
	struct ends *ends = &subject->ends;
	ends->start_us = AGO(spec->age_s);
	ends->checked_us = spec->seen_once || spec->core ? ends->start_us
							 : NOW_US - spec->checked_s * SECOND_US;
	ends->steady_us = spec->woken || spec->core ? 0 : ends->start_us;
	ends->moved_us = AGO(spec->moved_s);
	for (size_t i = 0; i < ARRAY_SIZE(spec->holders) && (!i || spec->holders[i]); i++)
		PUSH(ends, { spec->kind, spec->flags, "thing", spec->holders[i] / 10 * 10,
			     spec->kind <= END_THREAD ? spec->holders[i] : 0,
			     .sent_us = AGO(spec->sent_s) });
}

static const char *syscall_of(const struct thread_spec *spec)
{
	const struct end end = { spec->kind };
	if (!spec->age_s || spec->syscall)
		return spec->syscall;
	return end_is_lock(&end) ? "flock" : end_is_write(&end) ? "connect" : "pause";
}

static struct subject make_subject(struct catalog *catalog, const struct thread_spec *spec)
{
	pid_t pid = spec->tid / 10 * 10;
	const struct process *process = catalog_process(catalog, &(struct process){ pid, pid });
	struct subject subject = {
		.thread =
			catalog_thread(catalog, &(struct thread){ spec->tid, process, spec->tid }),
		.stack = catalog_add_stack(catalog, NULL, 0, true),
		.state = catalog_state(catalog,
				       &(struct state){ syscall_of(spec) ? "sleeping" : "running",
							syscall_of(spec) }),
		.at_us = NOW_US,
		.catalog = catalog,
		.latency.recheck_parts = 8,
		.is_instant = spec->core,
		.is_named = spec->named,
		.is_bystander = spec->bystander,
	};
	subject.wait = catalog_wait(catalog, subject.stack, subject.state);
	if (spec->age_s && !spec->core)
		subject.facts.wait = (struct wait_fact){ AGO(spec->age_s), AGO(spec->age_s),
							 subject.stack, subject.state };
	if (spec->kind != END_KIND_COUNT)
		add_ends(&subject, spec);
	return subject;
}

static void check(const struct findings *findings, const struct thread_spec *spec)
{
	const struct finding *found = NULL;
	FOR_EACH(finding, findings)
		if (finding->subject->thread->tid == spec->tid)
			found = finding;
	assert_int_equal(!found, spec->dropped);
	if (!found)
		return;
	assert_string_equal(verdict_names[found->verdict], verdict_names[spec->verdict]);
	assert_int_equal(found->cause ? found->cause->subject->thread->tid : 0, spec->cause);
	assert_int_equal(!found->observed, spec->suspected);
	if (spec->core)
		assert_int_equal(window_length_us(found->window), 0);
}

static void judge_example(void **state)
{
	const struct thread_spec *specs = ((const struct example *)*state)->threads;
	AUTO(rules_free) struct rules *rules = NULL;
	assert_ok(rules_load(NULL, 0, &rules));
	AUTO(catalog_free) struct catalog *catalog = catalog_new(rules, false);
	struct subjects subjects = { 0 };
	for (size_t i = 0; i < MOST_THREADS && specs[i].tid; i++)
		PUSH(&subjects, make_subject(catalog, &specs[i]));
	struct findings findings;
	verdict_judge(&subjects, &(struct thresholds){ THRESHOLD_US }, &findings);
	for (size_t i = 0; i < subjects.count; i++)
		check(&findings, &specs[i]);
	findings_clear(&findings);
	subjects_clear(&subjects);
}

int main(void)
{
	struct CMUnitTest tests[ARRAY_SIZE(examples)];
	for (size_t i = 0; i < ARRAY_SIZE(examples); i++)
		tests[i] = (struct CMUnitTest){ examples[i].name, judge_example,
						.initial_state = (void *)&examples[i] };
	return cmocka_run_group_tests(tests, NULL, NULL);
}
