#include "cli/views/stuck/explain.h"
#include "cli/query/slack.h"
#include "cli/verdict/homes.h"
#include "common/sizes.h"
#include "common/text.h"
#include "common/times.h"

enum {
	DEEP_RECURSION = 16,
	MOST_VARIABLES = 8,
};

#define SAY(out, ...) (fprintf(out, __VA_ARGS__), putc('\0', out))

static void tell_home(FILE *out, const struct home_fact *home)
{
	if (home)
		SAY(out, "it was called from the loop in %s(), which last waited for work at %s",
		    homes_loop_frame(home)->function->name, time_format_local(home->last_us).text);
}

static void tell_loop(FILE *out, const struct loop *loop, const char *file)
{
	if (!loop->first_line && !loop->callee_count)
		return;
	fputs("loop", out);
	if (loop->first_line)
		fprintf(out, " covers %s:%d", basename(file), loop->first_line);
	if (loop->first_line != loop->last_line)
		fprintf(out, "-%d", loop->last_line);
	for (size_t i = 0; i < loop->callee_count; i++)
		fprintf(out, "%s %s",
			i                  ? ","
			: loop->first_line ? " and calls"
					   : " calls",
			loop->callees[i]);
	SAY(out, "%s", loop->has_more_callees ? ", and more" : "");
}

// Writes "a, b and c", and returns how many there are.
static size_t list_variables(FILE *out, const struct variables *variables, bool changes)
{
	size_t count = 0, listed = 0;
	FOR_EACH(variable, variables)
		count += variable->changes == changes;
	size_t shown = count > MOST_VARIABLES + 1 ? MOST_VARIABLES : count;
	FOR_EACH(variable, variables)
		if (variable->changes == changes && listed++ < shown)
			fprintf(out, "%s%s",
				listed == 1       ? ""
				: listed == count ? " and "
						  : ", ",
				variable->name);
	if (shown < count)
		fprintf(out, " and %zu more", count - shown);
	return count;
}

// "i changes; j and limit never do"
static void tell_variables(FILE *out, const struct variables *variables)
{
	size_t changing = list_variables(out, variables, true);
	if (changing)
		fprintf(out, " change%s%s", changing == 1 ? "s" : "",
			changing < variables->count ? "; " : "");
	size_t steady = list_variables(out, variables, false);
	if (steady)
		fprintf(out, " never %s",
			steady == 1 ? changing ? "does" : "changes"
			: changing  ? "do"
				    : "change");
	if (variables->count)
		putc('\0', out);
}

static void tell_recursion(FILE *out, const struct finding *finding)
{
	const struct stack *stack = finding->stack;
	const struct function *function = finding_frame(finding)->function;
	long long times = 0, shown = (long long)stack_depth_of(stack, 0);
	for (size_t i = 0; i < stack->depth; i++)
		times += stack->frames[i]->function == function;
	if (times < DEEP_RECURSION)
		return;
	long long depth = times + MAX(finding->call->frames - shown, 0);
	long long growth = finding->call->frames - finding->call->first_frames;
	if (growth > DEEP_RECURSION && growth > depth / 8)
		SAY(out,
		    "runaway recursion: %s() is %lld calls deep, and the stack has grown by %lld "
		    "frames",
		    function->name, depth, growth);
	else
		SAY(out, "recursion: %s() is %lld calls deep", function->name, depth);
}

static void tell_call(FILE *out, const struct finding *finding)
{
	const struct frame *frame = finding_frame(finding);
	SAY(out, "%s() has %s since %s (%s)", frame->function->name,
	    finding->observed ? "not returned to its caller" : "been on the stack in every sample",
	    time_format_local(finding->call->start_us).text, certainty(finding));
	tell_loop(out, &finding->loop, frame->file);
	tell_variables(out, &finding->variables);
	tell_recursion(out, finding);
	tell_home(out, finding->home);

	const struct facts *facts = &finding->subject->facts;
	int64_t awake_us = finding->subject->at_us - facts->awake.start_us;
	if (!facts->awake.start_us || awake_us < SECOND_US / 2) {
		SAY(out, "it runs and sleeps by turns inside that call");
		return;
	}
	fprintf(out, "%.0f%% CPU, ",
		MIN(100.0 * (double)facts->awake.cpu_us / (double)awake_us, 100));
	int64_t quiet_us = facts->quiet.no_io_us ?: facts->quiet.start_us;
	if (!quiet_us ||
	    quiet_us > MAX(finding->window.since_us, facts->awake.start_us) + NOTICE_US)
		SAY(out, "with I/O from inside that call");
	else if (facts->repeat.tests && finding->verdict != VERDICT_SPINNING)
		SAY(out,
		    "no I/O; its state has kept repeating only since %s, so it may only be slow",
		    time_format_local(facts->repeat.start_us).text);
	else if (facts->repeat.tests)
		SAY(out, "no I/O; registers and stack repeat in %.0f%% of samples",
		    100.0 * (double)facts->repeat.matches / (double)facts->repeat.tests);
	else
		SAY(out, "no I/O; registers or stack keep changing, so it may only be slow");
}

