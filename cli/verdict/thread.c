#include "cli/verdict/explain.h"
#include "cli/verdict/homes.h"
#include "cli/verdict/verdict.h"
#include "common/text.h"

struct trial {
	const struct subject *subject;
	int64_t since_us; // What counts has to have begun by then.
	struct finding finding;
};

static bool lasts(const struct trial *trial, int64_t start_us)
{
	return start_us && start_us <= trial->since_us;
}

static const struct call_fact *deepest_call(const struct trial *trial, bool observed)
{
	FOR_EACH(call, &trial->subject->facts.calls)
		if (lasts(trial, call->start_us) && (!observed || lasts(trial, call->observed_us)))
			return call;
	return NULL;
}

static const struct frame *frame_of(const struct call_fact *call)
{
	return call->stack->frames[stack_index_at_depth(call->stack, call->depth)];
}

static bool is_interpreted(const struct frame *frame)
{
	return frame->module && !frame->module->is_elf && frame->function->kind == FUNCTION_NAMED;
}

// Native calls that cannot be watched, such as those of a recursion, yield to one that was.
static const struct call_fact *blamed_call(const struct trial *trial)
{
	const struct call_fact *seen = deepest_call(trial, false),
			       *watched = deepest_call(trial, true);
	return watched && !seen->observed_us && !is_interpreted(frame_of(seen)) ? watched : seen;
}

// The author of an interpreted program wants their own function, not the interpreter's.
static size_t blamed_index(const struct call_fact *call)
{
	size_t native = stack_index_at_depth(call->stack, call->depth);
	for (size_t index = native; index < call->stack->depth; index++) {
		const struct frame *frame = call->stack->frames[index];
		if (is_interpreted(frame) && !frame->function->marks.runtime)
			return index;
		if (!frame->function->marks.runtime)
			break;
	}
	return native;
}

enum mark {
	MARK_NONE,
	MARK_REQUEST,
	MARK_BACKGROUND
};

// What the rules say about the frame at `index`. The innermost mark around it decides.
static enum mark mark_around(const struct stack *stack, size_t index)
{
	for (; index < stack->depth; index++) {
		const struct marks *marks = &stack->frames[index]->function->marks;
		if (marks->request || marks->background)
			return marks->request ? MARK_REQUEST : MARK_BACKGROUND;
	}
	return MARK_NONE;
}

static void conclude(struct trial *trial, enum verdict verdict, int64_t start_us,
		     const struct stack *stack, size_t blamed, bool observed)
{
	trial->finding.verdict = verdict;
	trial->finding.observed = observed;
	trial->finding.window.since_us = start_us;
	trial->finding.stack = stack;
	trial->finding.blamed = blamed;
}

// No request ends in one of these. They are where a program settles once it has started up.
static bool is_resting_place(const struct state *state)
{
	static const char *const calls[] = { "pause", "rt_sigsuspend", "rt_sigtimedwait", "accept",
					     "accept4" };
	for (size_t i = 0; i < ARRAY_SIZE(calls); i++)
		if (text_equal(state->syscall, calls[i]))
			return true;
	return false;
}

