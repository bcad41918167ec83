// A thread that gets nowhere is either in one long wait or in one long call.
//
// A wait is trouble if the rules say that it should be short. One that looks idle is trouble too if
// the thread left its home to get there (see homes.h), or if the other end owes it something.
//
// A call is trouble if it is a request, which a rule or a home tells. Any other may be a main loop,
// so it counts only while the thread neither sleeps nor moves data.
#include "cli/verdict/symptoms.h"
#include "cli/query/slack.h"
#include "cli/verdict/blame.h"
#include "cli/verdict/homes.h"
#include "cli/verdict/retries.h"
#include "common/task_wait.h"

// Less than this is a pool that has grown, and not a pile.
enum {
	LEAST_RISES = 4,
	LEAST_GROWTH = 10,
};

static bool began_by(int64_t start_us, int64_t cutoff_us)
{
	return start_us && start_us <= cutoff_us;
}

static const struct call_fact *deepest_call(const struct facts *facts, int64_t cutoff_us,
					    bool observed)
{
	FOR_EACH(call, &facts->calls)
		if (began_by(call->start_us, cutoff_us) &&
		    (!observed || began_by(call->observed_us, cutoff_us)))
			return call;
	return NULL;
}

// What the rules say about the frame at `index`. The innermost request or background mark decides.
static struct marks marks_around(const struct stack *stack, size_t index)
{
	for (; index < stack->depth; index++) {
		const struct marks *marks = &stack->frames[index]->function->marks;
		if (marks->request || marks->background)
			return (struct marks){ .request = marks->request,
					       .background = !marks->request };
	}
	return (struct marks){ 0 };
}

static void weigh_wait(struct symptoms *out, const struct subject *subject, int64_t cutoff_us)
{
	const struct wait_fact *wait = &subject->facts.wait;
	struct wait meaning = catalog_wait(subject->catalog, wait->stack, wait->state);
	if (wait_may_last(meaning))
		meaning.activity = ACTIVITY_IDLE;
	size_t own = stack_own_index(wait->stack), lasting = own;
	// Requests that follow one another and sleep in the same place look like one wait that
	// keeps being woken. Only the calls tell them from one request.
	if (wait->wakes && subject->facts.calls.count) {
		const struct call_fact *call = deepest_call(&subject->facts, cutoff_us, false);
		lasting = MAX(own, stack_index_at_depth(wait->stack, call ? call->depth : 0));
	}
	if (meaning.activity == ACTIVITY_IDLE && !meaning.is_certain &&
	    !(meaning.traits & TRAIT_RESTING) && !marks_around(wait->stack, 0).background)
		out->home = homes_left_for(subject, wait->stack, lasting, cutoff_us);
	if (meaning.activity == ACTIVITY_OTHER && meaning.in_request && !meaning.is_certain &&
	    lasting > own && !marks_around(wait->stack, lasting).request)
		meaning.activity = ACTIVITY_IDLE;

	// A wait that has been woken is covered by a watch on the call around it.
	const struct call_fact *call = deepest_call(&subject->facts, cutoff_us, true);
	bool watched = call && call->depth + (wait->wakes > 0) > stack_depth_of(wait->stack, own);
	struct symptom waiting = { true, watched || began_by(wait->observed_us, cutoff_us),
				   wait->start_us };
	out->of[ALWAYS] = out->of[LONG_WAIT] = waiting;
	if (meaning.activity == ACTIVITY_STOPPED)
		out->of[LONG_STOP] = waiting;
	else if (meaning.activity != ACTIVITY_IDLE || out->home)
		out->of[OVERDUE_WAIT] = waiting;
}

// Whether the call at `depth` is the one that takes a lock, or inside it. A rule names it, or else
// it is the call into the library.
static bool takes_lock(const struct subject *subject, size_t depth)
{
	const struct stack *stack = subject->stack;
	if (subject->wait.activity != ACTIVITY_LOCK)
		return false;
	return subject->wait.is_certain ? depth >= stack_depth_of(stack, subject->wait.frame)
					: depth > stack_depth_of(stack, stack_own_index(stack));
}

// A thread that is woken and keeps losing the race for a lock is in many waits, and one call. And a
// request is a little older than the wait that it ran into, so it reaches the threshold first: it
// counts as that wait if it has spent three quarters of its time there.
static struct symptom find_lock_out(const struct subject *subject, const struct call_fact *call,
				    bool is_request, int64_t cutoff_us)
{
	struct symptom locked = { true, began_by(call->observed_us, cutoff_us), call->start_us };
	if (locked.observed && takes_lock(subject, call->depth))
		return locked;
	int64_t early_us = call->start_us + (subject->at_us - call->start_us) / 4;
	const struct wait_fact *wait = &subject->facts.wait;
	locked.observed = false;
	locked.holds = began_by(wait->start_us, early_us) &&
		       takes_lock(subject, stack_depth_of(wait->stack, 0));
	FOR_EACH(inner, &subject->facts.calls)
		locked.holds |= inner->start_us <= early_us && takes_lock(subject, inner->depth);
	locked.holds &= is_request;
	return locked;
}

