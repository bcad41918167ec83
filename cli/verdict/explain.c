#include "cli/verdict/explain.h"
#include "cli/verdict/homes.h"
#include "common/text.h"
#include "common/times.h"

enum {
	DEEP_RECURSION = 16,
	MOST_CALLEES = 4,
};

static const char *certainty(const struct finding *finding)
{
	return finding->observed ? "observed" : "suspected";
}

static void explain_home(struct finding *finding, const struct home_fact *home)
{
	if (home)
		finding_add_evidence(
			finding,
			"it was called from the loop in %s(), which last waited for work at %s",
			homes_loop_frame(home)->function->name,
			time_format_local(home->last_us).text);
}

static void explain_recursion(struct finding *finding, const struct call_fact *call)
{
	const struct stack *stack = finding->stack;
	const struct function *function = finding_frame(finding)->function;
	int64_t times = 0, shown = (int64_t)stack_depth_of(stack, 0);
	for (size_t i = 0; i < stack->depth; i++)
		times += stack->frames[i]->function == function;
	if (times < DEEP_RECURSION)
		return;
	int64_t depth = times + MAX(call->frames - shown, 0),
		growth = call->frames - call->first_frames;
	if (growth > DEEP_RECURSION && growth > depth / 8)
		finding_add_evidence(finding,
				     "runaway recursion: %s() is %lld calls deep, and the stack "
				     "has grown by %lld frames",
				     function->name, (long long)depth, (long long)growth);
	else
		finding_add_evidence(finding, "recursion: %s() is %lld calls deep", function->name,
				     (long long)depth);
}

void explain_call(struct finding *finding, const struct call_fact *call,
		  const struct home_fact *home)
{
	finding_add_evidence(finding,
			     finding->observed
				     ? "%s() has not returned to its caller since %s (%s)"
				     : "%s() has been on the stack in every sample since %s (%s)",
			     finding_frame(finding)->function->name,
			     time_format_local(call->start_us).text, certainty(finding));
	explain_recursion(finding, call);
	explain_home(finding, home);
}

void explain_computing(struct finding *finding)
{
	const struct subject *subject = finding->subject;
	const struct awake_fact *awake = &subject->facts.awake;
	const struct quiet_fact *quiet = &subject->facts.quiet;
	const struct repeat_fact *repeat = &subject->facts.repeat;
	if (!awake->start_us || subject->at_us - awake->start_us < SECOND_US / 2) {
		finding_add_evidence(finding, "it runs and sleeps by turns inside that call");
		return;
	}
	double cpu = MIN(100.0 * (double)awake->cpu_us / (double)(subject->at_us - awake->start_us),
			 100);
	if (!quiet->start_us ||
	    quiet->start_us > MAX(finding->window.since_us, awake->start_us) + 2 * SECOND_US)
		finding_add_evidence(finding, "%.0f%% CPU, with I/O from inside that call", cpu);
	else if (repeat->tests)
		finding_add_evidence(
			finding,
			"%.0f%% CPU, no I/O; registers and stack repeat in %.0f%% of samples", cpu,
			100.0 * (double)repeat->matches / (double)repeat->tests);
	else
		finding_add_evidence(finding,
				     "%.0f%% CPU, no I/O; registers or stack keep changing, so it "
				     "may only be slow",
				     cpu);
}

static const char *stop_reason(const struct state *state)
{
	if (text_equal(state->kind, "traced"))
		return "held by a debugger";
	return text_equal(state->kind, "frozen") ? "frozen with its cgroup" : "stopped by a signal";
}

void explain_wait(struct finding *finding, const struct wait_fact *wait,
		  const struct home_fact *home)
{
	struct wait meaning = catalog_wait(finding->subject->catalog, wait->stack, wait->state);
	struct time_text since = time_format_local(finding->window.since_us);
	const char *syscall = wait->state->syscall ? wait->state->syscall : "the kernel";
	if (meaning.activity == ACTIVITY_STOPPED)
		finding_add_evidence(finding, "%s since %s (%s)", stop_reason(wait->state),
				     since.text, certainty(finding));
	else if (meaning.name)
		finding_add_evidence(finding, "waiting in %s (%s) since %s (%s)", syscall,
				     meaning.name, since.text, certainty(finding));
	else
		finding_add_evidence(finding, "waiting in %s since %s (%s)", syscall, since.text,
				     certainty(finding));
	if (wait->wakes)
		finding_add_evidence(finding,
				     "it has been woken, and gone straight back to the same wait");
	explain_home(finding, home);
}

void explain_health(struct finding *finding)
{
	const struct subject *subject = finding->subject;
	const struct quiet_fact *quiet = &subject->facts.quiet;
	const char *syscall = subject->state->syscall ? subject->state->syscall : "the kernel";
	if (finding->verdict == VERDICT_WAITING)
		finding_add_evidence(finding,
				     subject->wait.activity == ACTIVITY_IDLE
					     ? "waits for work in %s"
					     : "waits in %s, but not for long so far",
				     syscall);
	else if (homes_any(subject))
		finding_add_evidence(finding,
				     "runs in its main loop, and no call from there has lasted");
	else if (quiet->start_us && subject->at_us - quiet->start_us > 2 * SECOND_US)
		finding_add_evidence(finding, "computes without I/O, but not for long so far");
	else
		finding_add_evidence(finding, "runs, and moves data or sleeps in between");
}