static bool judge_wait(struct trial *trial)
{
	const struct wait_fact *wait = &trial->subject->facts.wait;
	const struct home_fact *home = NULL;
	if (!lasts(trial, wait->start_us))
		return false;
	struct wait meaning = catalog_wait(trial->subject->catalog, wait->stack, wait->state);
	size_t own = stack_own_index(wait->stack);
	if (meaning.activity == ACTIVITY_IDLE && !meaning.is_certain &&
	    !is_resting_place(wait->state) && mark_around(wait->stack, 0) != MARK_BACKGROUND)
		home = homes_left_for(trial->subject, wait->stack, own, trial->since_us);
	enum verdict verdict = meaning.activity == ACTIVITY_STOPPED        ? VERDICT_STOPPED
			       : meaning.activity != ACTIVITY_IDLE || home ? VERDICT_BLOCKED
									   : VERDICT_WAITING;
	// A wait that has been woken is covered by a watch on the call around it.
	const struct call_fact *call = deepest_call(trial, true);
	bool watched = call && call->depth + (wait->wakes > 0) > stack_depth_of(wait->stack, own);
	conclude(trial, verdict, wait->start_us, wait->stack, own,
		 lasts(trial, wait->observed_us) || watched);
	explain_wait(&trial->finding, wait, home);
	return true;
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

static void conclude_locked_out(struct trial *trial, const struct call_fact *call, bool observed)
{
	const struct subject *subject = trial->subject;
	struct wait_fact wait = { call->start_us, 0, subject->stack, subject->state, .wakes = 1 };
	conclude(trial, VERDICT_BLOCKED, call->start_us, subject->stack,
		 stack_own_index(subject->stack), observed);
	explain_wait(&trial->finding, &wait, NULL);
}

// A thread that is woken and keeps losing the race for a lock is in many waits, and one call.
static bool judge_starving(struct trial *trial, const struct call_fact *call)
{
	if (!lasts(trial, call->observed_us) || !takes_lock(trial->subject, call->depth))
		return false;
	conclude_locked_out(trial, call, true);
	return true;
}

// A request is a little older than the wait that it ran into, and reaches the threshold first.
static bool judge_held_request(struct trial *trial, const struct call_fact *request)
{
	int64_t early_us = request->start_us + (trial->subject->at_us - request->start_us) / 4;
	const struct wait_fact *wait = &trial->subject->facts.wait;
	if (wait->start_us && wait->start_us <= early_us &&
	    takes_lock(trial->subject, stack_depth_of(wait->stack, 0))) {
		conclude_locked_out(trial, request, lasts(trial, wait->observed_us));
		return true;
	}
	FOR_EACH(call, &trial->subject->facts.calls)
		if (call->start_us <= early_us && takes_lock(trial->subject, call->depth)) {
			conclude_locked_out(trial, request, lasts(trial, call->observed_us));
			return true;
		}
	return false;
}

static bool judge_call(struct trial *trial, const struct call_fact *call)
{
	const struct subject *subject = trial->subject;
	const struct awake_fact *awake = &subject->facts.awake;
	const struct quiet_fact *quiet = &subject->facts.quiet;
	const struct repeat_fact *repeat = &subject->facts.repeat;
	size_t index = stack_index_at_depth(call->stack, call->depth);
	const struct home_fact *home = homes_left_for(subject, call->stack, index, trial->since_us);
	enum mark mark = mark_around(call->stack, index);
	bool computing = lasts(trial, awake->start_us) && lasts(trial, quiet->start_us);
	bool request = home || mark == MARK_REQUEST;
	bool spinning = computing && repeat->start_us &&
			repeat->start_us <= trial->since_us + subject->latency.repeat_us;
	bool resting = subject->wait.activity == ACTIVITY_IDLE && subject->wait.is_certain;
	bool long_call = mark != MARK_BACKGROUND && !resting &&
			 (request || (computing && !homes_any(subject)));
	if (!spinning && !long_call)
		return false;
	if (judge_held_request(trial, call))
		return true;
	bool observed = lasts(trial, call->observed_us) &&
			((request && !spinning) || lasts(trial, awake->observed_us)) &&
			(!spinning || repeat->complete);
	conclude(trial, spinning ? VERDICT_SPINNING : VERDICT_LONG_CALL, call->start_us,
		 call->stack, blamed_index(call), observed);
	// A main loop is as old as its thread, and has been stuck only since it stopped working.
	if (!request)
		trial->finding.window.since_us =
			MAX(call->start_us, MAX(awake->start_us, quiet->start_us));
	explain_call(&trial->finding, call, home);
	explain_computing(&trial->finding);
	return true;
}

static void judge_healthy(struct trial *trial)
{
	const struct subject *subject = trial->subject;
	bool running = subject->wait.activity == ACTIVITY_RUNNING;
	int64_t start_us = running ? subject->facts.awake.start_us : subject->facts.wait.start_us;
	conclude(trial, running ? VERDICT_BUSY : VERDICT_WAITING,
		 start_us ? start_us : subject->at_us, subject->stack,
		 stack_own_index(subject->stack), true);
	explain_health(&trial->finding);
}

// Generated code that has no name says less about a wait than the runtime's function that it
// called.
static void look_past_nameless_code(struct finding *finding)
{
	const struct frame *frame = finding_frame(finding);
	if (finding->subject->wait.activity != ACTIVITY_RUNNING && finding->blamed &&
	    frame->function->kind == FUNCTION_UNNAMED && !frame->module->is_elf)
		finding->blamed--;
}

struct finding verdict_judge_thread(const struct subject *subject, int64_t threshold_us)
{
	struct trial trial = { subject,
			       subject->at_us - threshold_us,
			       { .subject = subject, .window.until_us = subject->at_us } };
	const struct call_fact *call = blamed_call(&trial);
	if (!judge_wait(&trial) &&
	    !(call && (judge_starving(&trial, call) || judge_call(&trial, call))))
		judge_healthy(&trial);
	look_past_nameless_code(&trial.finding);
	if (finding_is_stuck(&trial.finding))
		explain_suspicion(&trial.finding);
	return trial.finding;
}