// An interpreter keeps globals and attributes where the states that pmpd compares do not reach.
static bool has_changing_variable(const struct subject *subject)
{
	FOR_EACH(variable, &subject->variables)
		if (variable->changes)
			return true;
	return false;
}

static void weigh_call(struct symptoms *out, const struct subject *subject, int64_t cutoff_us)
{
	const struct facts *facts = &subject->facts;
	const struct call_fact *call = deepest_call(facts, cutoff_us, false);
	if (!call)
		return;
	// Native calls that cannot be watched, such as those of a recursion, yield to one that was.
	const struct call_fact *watched = deepest_call(facts, cutoff_us, true);
	size_t index = stack_index_at_depth(call->stack, call->depth);
	out->call = call;
	if (watched && !call->observed_us) {
		// So do those that a JIT has inlined in one, but they keep the blame.
		size_t outer = stack_index_at_depth(watched->stack, watched->depth);
		bool is_native = !frame_is_interpreted(call->stack->frames[index]);
		if (is_native || frame_is_interpreted(watched->stack->frames[outer])) {
			call = watched;
			index = outer;
		}
		out->call = is_native ? watched : out->call;
	}
	out->home = homes_left_for(subject, call->stack, index, cutoff_us);

	struct marks marks = marks_around(call->stack, index);
	bool is_request = out->home || marks.request;
	// A call that waits for work is a main loop, also while it does some.
	bool may_last = marks.background || homes_visited(subject, cutoff_us) ||
			(subject->wait.activity == ACTIVITY_IDLE && subject->wait.is_certain);
	bool observed = began_by(call->observed_us, cutoff_us);
	out->of[LONG_REQUEST] =
		(struct symptom){ is_request && !may_last, observed, call->start_us };
	out->of[LOCKED_OUT] = find_lock_out(subject, call, is_request && !may_last, cutoff_us);
	if (out->of[LOCKED_OUT].holds)
		out->of[ALWAYS] = out->of[LOCKED_OUT];

	bool is_quiet = began_by(facts->quiet.start_us, cutoff_us);
	int64_t quiet_us = is_quiet ? facts->quiet.start_us : facts->quiet.no_io_us;
	if (!began_by(facts->awake.start_us, cutoff_us) || !began_by(quiet_us, cutoff_us))
		return;
	// A sign of one long call that came soon after is about to give a better answer.
	if (!is_quiet && began_by(facts->quiet.start_us, quiet_us + subject->latency.repeat_us * 2))
		return;
	out->of[CALLS_UNSEEN].holds = !is_quiet;
	observed &= is_quiet && began_by(facts->awake.observed_us, cutoff_us);
	// A main loop is as old as its thread, and has been stuck only since it stopped working.
	int64_t since_us = is_request ? call->start_us
				      : MAX(call->start_us, MAX(facts->awake.start_us, quiet_us));
	out->of[LONG_COMPUTATION] =
		(struct symptom){ !may_last && !out->of[HAS_HOME].holds, observed, since_us };
	out->of[REPEATING] =
		(struct symptom){ is_quiet && !has_changing_variable(subject) &&
					  began_by(facts->repeat.start_us,
						   cutoff_us + subject->latency.repeat_us),
				  observed && facts->repeat.complete, since_us };
}

// What the loop's system calls achieve can make a finding of it, or clear it.
static void weigh_rounds(struct symptoms *out, const struct subject *subject, int64_t cutoff_us)
{
	const struct facts *facts = &subject->facts;
	if (facts->stream.last_us > cutoff_us) {
		out->of[LONG_REQUEST].holds = false;
		if (facts->wait.observed_us > cutoff_us)
			out->of[OVERDUE_WAIT].holds = false;
	}
	if (!retries_go_on(subject, cutoff_us))
		return;
	struct symptom failing = { true, began_by(facts->retry.observed_us, cutoff_us),
				   facts->retry.start_us };
	out->of[FAILING] = failing;
	if (began_by(facts->awake.start_us, cutoff_us)) {
		if (out->call && retries_are_futile(subject, NULL, 0, cutoff_us))
			out->of[BUSY_RETRY] = failing;
		return;
	}
	// Nothing else that a proxy gets done makes up for the clients that it has to turn away.
	if (text_equal(facts->retry.failure.call, "connect") &&
	    (out->pause = retries_pause(subject, TRAIT_PROXY, cutoff_us))) {
		out->pausing = stack_own_index(out->pause);
		out->of[SLEEPING_RETRY] = failing;
		return;
	}
	out->pause = retries_pause(subject, TRAIT_PACING, cutoff_us);
	if (!out->pause)
		return;
	out->pausing = blame_pause(out->pause, deepest_call(facts, cutoff_us, false));
	if (out->of[LONG_REQUEST].holds || out->of[OVERDUE_WAIT].holds ||
	    retries_are_futile(subject, out->pause, out->pausing, cutoff_us))
		out->of[SLEEPING_RETRY] = failing;
}

