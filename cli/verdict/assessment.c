#include "cli/verdict/assessment.h"
#include "cli/query/slack.h"
#include <string.h>

// Its long wait looks idle, but only the other end can show that nothing is owed to it.
static bool is_unsearched(const struct finding *finding)
{
	const struct subject *subject = finding->subject;
	return finding->reason == REASON_LONG_IDLE && subject->ends.is_pending &&
	       !subject->wait.is_certain;
}

static bool is_ignored(const struct finding *finding, const struct criteria *criteria)
{
	const struct thread *thread = finding->subject->thread;
	const char *names[] = { thread->name, thread->process->name, finding->subject->title };
	FOR_EACH(pattern, &criteria->ignore) {
		for (size_t i = 0; i < ARRAY_SIZE(names); i++)
			if (names[i] && pattern_matches(*pattern, names[i]))
				return true;
		for (size_t i = 0; i < finding->stack->depth; i++)
			if (pattern_matches(*pattern, finding->stack->frames[i]->function->name))
				return true;
	}
	return finding->subject->policy.ignore;
}

static bool is_outdated(const struct assessment *assessment, const struct finding *finding)
{
	FOR_EACH(host, &assessment->silent)
		if ((*host)->name == finding->subject->thread->process->host)
			return !finding->ended;
	return false;
}

struct error *assessment_load(struct source *source, const struct query *query,
			      const struct criteria *criteria, struct assessment **out)
{
	struct report *report = NULL;
	struct error *err = report_load(source, query, &criteria->options, &report);
	if (err)
		return err;
	struct assessment *assessment = *out = NEW(struct assessment);
	*assessment = (struct assessment){ report, *criteria,
					   .watched_us = report->evidence.watched.length_us };
	FOR_EACH(host, &report->hosts) {
		if (criteria->now_us - host->at_us > criteria->max_age_us) {
			PUSH(&assessment->silent, host);
		} else if (host->watched_us < assessment->watched_us) {
			assessment->watched_us = host->watched_us;
			assessment->least_watched = host;
		}
	}
	FOR_EACH(finding, &report->findings) {
		finding->is_gone = report->evidence.exited || criteria->timeout_us;
		if (is_outdated(assessment, finding))
			continue;
		if (finding->reason == REASON_NO_STACK && !is_ignored(finding, criteria))
			assessment->stackless = finding;
		if (is_unsearched(finding) && !is_ignored(finding, criteria))
			assessment->unsearched = finding;
		if (!finding_is_stuck(finding))
			PUSH(&assessment->healthy, finding);
		else if (is_ignored(finding, criteria))
			assessment->ignored++;
		else
			PUSH(finding->ended ? &assessment->past : &assessment->stuck, finding);
	}
	struct window recent = { criteria->now_us - criteria->max_age_us, criteria->now_us };
	if (criteria->now_us && !criteria->is_temporary)
		err = services_load(source, report->catalog, query, recent, &assessment->services);
	FOR_EACH(service, &assessment->services)
		if (!service->is_up)
			PUSH(&assessment->down, service);
	assessment_conclude(assessment);
	return err;
}

bool assessment_knows_any(const struct assessment *assessment)
{
	const struct evidence *evidence = &assessment->report->evidence;
	return evidence->at_us - evidence->watched.since_us >=
	       assessment->criteria.options.thresholds.stuck_us;
}

bool assessment_is_warming_up(const struct assessment *assessment)
{
	return assessment->answer == ANSWER_TOO_SHORT && !assessment->silent.count &&
	       !assessment->criteria.is_temporary && !assessment->report->evidence.exited;
}

static bool is_all_down(const struct assessment *assessment)
{
	FOR_EACH(service, &assessment->services)
		if (service->is_up)
			return false;
	const struct evidence *evidence = &assessment->report->evidence;
	return assessment->services.count && (evidence->exited || !evidence->at_us);
}

// Whether the kernel shows that nothing has run for the threshold, so that there is nothing to see.
static bool has_been_still(const struct assessment *assessment)
{
	bool any = false;
	FOR_EACH(subject, &assessment->report->evidence.subjects) {
		if (subject->episode || !subject_shows_progress(subject))
			continue;
		int64_t since_us = subject->task.noun ? subject->task.start_us
						      : subject->facts.wait.observed_us;
		if (!since_us || subject_is_just_met(subject) || !wait_may_last(subject->wait) ||
		    subject->at_us - since_us < assessment->criteria.options.thresholds.stuck_us)
			return false;
		any = true;
	}
	return any;
}

// The kernel dates a wait from its last timeout. If the holder is known, that tells the story.
static bool may_be_locked_out(const struct finding *finding)
{
	const struct subject *subject = finding->subject;
	return subject->wait.activity == ACTIVITY_LOCK &&
	       subject->facts.wait.wakers & WAKER_TIMER && !finding->waits_for_pid;
}

// Whether more watching could show that this healthy thread spins, retries or never gets its lock,
// or why it keeps a wanted one.
static bool is_unsettled(const struct finding *finding)
{
	const struct subject *subject = finding->subject;
	if (subject->facts.retry.failure.kind == FAILURE_ERROR || may_be_locked_out(finding))
		return true;
	if (subject->wait.activity == ACTIVITY_RUNNING)
		return subject->facts.awake.start_us &&
		       subject->at_us - subject->facts.awake.start_us >= SAME_MOMENT_US / 2;
	return finding->held.count && finding->reason != REASON_LONG_IDLE;
}