// "for 3h12m, since 09:14:02 (observed)"
static void tell_age(FILE *out, const struct finding *finding)
{
	const struct wait_fact *wait = &finding->subject->facts.wait;
	// The kernel knows only when it last ran, and that may have been for a timeout.
	bool may_be_older = wait->met_us && (wait->met_us == wait->start_us || wait->wakes ||
					     wait->wakers & WAKER_TIMER);
	SAY(out, " for %s%s, since %s (%s)", may_be_older ? "at least " : "",
	    duration_format(window_length_us(finding->window)).text,
	    time_format_local(finding->window.since_us).text, certainty(finding));
}

static void tell_failure(FILE *out, const struct retry_fact *retry, int64_t at_us)
{
	const struct failure *failure = &retry->failure;
	bool is_address = text_equal(failure->call, "connect") || text_equal(failure->call, "bind");
	const char *quote = *failure->subject && !is_address ? "\"" : "";
	fprintf(out, "%s(%s%s%s) has ", failure->call, quote, failure->subject, quote);
	if (text_equal(failure->error, "EOF"))
		fputs("returned end of file", out);
	else
		fprintf(out, "failed with %s", failure->error);
	if (!retry->every_us)
		fputs(" over and over", out);
	else if (retry->every_us < 2 * SECOND_US / 3)
		fprintf(out, " %.0f times a second", (double)SECOND_US / (double)retry->every_us);
	else
		fprintf(out, " every %.0fs", (double)retry->every_us / SECOND_US);
	SAY(out, " for %s", duration_format(at_us - retry->start_us).text);
}

static void tell_wait(FILE *out, const struct finding *finding, const struct state *state,
		      bool woken)
{
	struct wait wait = catalog_wait(finding->subject->catalog, finding->stack, state);
	if (wait.activity != ACTIVITY_STOPPED)
		fprintf(out, "waiting in %s", syscall_or_kernel(state));
	else if (text_equal(state->kind, "traced"))
		fputs("held by a debugger", out);
	else
		fputs(text_equal(state->kind, "frozen") ? "frozen with its cgroup"
							: "stopped by a signal",
		      out);
	if (wait.name)
		fprintf(out, " (%s)", wait.name);
	tell_age(out, finding);
	if (woken)
		SAY(out, "it has been woken, and gone straight back to the same wait");
}

static void tell_reason(FILE *out, const struct finding *finding)
{
	const struct subject *subject = finding->subject;
	const char *syscall = syscall_or_kernel(subject->state);
	struct time_text since = time_format_local(finding->window.since_us);
	switch (finding->reason) {
	case REASON_PUSHED:
		FOR_EACH(sentence, &finding->pushed)
			SAY(out, "%s", *sentence ? *sentence : "");
		break;
	case REASON_POSSIBLE_CYCLE:
		SAY(out,
		    "on a cycle of waits since %s (suspected: another thread of the holder could "
		    "still let go)",
		    since.text);
		break;
	case REASON_CYCLE:
	case REASON_BEHIND_CYCLE:
	case REASON_UNANSWERED:
	case REASON_PILE:
	case REASON_HUNG_PIPELINE:
		if (subject->is_instant) {
			SAY(out, "was waiting in %s (%s)", syscall, certainty(finding));
		} else {
			fprintf(out, "waiting in %s", syscall);
			tell_age(out, finding);
		}
		break;
	case REASON_STRANDED:
	case REASON_SELF_LOCKED:
	case REASON_STOPPED:
	case REASON_OVERDUE_WAIT:
	case REASON_LONG_IDLE:
		tell_wait(out, finding, subject->facts.wait.state, subject->facts.wait.wakes);
		tell_home(out, finding->home);
		break;
	case REASON_LOCKED_OUT:
		tell_wait(out, finding, subject->state, true);
		break;
	case REASON_USUAL:
		SAY(out, "it is always slow here, and becomes a finding after %s",
		    duration_format(subject->usual.limit_us).text);
		break;
	case REASON_ATTENDED:
		if (finding->is_failing) {
			SAY(out, "it polls for something, in a terminal");
			break;
		}
		tell_wait(out, finding, subject->facts.wait.state, false);
		SAY(out, "it goes on when someone at a terminal lets it");
		break;
	case REASON_SLOW_READER:
		SAY(out, "its output is being read, slowly");
		break;
	case REASON_RETRY:
		if (finding->call) {
			tell_call(out, finding);
			break;
		}
		if (finding->subject->wait.traits & TRAIT_PROXY) {
			SAY(out, "its upstream has taken no connection since %s (%s)", since.text,
			    certainty(finding));
			break;
		}
		SAY(out, "%s() has been sleeping and trying again since %s (%s)",
		    finding_frame(finding)->function->name, since.text, certainty(finding));
		tell_variables(out, &finding->variables);
		tell_home(out, finding->home);
		break;
	case REASON_REPEATING:
	case REASON_LONG_REQUEST:
	case REASON_LONG_COMPUTATION:
		tell_call(out, finding);
		break;
	case REASON_INSTANT:
		if (finding->verdict == VERDICT_BUSY)
			SAY(out, "was running");
		else
			SAY(out, "was waiting in %s", syscall);
		break;
	case REASON_NO_STACK:
		SAY(out, "runs without sleep or I/O, and has no stack to show where");
		break;
	case REASON_MAIN_LOOP:
		SAY(out, "runs in its main loop, and no call from there has lasted");
		break;
	case REASON_COMPUTING:
		SAY(out, "computes without I/O, but not for long so far");
		break;
	case REASON_WORKING:
		SAY(out, "runs, and moves data or sleeps in between");
		break;
	case REASON_IDLE:
		SAY(out, "waits for work in %s", syscall);
		break;
	case REASON_SHORT_WAIT:
		SAY(out, "waits in %s, but not for long so far", syscall);
		break;
	}
}

