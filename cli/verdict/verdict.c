// The judge. First come the symptoms: each thread's own, and then those that only the graph of
// waits can show. Each thread then gets the first row of the table that it meets, and keeps it.
//
// For a new kind of hang, add a symptom and a row. Its reason then needs words in
// views/stuck/explain.c, and a next step in next_step.c beside that.
#include "cli/verdict/verdict.h"
#include "cli/query/site.h"
#include "cli/query/slack.h"
#include "cli/verdict/blame.h"
#include "cli/verdict/chains.h"
#include "cli/verdict/consumers.h"
#include "cli/verdict/cycles.h"
#include "cli/verdict/pipelines.h"
#include "cli/verdict/stranded.h"
#include "cli/verdict/terminals.h"

// A finding takes its age and its certainty from the first of the two symptoms.
// clang-format off
static const struct row {
	enum symptom_kind symptom, also;
	enum verdict verdict;
	enum reason reason;
} table[] = {
	{ FREE_HOLDER,      ON_CYCLE,     VERDICT_DEADLOCK,  REASON_POSSIBLE_CYCLE },
	{ ON_CYCLE,         ALWAYS,       VERDICT_DEADLOCK,  REASON_CYCLE },
	{ DECLARED,         ALWAYS,       VERDICT_DEADLOCK,  REASON_CYCLE },
	{ SELF_LOCKED,      ALWAYS,       VERDICT_DEADLOCK,  REASON_SELF_LOCKED },
	{ ATTENDED,         ALWAYS,       VERDICT_WAITING,   REASON_ATTENDED },
	{ LONG_STOP,        ALWAYS,       VERDICT_STOPPED,   REASON_STOPPED },
	{ USUAL,            RUNNING,      VERDICT_BUSY,      REASON_USUAL },
	{ USUAL,            ALWAYS,       VERDICT_WAITING,   REASON_USUAL },
	{ DRAINING,         OVERDUE_WAIT, VERDICT_WAITING,   REASON_SLOW_READER },
	{ SLEEPING_RETRY,   ALWAYS,       VERDICT_BLOCKED,   REASON_RETRY },
	{ OVERDUE_WAIT,     ALWAYS,       VERDICT_BLOCKED,   REASON_OVERDUE_WAIT },
	{ LOCKED_OUT,       ALWAYS,       VERDICT_BLOCKED,   REASON_LOCKED_OUT },
	{ REPEATING,        ALWAYS,       VERDICT_SPINNING,  REASON_REPEATING },
	{ BUSY_RETRY,       ALWAYS,       VERDICT_LONG_CALL, REASON_RETRY },
	{ LONG_REQUEST,     ALWAYS,       VERDICT_LONG_CALL, REASON_LONG_REQUEST },
	{ LONG_COMPUTATION, ALWAYS,       VERDICT_LONG_CALL, REASON_LONG_COMPUTATION },
	{ UNANSWERED,       ALWAYS,       VERDICT_BLOCKED,   REASON_UNANSWERED },
	{ GROWING,          ALWAYS,       VERDICT_BLOCKED,   REASON_PILE },
	{ BEHIND_CYCLE,     ALWAYS,       VERDICT_BLOCKED,   REASON_BEHIND_CYCLE },
	{ HUNG_PIPELINE,    ALWAYS,       VERDICT_BLOCKED,   REASON_HUNG_PIPELINE },
	{ STRANDED,         ALWAYS,       VERDICT_BLOCKED,   REASON_STRANDED },
	{ INSTANT,          RUNNING,      VERDICT_BUSY,      REASON_INSTANT },
	{ INSTANT,          ALWAYS,       VERDICT_WAITING,   REASON_INSTANT },
	{ NO_STACK,         ALWAYS,       VERDICT_BUSY,      REASON_NO_STACK },
	{ LONG_WAIT,        ALWAYS,       VERDICT_WAITING,   REASON_LONG_IDLE },
	{ RUNNING,          HAS_HOME,     VERDICT_BUSY,      REASON_MAIN_LOOP },
	{ RUNNING,          QUIET,        VERDICT_BUSY,      REASON_COMPUTING },
	{ RUNNING,          ALWAYS,       VERDICT_BUSY,      REASON_WORKING },
	{ IDLE,             ALWAYS,       VERDICT_WAITING,   REASON_IDLE },
	{ ALWAYS,           ALWAYS,       VERDICT_WAITING,   REASON_SHORT_WAIT },
};
// clang-format on

