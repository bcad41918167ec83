// History may explain a finding, or excuse it. Past hangs are in it too, so it excuses only what is
// long by design: that has a length which it keeps coming to, and is hardly ever brief. A call that
// was quick until its server began to time out stays a finding until the timeouts outnumber the
// quick calls that were seen by seven to one.
#include "cli/verdict/usual.h"

#define SIMILAR 1.4 // Lengths count as one if they are in neighbouring bars.
#define GRACE 1.5 // So many times its regular length is well past it.
enum {
	FEWEST = 3, // To say anything, and to call a length regular.
	UNUSUAL_PARTS = 10, // One in so many may take longer than is usual.
	REGULAR_PARTS = 5, // At least one in so many has the regular length.
	BRIEF = 16, // So many times shorter than that.
	BRIEF_PARTS = 8, // At most one in so many is brief.
};

// Sums are doubles, which no file can overflow.
static double count_between(const struct histogram *histogram, double above_us, double up_to_us)
{
	double count = 0;
	FOR_EACH(bar, histogram)
		if ((double)bar->under_us > above_us && (double)bar->under_us <= up_to_us)
			count += (double)bar->count;
	return count;
}

// The mean of the commonest length, or 0 if it is not regular.
static double regular_us(const struct histogram *histogram, double total)
{
	double most = 0, mean_us = 0;
	FOR_EACH(bar, histogram) {
		double count = (double)bar->count, sum_us = (double)bar->total_us;
		if (bar > histogram->items &&
		    (double)bar[-1].under_us * SIMILAR > (double)bar->under_us) {
			count += (double)bar[-1].count;
			sum_us += (double)bar[-1].total_us;
		}
		if (count > most) {
			most = count;
			mean_us = MIN(sum_us / count, (double)bar->under_us);
		}
	}
	bool is_regular = most >= FEWEST && most * REGULAR_PARTS >= total &&
			  count_between(histogram, -1, mean_us / BRIEF) * BRIEF_PARTS <= total;
	return is_regular ? mean_us : 0;
}

struct usual usual_summarize(const struct histogram *histogram)
{
	double total = histogram ? count_between(histogram, -1, (double)INT64_MAX) : 0;
	if (!histogram || !histogram->items || total < FEWEST)
		return (struct usual){ 0 };
	const struct bar *bar = histogram->items;
	for (double seen = (double)bar->count; (total - seen) * UNUSUAL_PARTS > total &&
					       bar < histogram->items + histogram->count - 1;
	     seen += (double)bar->count)
		bar++;
	return (struct usual){ .count = (int64_t)MIN(total, (double)WINDOW_ALL.until_us),
			       .under_us = bar->under_us,
			       .limit_us = (int64_t)(GRACE * regular_us(histogram, total)) };
}

// A connection has the stack of its event loop, whose waits are not its own.
bool usual_applies(const struct finding *finding)
{
	return finding_is_stuck(finding) && !finding->is_growing &&
	       !state_is_connection(finding->subject->state) &&
	       !(finding->subject->wait.traits & TRAIT_PROXY) &&
	       !(finding->subject->task.noun && finding->call) &&
	       finding->verdict != VERDICT_DEADLOCK && finding->verdict != VERDICT_STOPPED;
}

// A spin does not end. A lock or a disk is waited for, and a call retried, only when something is
// wrong, so their history is all hangs.
static bool is_excusable(const struct finding *finding)
{
	enum activity activity = finding->subject->wait.activity;
	if (finding->verdict != VERDICT_BLOCKED)
		return finding->verdict == VERDICT_LONG_CALL;
	FOR_EACH(end, &finding->subject->ends)
		if (end_is_lock(end) || end->kind == END_CONNECT)
			return false;
	return activity != ACTIVITY_LOCK && activity != ACTIVITY_DISK &&
	       finding->reason != REASON_RETRY;
}

// Since when the call at `index` has been on the stack. A fact also speaks for the calls outside
// it.
static int64_t call_start_us(const struct finding *finding, size_t index)
{
	size_t depth = stack_depth_of(finding->stack, index);
	int64_t start_us = finding->window.since_us;
	FOR_EACH(call, &finding->subject->facts.calls)
		if (call->depth >= depth && call->start_us)
			start_us = MIN(start_us, call->start_us);
	return start_us;
}

// The function that hangs may be one that has never run before, so its callers are asked in turn.
static struct usual find_call(const struct history *history, const struct finding *finding)
{
	const char *program = finding->subject->thread->process->name;
	for (size_t i = finding->blamed; i < finding->stack->depth; i++) {
		const struct frame *frame = finding->stack->frames[i];
		if (frame->inlined || (i > finding->blamed && frame->function->marks.runtime))
			continue;
		struct usual usual =
			usual_summarize(history_of_calls(history, program, frame->function));
		if (usual.count) {
			usual.function = frame->function;
			usual.since_us = call_start_us(finding, i);
			return usual;
		}
	}
	return (struct usual){ 0 };
}

// A thread that keeps waking may have had its reply since the last look at the other end, so only
// the time until that look counts.
static int64_t wait_start_us(const struct finding *finding)
{
	const struct subject *subject = finding->subject;
	bool is_stale = finding->reason == REASON_UNANSWERED && !subject->task.noun &&
			!subject->ends.steady_us;
	return finding->window.since_us +
	       (is_stale ? MAX(subject->at_us - subject->ends.checked_us, 0) : 0);
}

struct usual usual_find(const struct history *history, const struct finding *finding)
{
	const char *program = finding->subject->thread->process->name;
	// A task's calls are timed only while they are on a thread, which leaves out their waits.
	struct usual usual =
		finding->subject->task.noun ? (struct usual){ 0 } : find_call(history, finding);
	if (!finding->call) {
		// A call that is long by design may still be caught in a wait that should be short.
		usual.limit_us = 0;
		struct usual wait =
			usual_summarize(history_of_waits(history, program, finding->stack));
		bool is_long = wait.limit_us >= SECOND_US && is_excusable(finding);
		if (wait.count && (is_long || !usual.count)) {
			usual = wait;
			usual.function = finding_frame(finding)->function;
			usual.is_wait = true;
			usual.since_us = wait_start_us(finding);
		}
	}
	if (!is_excusable(finding))
		usual.limit_us = 0;
	return usual;
}
