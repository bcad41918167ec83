// What pmp concludes about a thread, and on what grounds. The views put that into words.
#pragma once
#include "cli/query/loop.h"
#include "cli/query/subject.h"
#include "cli/query/variables.h"

// In the order of a report. The fleet stores them by number.
enum verdict {
	VERDICT_DEADLOCK,
	VERDICT_SPINNING,
	VERDICT_LONG_CALL,
	VERDICT_STOPPED,
	VERDICT_BLOCKED,
	VERDICT_BUSY, // These two are healthy.
	VERDICT_WAITING,
	VERDICT_COUNT,
};
extern const char *const verdict_names[VERDICT_COUNT];

// Those of a monitoring plugin.
enum severity {
	SEVERITY_OK,
	SEVERITY_WARNING,
	SEVERITY_CRITICAL,
	SEVERITY_UNKNOWN
};
extern const char *const severity_names[SEVERITY_UNKNOWN + 1];

// The table in verdict.c says when each is given.
enum reason {
	REASON_PUSHED, // Another host judged it, and sent its sentences.
	REASON_POSSIBLE_CYCLE,
	REASON_CYCLE,
	REASON_SELF_LOCKED,
	REASON_ATTENDED,
	REASON_STOPPED,
	REASON_USUAL,
	REASON_SLOW_READER,
	REASON_OVERDUE_WAIT,
	REASON_LOCKED_OUT,
	REASON_REPEATING,
	REASON_RETRY,
	REASON_LONG_REQUEST,
	REASON_LONG_COMPUTATION,
	REASON_UNANSWERED,
	REASON_PILE,
	REASON_BEHIND_CYCLE,
	REASON_HUNG_PIPELINE,
	REASON_STRANDED,
	REASON_INSTANT,
	REASON_NO_STACK,
	REASON_LONG_IDLE,
	REASON_MAIN_LOOP,
	REASON_COMPUTING,
	REASON_WORKING,
	REASON_IDLE,
	REASON_SHORT_WAIT,
};

// One thread's wait for the holder that `end` names.
struct edge {
	const struct subject *waiter;
	const struct end *end;
	size_t count; // In `held`: of the stuck threads that want the same lock.
};

struct finding {
	const struct subject *subject; // The thread, its stack, and the facts.
	enum verdict verdict;
	enum reason reason;
	enum severity severity;
	bool observed; // Otherwise it is suspected.
	struct window window; // From its start to the newest observation, or to its end.
	bool ended; // A past episode.
	bool is_gone; // Its process has since exited, or has been ended.
	bool is_growing; // It is about tasks that are piling up.
	bool is_failing; // Its subject's retry_fact has held all along.
	const struct stack *stack;
	size_t blamed; // The index in `stack` of the frame to look at.

	const struct call_fact *call; // The call that has not returned, or NULL.
	const struct home_fact *home; // The home that it has not gone back to, or NULL.
	struct loop loop; // If the samples were read.
	struct variables variables; // Of the blamed frame, if that is a loop's.
	VEC(const char *) pushed; // Sentences, which belong to the catalog.

	pid_t waits_for_pid, waits_for_tid; // Or 0.
	VEC(struct edge) held; // A waiter for each of its locks that is wanted.
	VEC(struct edge) chain; // The waits from its own on, if they go on in another process.
	const struct subject *last; // Where that chain ends, or NULL if that is not known.
	enum verdict last_verdict;
	// The finding at the far end of its chain of waits, or the first of its cycle; or NULL.
	const struct finding *cause;
};

struct findings {
	struct finding *items;
	size_t count, capacity;
};

struct selection {
	const struct finding **items;
	size_t count, capacity;
};

static inline bool finding_is_stuck(const struct finding *finding)
{
	return finding->verdict < VERDICT_BUSY;
}

static inline const struct frame *finding_frame(const struct finding *finding)
{
	return finding->stack->frames[finding->blamed];
}

// The finding at the root of the trouble, which may be `finding` itself.
static inline const struct finding *finding_root(const struct finding *finding)
{
	return finding->cause ? finding->cause : finding;
}

// It is stuck only because another thread is.
static inline bool finding_is_victim(const struct finding *finding)
{
	return finding_root(finding) != finding && finding->verdict != VERDICT_DEADLOCK;
}

void finding_clear(struct finding *finding);
void findings_clear(struct findings *findings);
