#include "cli/verdict/verdict.h"
#include "tests/unit/unit.h"

#define NOW_US (10000 * SECOND_US)
#define AGO(seconds) (NOW_US - (seconds)*SECOND_US)

enum {
	MOST_THREADS = 4,
	PID = 10,
	TIMED = WAKER_THREAD | WAKER_TIMER,
};

// The first is the main thread.
struct thread_spec {
	const char *verdict; // As expected, with "?" if it is suspected.
	const char *stack; // Innermost first.
	int age_s;
	unsigned wakers; // By default, only another thread.
	int woke_s; // Ago, and went straight back.
	int joins; // The index of a thread, if not 0.
	bool is_filtered;
};

// clang-format off
#define WORKER(verdict, age) { verdict, "pthread_cond_wait work", age }
#define JOIN(verdict, age) { verdict, "pthread_join main", age, .joins = 1 }
#define FUTURE(verdict, age) { verdict, "std::future::get ask main", age }
#define SLEEPER(age, ...) { "waiting", "nanosleep tick", age, WAKER_TIMER, __VA_ARGS__ }
#define LISTENER(age) { "waiting", "accept4 serve", age, WAKER_OUTSIDE }
#define LOCK "std::sys::Mutex::lock_contended "

static const struct example {
	const char *name;
	struct thread_spec threads[MOST_THREADS];
} examples[] = {
	{ "a join of a worker that nobody can wake", { JOIN("blocked", 60), WORKER("blocked", 60) } },
	{ "a client can bring it work", { JOIN("waiting", 60), WORKER("waiting", 60), LISTENER(900) } },
	{ "so can a timer", { JOIN("waiting", 60), WORKER("waiting", 60), SLEEPER(61) } },
	{ "and one that ticks", { JOIN("waiting", 60), WORKER("waiting", 60), SLEEPER(900, 1) } },
	{ "a sleep that is much older than the join hardly can",
	  { JOIN("blocked?", 60), WORKER("blocked?", 60), SLEEPER(900) } },
	{ "unless it is the one that is joined", { JOIN("waiting", 60), SLEEPER(900) } },
	{ "a thread that ran lately may run again", { JOIN("waiting", 60), WORKER("waiting", 5) } },
	{ "threads that were not asked about may be at work",
	  { { "waiting", "pthread_cond_wait work", 60, .is_filtered = true } } },
	{ "workers that are all that is left", { WORKER("blocked", 60), WORKER("blocked", 90) } },
	{ "a worker with a timeout", { { "waiting", "pthread_cond_wait work", 60, TIMED } } },
	{ "a futex that another process can see",
	  { { "waiting", "sem_wait work", 60, WAKER_THREAD | WAKER_OUTSIDE } } },
	{ "a signal handler may post the main thread's semaphore",
	  { { "waiting", "sem_wait main", 60 }, WORKER("waiting", 60) } },
	{ "a worker's is for another thread to post",
	  { JOIN("blocked", 60), { "blocked", "sem_wait work", 60 } } },
	{ "unless a signal can ask for work",
	  { JOIN("waiting", 60), { "waiting", "sem_wait work", 60, WAKER_THREAD | WAKER_HANDLER } } },
	{ "the main thread waits in the middle of its work",
	  { { "blocked?", "pthread_cond_wait submit main", 60 }, WORKER("waiting", 60), SLEEPER(900) } },
	{ "or for what a timer brings", { { "waiting", "pthread_cond_wait take main", 60 }, SLEEPER(61) } },
	{ "it rests in main", { { "waiting", "pthread_cond_wait main", 60 }, SLEEPER(900) } },
	{ "even on a latch", { { "waiting", "std::latch::wait main", 60 }, SLEEPER(900) } },
	{ "or in a closure of main", { { "waiting", "pthread_cond_wait lambda main", 60 }, SLEEPER(900) } },
	{ "a closure of another function is in its work",
	  { { "blocked?", "pthread_cond_wait lambda submit main", 60 }, SLEEPER(900) } },
	{ "it takes its jobs just below",
	  { { "waiting", "std::sync::mpsc::Receiver::recv consume main", 60 }, SLEEPER(900) } },
	{ "and a pool's connection further down",
	  { { "blocked?", "std::sync::mpsc::Receiver::recv borrow handle main", 60 }, SLEEPER(900) } },
	{ "a supervisor", { { "waiting", "wait4 main", 60, WAKER_OUTSIDE } } },

	{ "a result that neither a heartbeat nor an idle worker will bring",
	  { FUTURE("blocked", 60), SLEEPER(900, 1), WORKER("waiting", 60) } },
	{ "a pool's thread has it in hand",
	  { FUTURE("waiting", 60),
	    { "waiting", "nanosleep poll_job std::packaged_task::operator()", 900, WAKER_TIMER, 1 } } },
	{ "a thread that went to sleep after it was asked may have", { FUTURE("waiting", 60), SLEEPER(50) } },
	{ "a server's main thread may rest on a future", { FUTURE("waiting", 60), LISTENER(900) } },
	{ "its other threads may not", { LISTENER(900), FUTURE("blocked", 60) } },

	{ "the only thread wants a lock", { { "deadlock", LOCK "count main", 60 } } },
	{ "a method calls another that takes the lock",
	  { { "deadlock?", LOCK "app::Store::len app::Store::add main", 60 }, LISTENER(900) } },
	{ "another thread is in a method too",
	  { { "blocked", LOCK "app::Store::len app::Store::add main", 60 },
	    { "waiting", "nanosleep app::Store::save", 70, WAKER_TIMER } } },
	{ "two functions of one module show nothing",
	  { { "blocked", LOCK "app::len app::add main", 60 }, SLEEPER(70) } },
};
// clang-format on