static enum severity severity_of(const struct finding *finding, const struct thresholds *thresholds)
{
	if (!finding_is_stuck(finding) && finding->subject->dumped.count > 1)
		return SEVERITY_OK;
	if (!finding_is_stuck(finding))
		return finding->reason == REASON_INSTANT || finding->reason == REASON_NO_STACK
			       ? SEVERITY_UNKNOWN
			       : SEVERITY_OK;
	const struct policy *policy = &finding->subject->policy;
	int64_t critical_us = policy->critical_us ? policy->critical_us : thresholds->critical_us;
	if (critical_us && window_length_us(finding->window) >= critical_us)
		return SEVERITY_CRITICAL;
	if (policy->severity)
		return policy->severity;
	return finding->observed && finding->verdict <= VERDICT_SPINNING ? SEVERITY_CRITICAL
									 : SEVERITY_WARNING;
}

static struct finding judge(const struct node *node, const struct thresholds *thresholds)
{
	const struct subject *subject = node->subject;
	const struct row *row = table;
	while (!node_has(node, row->symptom) || !node_has(node, row->also))
		row++;
	const struct symptom *symptom = &node->symptoms.of[row->symptom];
	struct finding finding = { subject,
				   row->verdict,
				   row->reason,
				   .observed = symptom->observed,
				   .window = { symptom->since_us, subject->at_us },
				   .ended = subject->episode,
				   .is_growing = node_has(node, GROWING),
				   .is_failing = node_has(node, FAILING),
				   .home = node->symptoms.home };
	finding.severity = severity_of(&finding, thresholds);

	if (row->verdict == VERDICT_SPINNING || row->verdict == VERDICT_LONG_CALL) {
		finding.call = node->symptoms.call;
		finding.stack = finding.call->stack;
		finding.blamed = blame_call(finding.call);
	} else if (row->reason == REASON_RETRY) {
		finding.stack = node->symptoms.pause;
		finding.blamed = node->symptoms.pausing;
	} else {
		finding.stack = node_has(node, LONG_WAIT) && !subject->task.noun
					? subject->facts.wait.stack
					: subject->stack;
		finding.blamed = stack_user_index(finding.stack);
	}
	// Nameless generated code says less about a wait than the function that it called.
	const struct frame *frame = finding_frame(&finding);
	if (!node_has(node, RUNNING) && finding.blamed &&
	    frame->function->kind == FUNCTION_UNNAMED && !frame->module->is_elf)
		finding.blamed--;
	return finding;
}

static int compare_findings(const void *left, const void *right)
{
	const struct finding *a = &(*(struct node *const *)left)->finding;
	const struct finding *b = &(*(struct node *const *)right)->finding;
	if (a->subject->episode != b->subject->episode)
		return a->subject->episode < b->subject->episode ? -1 : 1;
	if (a->verdict != b->verdict)
		return a->verdict < b->verdict ? -1 : 1;
	if (a->window.since_us != b->window.since_us)
		return a->window.since_us < b->window.since_us ? -1 : 1;
	return (a->subject > b->subject) - (a->subject < b->subject);
}

// Facts are kept whenever one of them ends, so one hang can show up in several episodes. `starts`
// has, for each thread, the start of the earliest hang so far.
static bool is_new_hang(struct map *starts, const struct finding *finding)
{
	if (!finding_is_stuck(finding))
		return false;
	int64_t *start_us = MAP_GET(starts, finding->subject->thread->id, int64_t);
	if (*start_us && finding->window.until_us > *start_us + SAME_MOMENT_US)
		return false;
	*start_us = finding->window.since_us;
	return true;
}

static void list_findings(struct graph *graph, struct findings *out)
{
	size_t count = graph->nodes.count;
	AUTO(free) struct node **order = xcalloc(count, sizeof(struct node *));
	for (size_t i = 0; i < count; i++)
		order[i] = &graph->nodes.items[i];
	qsort(order, count, sizeof(struct node *), compare_findings);
	*out = (struct findings){ xcalloc(count, sizeof *out->items), 0, count };
	AUTO(map_clear) struct map starts = { 0 };
	for (size_t i = 0; i < count; i++) {
		struct node *node = order[i];
		if (node->is_relevant &&
		    (is_new_hang(&starts, &node->finding) || !node->finding.ended)) {
			node->listed = &out->items[out->count++];
			*node->listed = node->finding;
		} else {
			finding_clear(&node->finding);
		}
	}
}

void verdict_judge(const struct subjects *subjects, const struct thresholds *thresholds,
		   struct findings *out)
{
	struct graph graph = graph_build(subjects, thresholds->stuck_us);
	consumers_find(&graph);
	cycles_find(&graph);
	graph_link(&graph);
	pipelines_find_slow(&graph);
	graph_link(&graph); // Writers that are only slow now explain less.
	cycles_find_doubts(&graph);
	pipelines_find_hung(&graph);
	stranded_find(&graph);
	terminals_find(&graph);
	FOR_EACH(node, &graph.nodes)
		node->finding = judge(node, thresholds);
	chains_follow(&graph);
	list_findings(&graph, out);
	FOR_EACH(node, &graph.nodes)
		if (node->listed && finding_is_stuck(node->listed))
			node->listed->cause = chains_cause(&graph, node);
	graph_clear(&graph);
}