// Since when this end has owed the thread something, or 0. A thread that was waiting long before
// the request went out did not send it: it is a reader that takes whatever comes.
static int64_t owed_since_us(const struct subject *subject, const struct end *end)
{
	const struct ends *ends = &subject->ends;
	int64_t start_us = subject->facts.wait.start_us;
	int64_t waiting_us = start_us ? MIN(start_us, ends->start_us) : ends->start_us;
	if (end->flags & END_UNANSWERED && end->sent_us)
		return ends->steady_us && waiting_us < end->sent_us - SAME_MOMENT_US ? 0
										     : end->sent_us;
	if (end->flags & END_UNANSWERED || end->kind == END_CONNECT ||
	    (end_is_write(end) && end->flags & END_LOOSE))
		return MAX(ends->moved_us, ends->steady_us ? waiting_us : ends->start_us);
	return 0;
}

static void weigh_ends(struct symptoms *out, const struct subject *subject, int64_t threshold_us)
{
	const struct ends *ends = &subject->ends;
	int64_t cutoff_us = subject->at_us - threshold_us;
	// A burst may be too short to see a trickle that shows from one burst to the next.
	if (ends->moved_us && (subject->is_burst || ends->moved_us >= ends->checked_us ||
			       ends->moved_us > cutoff_us)) {
		out->of[DRAINING] = (struct symptom){ true, true, out->of[ALWAYS].since_us };
		return;
	}
	if (!ends->count || subject->wait.is_certain)
		return;
	// Of a thread that keeps waking, nothing is known since the last look, which lags.
	int64_t known_us = ends->steady_us ? subject->at_us : ends->checked_us;
	int64_t lag_us = threshold_us / MAX(subject->latency.recheck_parts, 1);
	FOR_EACH(end, ends) {
		int64_t since_us = owed_since_us(subject, end);
		if (began_by(since_us, MIN(cutoff_us, known_us + lag_us - threshold_us))) {
			out->of[UNANSWERED] =
				(struct symptom){ true, end->sent_us || ends->start_us <= cutoff_us,
						  since_us };
			return;
		}
	}
}

// More connections, more timers and more workers are no trouble.
static bool is_piling_up(const struct subject *subject, int64_t known_us, int64_t threshold_us)
{
	const struct growth *growth = &subject->task.growth;
	const char *kind = subject->state->object;
	if (subject->wait.activity == ACTIVITY_IDLE &&
	    (subject->wait.is_certain || text_equal(kind, task_wait_names[TASK_IDLE]) ||
	     text_equal(kind, task_wait_names[TASK_SLEEPING]) ||
	     text_equal(kind, task_wait_names[TASK_READ])))
		return false;
	return began_by(growth->start_us, known_us - threshold_us) &&
	       growth->last_us >= known_us - threshold_us / 2 && growth->rises >= LEAST_RISES &&
	       subject->task.count - growth->first_count >= LEAST_GROWTH;
}

// Whether the call at `index` is a loop that is in some request of its own.
static bool hands_out_requests(const struct stack *stack, size_t index)
{
	while (index--)
		if (stack->frames[index]->function->marks.request)
			return true;
	return false;
}

