// From a report to an answer: which findings count, the exit status, and the reason for it.
#pragma once
#include "cli/query/services.h"
#include "cli/verdict/report.h"

struct patterns {
	struct pattern **items;
	size_t count, capacity;
};

// It owns nothing that it points to.
struct criteria {
	struct report_options options;
	int64_t max_age_us;
	int64_t now_us; // What the newest observation is compared with, or 0 if any age will do.
	struct patterns ignore; // Against the process, the thread and every function.
	const char *unseen_target; // One that was named and has no fresh data, or NULL.
	const char *failure; // Why pmpd cannot store what it samples, or NULL.
	bool is_temporary; // The recording was made for this answer, so an exit is not a gap.
	bool is_extract; // The data is about one past window, so what ended in it counts.
	int64_t timeout_us; // After which pmpd ended the targets, or 0.
};

enum answer {
	ANSWER_ERROR, // There is no report.
	ANSWER_NO_SAMPLES,
	ANSWER_STALE,
	ANSWER_FUTURE,
	ANSWER_NO_THREAD,
	ANSWER_STUCK,
	ANSWER_WAS_STUCK, // In an extract.
	ANSWER_DOWN,
	ANSWER_TIMED_OUT,
	ANSWER_FAILING,
	ANSWER_UNSEEN_TARGET,
	ANSWER_INSTANT,
	ANSWER_EXITED,
	ANSWER_TOO_SHORT,
	ANSWER_SEARCHING,
	ANSWER_NO_STACK,
	ANSWER_CALM,
};

// An incident that was reported, and is over.
struct recovery {
	const char *summary;
	struct window window;
};

struct assessment {
	struct report *report;
	struct criteria criteria;
	struct selection stuck, past, healthy; // In the report's order.
	VEC(const struct host *) silent; // Their data is too old, and their findings are left out.
	struct services services; // Only if the criteria have a `now_us`.
	VEC(const struct service *) down;
	VEC(struct recovery) recovered;
	const struct stalls *stalls; // To be shown with it, or NULL. Not owned.
	const struct finding *stackless; // One that may be spinning unseen, or NULL.
	const struct finding *unsearched; // One whose wait has no other end yet, or NULL.
	size_t ignored;
	size_t known; // Findings that were taken out because an earlier run reported them.
	bool is_gap_known; // An earlier run reported that data is missing in this way.
	int64_t watched_us; // Of the process or host that is least known.
	const struct host *least_watched; // That host, or NULL.

	size_t counts[VERDICT_COUNT]; // Of assessment_trouble().
	enum answer answer;
	enum severity status;
	const struct snapshot *with_locals; // For the views, from the caller; or NULL.
	const enum owner_kind *by; // The same.
	const char *error; // For ANSWER_ERROR.
};

MUST_USE struct error *assessment_load(struct source *source, const struct query *query,
				       const struct criteria *criteria, struct assessment **out);
// The findings that the answer is about.
static inline const struct selection *assessment_trouble(const struct assessment *assessment)
{
	return assessment->answer == ANSWER_WAS_STUCK ? &assessment->past : &assessment->stuck;
}

// Sets the answer and the status again, after findings have been taken out.
void assessment_conclude(struct assessment *assessment);
void assessment_free(struct assessment *assessment); // Accepts NULL.
DEFINE_AUTO(struct assessment *, assessment_free)

// The past that the kernel knows, or a deadlock, gives the answer before the threshold has passed.
bool assessment_is_settled(const struct assessment *assessment);
// A recording that has only just begun will have an answer soon, and needs nobody's help.
bool assessment_is_warming_up(const struct assessment *assessment);
// Some process has been watched for the whole threshold, even if not all have.
bool assessment_knows_any(const struct assessment *assessment);