// A lock that is waited for in a poll is a database's, and to find its holder takes two searches.
static bool may_find_session(const struct finding *finding)
{
	const struct subject *subject = finding->subject;
	return subject->wait.activity == ACTIVITY_LOCK &&
	       subject->wait.traits & TRAIT_OUTSIDE_INPUT && !subject->ends.count;
}

bool assessment_is_settled(const struct assessment *assessment)
{
	const struct evidence *evidence = &assessment->report->evidence;
	// Once the threshold has passed, the other threads are about to get their verdicts too.
	if (assessment_knows_any(assessment))
		return false;
	if (assessment->counts[VERDICT_DEADLOCK])
		return true;
	if (evidence->at_us - evidence->watched.newest_us < OTHER_ENDS_US)
		return false;
	FOR_EACH(subject, &evidence->subjects)
		if (!subject->episode && subject->ends.is_pending && subject->facts.wait.start_us &&
		    subject->at_us - subject->facts.wait.start_us >= OTHER_ENDS_US)
			return false;
	bool is_found = false;
	FOR_EACH(finding, &assessment->stuck)
		is_found |= (*finding)->observed;
	FOR_EACH(finding, &assessment->stuck)
		is_found &= !may_find_session(*finding) ||
			    evidence->at_us - evidence->watched.newest_us >= 4 * OTHER_ENDS_US;
	FOR_EACH(finding, &assessment->healthy)
		is_found &= !is_unsettled(*finding);
	return is_found || has_been_still(assessment);
}

static enum answer find_answer(const struct assessment *assessment)
{
	const struct criteria *criteria = &assessment->criteria;
	const struct report *report = assessment->report;
	const struct evidence *evidence = &report->evidence;
	int64_t age_us = criteria->now_us && !evidence->watched.is_instant
				 ? criteria->now_us - evidence->at_us
				 : 0;
	if (criteria->failure && (!assessment->stuck.count || age_us > criteria->max_age_us))
		return ANSWER_FAILING;
	if (criteria->timeout_us)
		return assessment->stuck.count ? ANSWER_STUCK : ANSWER_TIMED_OUT;
	if (assessment->down.count && (!assessment->stuck.count || age_us > criteria->max_age_us))
		return ANSWER_DOWN;
	// There is nothing to sample, and the reason has been reported.
	if (is_all_down(assessment) && !assessment->stuck.count)
		return ANSWER_CALM;
	if (!evidence->at_us)
		return ANSWER_NO_SAMPLES;
	if (age_us > criteria->max_age_us)
		return ANSWER_STALE;
	if (-age_us > MAX(criteria->max_age_us, MINUTE_US))
		return ANSWER_FUTURE;
	if (!report->findings.count && !evidence->exited && !report->hosts.count)
		return ANSWER_NO_THREAD;
	if (assessment->stuck.count)
		return ANSWER_STUCK;
	if (criteria->is_extract && assessment->past.count)
		return ANSWER_WAS_STUCK;
	if (evidence->watched.is_instant)
		return evidence->watched.dumped.count > 1 ? ANSWER_CALM : ANSWER_INSTANT;
	if (criteria->unseen_target)
		return ANSWER_UNSEEN_TARGET;
	if (evidence->exited && criteria->is_temporary)
		return ANSWER_EXITED;
	// A confirmed deadlock ends a recording early, and is an answer even if it is not news.
	bool ended_early =
		(assessment->known || assessment->ignored) && !assessment_knows_any(assessment);
	if (assessment->watched_us < criteria->options.thresholds.stuck_us && !ended_early &&
	    !has_been_still(assessment))
		return ANSWER_TOO_SHORT;
	if (assessment->unsearched)
		return ANSWER_SEARCHING;
	return assessment->stackless ? ANSWER_NO_STACK : ANSWER_CALM;
}

void assessment_conclude(struct assessment *assessment)
{
	enum answer answer = assessment->answer = find_answer(assessment);
	bool is_well =
		(answer == ANSWER_CALM || answer == ANSWER_EXITED) && !assessment->silent.count;
	memset(assessment->counts, 0, sizeof assessment->counts);
	enum severity worst = assessment->down.count ? SEVERITY_CRITICAL : SEVERITY_WARNING;
	FOR_EACH(finding, assessment_trouble(assessment)) {
		assessment->counts[(*finding)->verdict]++;
		worst = MAX(worst, (*finding)->severity);
	}
	bool is_bad = answer == ANSWER_STUCK || answer == ANSWER_WAS_STUCK ||
		      answer == ANSWER_DOWN || answer == ANSWER_TIMED_OUT;
	assessment->status = is_bad ? worst : is_well ? SEVERITY_OK : SEVERITY_UNKNOWN;
}

void assessment_free(struct assessment *assessment)
{
	if (!assessment)
		return;
	free(assessment->stuck.items);
	free(assessment->past.items);
	free(assessment->healthy.items);
	free(assessment->silent.items);
	free(assessment->services.items);
	free(assessment->down.items);
	free(assessment->recovered.items);
	report_free(assessment->report);
	free(assessment);
}