static const struct stack *make_stack(struct catalog *catalog, const char *text)
{
	const struct module *module =
		catalog_module(catalog, &(struct module){ "/bin/app", .is_elf = true });
	const struct frame *frames[8];
	size_t depth = 0;
	AUTO(free) char *names = xstrdup(text);
	for (char *rest = names, *name; (name = strsep(&rest, " "));)
		frames[depth++] = catalog_frame(
			catalog, &(struct frame){ catalog_function(catalog, module, name, NULL, 0),
						  module });
	return catalog_add_stack(catalog, frames, depth, false);
}

static struct subject make_subject(struct catalog *catalog, const struct thread_spec *spec,
				   pid_t tid)
{
	const struct process *process = catalog_process(catalog, &(struct process){ PID, PID });
	unsigned wakers = spec->wakers ?: WAKER_THREAD;
	AUTO(free) char *call = xstrndup(spec->stack, strcspn(spec->stack, " "));
	struct subject subject = {
		catalog,
		catalog_thread(catalog, &(struct thread){ tid, process, tid }),
		make_stack(catalog, spec->stack),
		catalog_state(catalog, &(struct state){ "sleeping",
							wakers & WAKER_THREAD ? "futex" : call }),
		.at_us = NOW_US,
		.is_filtered = spec->is_filtered,
	};
	subject.wait = catalog_wait(catalog, subject.stack, subject.state);
	subject.facts.wait = (struct wait_fact){ AGO(spec->age_s), AGO(spec->woke_s ?: spec->age_s),
						 subject.stack,    subject.state,
						 spec->woke_s > 0, .wakers = wakers };
	if (spec->joins)
		PUSH(&subject.ends, { END_THREAD, .pid = PID, .tid = PID + spec->joins });
	return subject;
}

static void judge_example(void **state)
{
	const struct thread_spec *specs = ((const struct example *)*state)->threads;
	AUTO(rules_free) struct rules *rules = NULL;
	assert_ok(rules_load(NULL, 0, &rules));
	AUTO(catalog_free) struct catalog *catalog = catalog_new(rules, false);
	struct subjects subjects = { 0 };
	for (int i = 0; i < MOST_THREADS && specs[i].stack; i++)
		PUSH(&subjects, make_subject(catalog, &specs[i], PID + i));
	struct findings findings;
	verdict_judge(&subjects, &(struct thresholds){ DEFAULT_THRESHOLD_US }, &findings);
	assert_int_equal(findings.count, subjects.count);
	FOR_EACH(finding, &findings) {
		bool is_suspected = finding_is_stuck(finding) && !finding->observed;
		assert_new_string(
			xasprintf("%s%s", verdict_names[finding->verdict], is_suspected ? "?" : ""),
			specs[finding->subject->thread->tid - PID].verdict);
	}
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