void explain_suspicion(struct finding *finding)
{
	const struct subject *subject = finding->subject;
	if (finding->observed)
		return;
	if (!subject->has_watches)
		finding_add_evidence(
			finding,
			"perf events were refused, so only samples show this; as root, or with "
			"kernel.perf_event_paranoid at 2 or less, a call watch could observe it");
	else if (subject->is_burst)
		finding_add_evidence(finding, "nothing is known of the time between bursts; `pmpd "
					      "watch` could observe it");
	else
		finding_add_evidence(finding, "for part of that time only samples show this; an "
					      "unbroken call watch would observe it");
}

void explain_title(struct finding *finding)
{
	const char *title = finding->subject->title;
	if (!title)
		return;
	// By convention it then begins with "name: ".
	size_t word = strcspn(title, " ");
	if ((word && title[word - 1] == ':') ||
	    !text_equal(title, finding->subject->thread->process->command))
		finding_add_evidence(finding, "its title is \"%s\"", title);
}

void explain_hint(struct finding *finding)
{
	const struct subject *subject = finding->subject;
	const char *hint = subject->policy.hint ? subject->policy.hint : subject->wait.hint;
	if (!hint || !finding_is_stuck(finding))
		return;
	const char *pid = strstr(hint, "PID");
	if (pid)
		finding_add_evidence(finding, "hint: %.*s%d%s", (int)(pid - hint), hint,
				     subject->thread->process->pid, pid + strlen("PID"));
	else
		finding_add_evidence(finding, "hint: %s", hint);
}

struct loop {
	int first_line, last_line;
	VEC(const struct function *) callees;
};

// The profile has a catalog of its own, so frames are compared by what they say.
static bool has_same_callers(const struct finding *finding, const struct stack *stack,
			     size_t *index)
{
	size_t outer = finding->stack->depth - finding->blamed;
	if (stack->depth < outer)
		return false;
	*index = stack->depth - outer;
	for (size_t i = 1; i < outer; i++)
		if (stack->frames[*index + i]->address !=
		    finding->stack->frames[finding->blamed + i]->address)
			return false;
	return text_equal(stack->frames[*index]->function->name,
			  finding_frame(finding)->function->name);
}

static void add_to_loop(struct loop *loop, const char *file, const struct stack *stack,
			size_t index)
{
	const struct frame *frame = stack->frames[index];
	if (frame->line && text_equal(frame->file, file)) {
		loop->first_line =
			loop->first_line ? MIN(loop->first_line, frame->line) : frame->line;
		loop->last_line = MAX(loop->last_line, frame->line);
	}
	const struct function *callee = index ? stack->frames[index - 1]->function : NULL;
	FOR_EACH(known, &loop->callees)
		if (*known == callee)
			return;
	if (callee && callee->kind != FUNCTION_CUT)
		PUSH(&loop->callees, callee);
}

static char *list_callees(const struct loop *loop)
{
	char *list = xstrdup("");
	for (size_t i = 0; i < loop->callees.count && i <= MOST_CALLEES; i++) {
		AUTO(free) char *before = list;
		list = xasprintf("%s%s%s", before, i ? ", " : "calls ",
				 i < MOST_CALLEES ? loop->callees.items[i]->name : "and more");
	}
	return list;
}

static char *describe_lines(const struct loop *loop, const char *file)
{
	if (!loop->first_line || !file)
		return xstrdup("");
	const char *name = strrchr(file, '/') ? strrchr(file, '/') + 1 : file;
	if (loop->first_line == loop->last_line)
		return xasprintf("covers %s:%d", name, loop->first_line);
	return xasprintf("covers %s:%d-%d", name, loop->first_line, loop->last_line);
}

void explain_loop(struct finding *finding, const struct profile *profile)
{
	const char *file = finding_frame(finding)->file;
	struct loop loop = { 0 };
	size_t index;
	FOR_EACH(sample, &profile->samples)
		if (sample->thread->id == finding->subject->thread->id &&
		    has_same_callers(finding, sample->stack, &index))
			add_to_loop(&loop, file, sample->stack, index);
	AUTO(free) char *lines = describe_lines(&loop, file);
	AUTO(free) char *callees = list_callees(&loop);
	free(loop.callees.items);
	if (!*lines && !*callees)
		return;
	// It reads best straight after the sentence about the call.
	finding_add_evidence(finding, "loop %s%s%s", lines, *lines && *callees ? " and " : "",
			     callees);
	char **texts = finding->evidence.items, *added = texts[finding->evidence.count - 1];
	for (size_t i = finding->evidence.count - 1; i > 1; i--) {
		texts[i] = texts[i - 1];
		texts[i - 1] = added;
	}
}