// Nothing is known of a task since its last reading, which may be some seconds old.
static void weigh_task(struct symptoms *out, const struct subject *subject, int64_t threshold_us)
{
	const struct task_group *task = &subject->task;
	int64_t known_us = MIN(task->checked_us, subject->at_us),
		cutoff_us = known_us - threshold_us;
	struct symptom lasting = { began_by(task->start_us, cutoff_us),
				   began_by(task->observed_us, cutoff_us), task->start_us };
	// A start before the first reading is from the runtime's records, or the kernel's.
	lasting.observed |= lasting.holds && task->start_us < task->observed_us;
	out->of[ALWAYS] = (struct symptom){ true, lasting.observed, task->start_us };
	if (subject->facts.calls.count) {
		out->call = subject->facts.calls.items;
		size_t index = stack_index_at_depth(task->stack, out->call->depth);
		struct marks marks = marks_around(task->stack, index);
		out->of[LONG_REQUEST] = out->of[LONG_COMPUTATION] = out->of[REPEATING] = lasting;
		out->of[LONG_REQUEST].holds &= marks.request;
		// The I/O of a task that moves between threads may go unseen.
		bool serves = hands_out_requests(task->stack, index);
		out->of[LONG_COMPUTATION].holds &=
			!marks.background && !serves && began_by(task->quiet_us, cutoff_us);
		out->of[REPEATING].holds &=
			!serves && task->matches >= 2 && 3 * task->matches >= task->tests;
	}
	if (out->of[RUNNING].holds)
		return;
	out->of[LONG_WAIT] = lasting;
	if (!out->of[IDLE].holds)
		out->of[OVERDUE_WAIT] = lasting;
	// One that was waiting long before the request went out takes whatever comes.
	if (!subject->wait.is_certain && task->start_us >= task->asked_us - SAME_MOMENT_US &&
	    began_by(task->asked_us, cutoff_us))
		out->of[UNANSWERED] = (struct symptom){ true, true, task->asked_us };
	if (is_piling_up(subject, known_us, threshold_us))
		out->of[GROWING] = (struct symptom){ true, true, task->growth.start_us };
}

// Nobody takes dumps for long, so what has not moved in all of them counts as long. A thread that
// runs has moved if the innermost function of its own is a new one.
static void weigh_dumps(struct symptoms *out, const struct subject *subject, int64_t threshold_us)
{
	if (subject->dumped.span_us)
		threshold_us = MIN(threshold_us, subject->dumped.span_us);
	int64_t cutoff_us = subject->at_us - threshold_us;
	const struct call_fact *call = deepest_call(&subject->facts, cutoff_us, false);
	size_t index = call ? stack_index_at_depth(call->stack, call->depth) : 0;
	out->of[DECLARED] = (struct symptom){ subject->dumped.is_deadlocked, true, subject->at_us };
	out->of[IDLE].holds = subject->wait.activity == ACTIVITY_IDLE;
	if (subject->task.noun) {
		weigh_task(out, subject, threshold_us);
	} else if (began_by(subject->facts.wait.start_us, cutoff_us)) {
		weigh_wait(out, subject, cutoff_us);
	} else if (call && index <= stack_own_index(call->stack) &&
		   !marks_around(call->stack, index).background) {
		out->call = call;
		out->of[LONG_COMPUTATION] = (struct symptom){ true, false, call->start_us };
	}
}

struct symptoms symptoms_find(const struct subject *subject, int64_t threshold_us)
{
	threshold_us = subject->policy.threshold_us ?: threshold_us;
	const struct facts *facts = &subject->facts;
	bool running = subject->wait.activity == ACTIVITY_RUNNING;
	int64_t start_us = running ? facts->awake.start_us : facts->wait.start_us;
	struct symptoms out = { .threshold_us = threshold_us };
	if (subject->is_instant) {
		out.of[ALWAYS] = (struct symptom){ true, false, subject->at_us };
		out.of[INSTANT] = (struct symptom){ true, true, subject->at_us };
		out.of[RUNNING].holds = running;
		if (subject->dumped.count)
			weigh_dumps(&out, subject, threshold_us);
		return out;
	}
	out.of[ALWAYS] = (struct symptom){ true, true, start_us ? start_us : subject->at_us };
	out.of[RUNNING] = out.of[IDLE] = out.of[ALWAYS];
	out.of[RUNNING].holds = running;
	out.of[IDLE].holds = wait_may_last(subject->wait);
	if (subject->task.noun) {
		weigh_task(&out, subject, threshold_us);
		return out;
	}
	out.of[QUIET].holds = began_by(facts->quiet.start_us, subject->at_us - NOTICE_US);
	out.of[HAS_HOME].holds = homes_any(subject);
	int64_t cutoff_us = subject->at_us - threshold_us;
	if (began_by(facts->wait.start_us, cutoff_us) &&
	    (!subject_is_just_met(subject) || facts->wait.met_us <= cutoff_us))
		weigh_wait(&out, subject, cutoff_us);
	else
		weigh_call(&out, subject, cutoff_us);
	weigh_rounds(&out, subject, cutoff_us);
	out.of[NO_STACK] = out.of[RUNNING];
	out.of[NO_STACK].holds &= subject->stack->frames[0]->function->kind == FUNCTION_LOST &&
				  began_by(facts->awake.start_us, cutoff_us) &&
				  began_by(facts->quiet.start_us, cutoff_us);
	weigh_ends(&out, subject, threshold_us);
	return out;
}
