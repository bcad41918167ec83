// What pmp concludes about a thread.
#pragma once
#include "cli/query/subject.h"

// In the order of a report.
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

struct finding {
	const struct subject *subject; // The thread, its stack, and the facts.
	enum verdict verdict;
	enum severity severity;
	bool observed; // Otherwise it is suspected.
	struct window window; // From its start to the newest observation, or to its end.
	bool ended; // A past episode.
	const struct stack *stack;
	size_t blamed; // The index in `stack` of the frame to look at.
	VEC(char *) evidence; // Raw text, a sentence each, without a full stop.

	pid_t waits_for_pid, waits_for_tid; // Or 0.
	// The finding at the far end of its chain of waits, or the first of its cycle; or NULL.
	const struct finding *cause;
};

struct findings {
	struct finding *items;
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

void finding_add_evidence(struct finding *finding, const char *format, ...) PRINTF(2, 3);
void finding_clear(struct finding *finding);
void findings_clear(struct findings *findings);