static void tell_structure(FILE *out, const struct finding *finding)
{
	const char *noun = finding->subject->task.noun ?: "thread";
	if (finding->reason == REASON_SELF_LOCKED)
		SAY(out,
		    "the lock records no owner, but no other %s is where it could hold it: "
		    "this one has it, or had it and never let go, or its owner has gone",
		    noun);
	else if (finding->subject->wait.awaited == AWAITS_RESULT)
		SAY(out, "it waits for a result, and no other %s is working on it", noun);
	else if (finding->observed)
		SAY(out,
		    "nothing can end that wait: no %s is running, has a timer, or can be woken "
		    "from outside",
		    noun);
	else
		SAY(out,
		    "no %s is running or can be woken from outside, and only a timer that was "
		    "set earlier could still end that wait",
		    noun);
}

static void tell_usual(FILE *out, const struct subject *subject)
{
	const struct usual *usual = &subject->usual;
	if (usual->function)
		SAY(out, "%s%s() usually takes under %s (%s %s seen); this one %s %s",
		    usual->is_wait ? "the wait in " : "", usual->function->name,
		    duration_format(usual->under_us).text, count_format(usual->count).text,
		    usual->is_wait ? "waits" : "calls",
		    subject->episode ? "took"
		    : usual->is_wait ? "has lasted"
				     : "has run",
		    duration_format(subject->at_us - usual->since_us).text);
}

static const char *why_suspected(const struct finding *finding)
{
	const struct subject *subject = finding->subject;
	if (subject->is_instant)
		return "a wait on the cycle has a timeout, so it may have been about to end";
	if (!subject->has_watches)
		return "perf events were refused, so only samples show this; as root, or with "
		       "kernel.perf_event_paranoid at 2 or less, a call watch could observe it";
	if (subject->is_burst)
		return "nothing is known of the time between bursts; `pmpd watch` could observe it";
	if (finding->reason == REASON_REPEATING && !subject->facts.repeat.complete)
		return "pmpd could not stop it to read its vector registers, so it may be making "
		       "progress there";
	if (finding->call && subject->facts.quiet.start_us != subject->facts.quiet.no_io_us)
		return "an interpreter's calls cannot be watched, so this may be many calls that "
		       "look alike";
	return "for part of that time only samples show this; an unbroken call watch would observe "
	       "it";
}

// A server may rewrite its title to say what it is doing. By convention it then begins "name: ".
static void tell_title(FILE *out, const struct subject *subject)
{
	const char *title = subject->title;
	size_t word = title ? strcspn(title, " ") : 0;
	if (title && ((word && title[word - 1] == ':') ||
		      !text_equal(title, subject->thread->process->command)))
		SAY(out, "its title is \"%s\"", title);
}

struct sentences explain_finding(const struct finding *finding)
{
	struct sentences sentences = { 0 };
	FILE *out = open_memstream(&sentences.text, &sentences.size);
	if (!out)
		abort();
	bool is_task = finding->subject->task.noun;
	if (finding->is_failing && finding_is_stuck(finding))
		tell_failure(out, &finding->subject->facts.retry, finding->subject->at_us);
	bool is_dumped = finding->subject->dumped.count;
	(is_dumped ? explain_dump : is_task ? explain_task : tell_reason)(out, finding);
	if (finding->reason != REASON_PUSHED) {
		if (finding->reason == REASON_STRANDED || finding->reason == REASON_SELF_LOCKED)
			tell_structure(out, finding);
		else if (finding_is_stuck(finding) && !finding->observed && !is_task &&
			 !is_dumped && finding->reason != REASON_POSSIBLE_CYCLE)
			SAY(out, "%s", why_suspected(finding));
		// Each pause of a retry is as short as ever.
		if (finding->reason != REASON_RETRY || !finding->subject->usual.is_wait)
			tell_usual(out, finding->subject);
		explain_ends(out, finding);
		tell_title(out, finding->subject);
		AUTO(free)
		char *step = finding_is_stuck(finding) ? explain_next_step(finding) : NULL;
		if (step)
			SAY(out, NEXT_STEP_LABEL "%s", step);
	}
	fclose(out);
	return sentences;
}
