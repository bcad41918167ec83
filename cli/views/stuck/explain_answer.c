#include "cli/views/stuck/explain.h"
#include "cli/views/stuck/incidents.h"
#include "common/times.h"

enum {
	MOST_NAMED = 5
};

// "1 spinning, 8 blocked behind it"
static void tell_findings(FILE *out, const struct selection *stuck)
{
	size_t causes[VERDICT_COUNT] = { 0 }, victims = 0, roots = 0;
	FOR_EACH(item, stuck) {
		const struct finding *finding = *item;
		bool behind = finding_is_victim(finding) && finding_is_stuck(finding->cause);
		victims += behind;
		causes[finding->verdict] += !behind;
		roots += finding_root(finding) == finding;
	}
	for (size_t i = 0; i < VERDICT_COUNT; i++)
		if (causes[i])
			fprintf(out, "%s%zu %s%s", ftell(out) ? ", " : "", causes[i],
				i == VERDICT_DEADLOCK ? "in " : "", verdict_names[i]);
	if (victims && ftell(out))
		fprintf(out, ", %zu blocked behind %s", victims, roots == 1 ? "it" : "them");
	else if (victims)
		fprintf(out, "%zu blocked", victims);
}

static void tell_shared_end(FILE *out, const struct selection *stuck)
{
	const struct end *first = incident_shared_end(stuck->items[0]);
	bool is_shared = false;
	FOR_EACH(finding, stuck) {
		const struct end *end = incident_shared_end(*finding);
		if (!first || !end || end->name != first->name)
			return;
		is_shared |= (*finding)->subject->thread->process !=
			     stuck->items[0]->subject->thread->process;
	}
	if (is_shared)
		fprintf(out, ", all on %s", first->name);
}

// An alert about a host has to say where to look.
static void tell_programs(FILE *out, const struct selection *stuck)
{
	AUTO(map_clear) struct map told = { 0 };
	FOR_EACH(finding, stuck) {
		const char *name = (*finding)->subject->thread->process->name;
		if (MAP_INSERT(&told, name) && told.count <= MOST_NAMED)
			fprintf(out, "%s%s", told.count == 1 ? " (" : ", ", name);
	}
	if (told.count > MOST_NAMED)
		fprintf(out, " and %zu more", told.count - MOST_NAMED);
	fputc(')', out);
}

static void tell_too_short(FILE *out, const struct assessment *assessment, int64_t threshold_us)
{
	const struct evidence *evidence = &assessment->report->evidence;
	const struct process *process = evidence->watched.least;
	if (assessment->least_watched && assessment_knows_any(assessment))
		fprintf(out, "%s was ", assessment->least_watched->name);
	else if (process && assessment_knows_any(assessment))
		fprintf(out, "%s %d was ", process->name ? process->name : "process", process->pid);
	fprintf(out, "watched for only %s of the %s threshold; ",
		duration_format(assessment->watched_us).text, duration_format(threshold_us).text);
	int64_t missing_us = threshold_us - assessment->watched_us;
	if (evidence->exited)
		fputs("the process has exited", out);
	else
		fprintf(out, "wait for %s more of recording",
			duration_format((missing_us / SECOND_US + 1) * SECOND_US).text);
}

static void tell_answer(FILE *out, const struct assessment *assessment)
{
	const struct criteria *criteria = &assessment->criteria;
	int64_t threshold_us = criteria->options.thresholds.stuck_us;
	int64_t age_us = criteria->now_us - assessment->report->evidence.at_us;
	size_t threads = assessment->healthy.count + assessment->report->unlisted;
	if (assessment->report->evidence.watched.dumped.count &&
	    (assessment->answer == ANSWER_INSTANT || assessment->answer == ANSWER_CALM)) {
		explain_dump_answer(out, assessment);
		return;
	}
	switch (assessment->answer) {
	case ANSWER_ERROR:
		fputs(assessment->error, out);
		break;
	case ANSWER_FAILING:
		fprintf(out, "the recording is failing: %s", criteria->failure);
		break;
	case ANSWER_NO_SAMPLES:
		fputs("nothing was sampled in this window", out);
		break;
	case ANSWER_STALE:
		fprintf(out, "the newest sample is %s old, more than --max-age %s",
			duration_format(age_us).text, duration_format(criteria->max_age_us).text);
		break;
	case ANSWER_FUTURE:
		fprintf(out, "the newest sample is dated %s in the future",
			duration_format(-age_us).text);
		break;
	case ANSWER_NO_THREAD:
		fputs("no thread matches", out);
		break;
	case ANSWER_STUCK:
		tell_findings(out, &assessment->stuck);
		if (assessment->stuck.items[0]->subject->is_incidental)
			tell_programs(out, &assessment->stuck);
		tell_shared_end(out, &assessment->stuck);
		if (criteria->failure)
			fprintf(out, "; the recording has since been failing: %s",
				criteria->failure);
		break;
	case ANSWER_WAS_STUCK:
		tell_findings(out, &assessment->past);
		fprintf(out, " until %s",
			time_format_local(assessment->past.items[0]->window.until_us).text);
		break;
	case ANSWER_DOWN:
		break;
	case ANSWER_TIMED_OUT:
		fprintf(out, "nothing was stuck for %s, so it was slow or waiting",
			duration_format(threshold_us).text);
		break;
	case ANSWER_INSTANT:
		fputs("no deadlock to report, and a core file is one instant, which cannot show "
		      "any other hang",
		      out);
		break;
	case ANSWER_UNSEEN_TARGET:
		fprintf(out, "there is no recent data on '%s'", criteria->unseen_target);
		break;
	case ANSWER_EXITED:
		fprintf(out, "exited after %s of watching",
			duration_format(assessment->watched_us).text);
		break;
	case ANSWER_TOO_SHORT:
		tell_too_short(out, assessment, threshold_us);
		break;
	case ANSWER_SEARCHING:
		fprintf(out,
			"pmpd has yet to find what thread %d has long been waiting for; ask again",
			assessment->unsearched->subject->thread->tid);
		break;
	case ANSWER_NO_STACK:
		fprintf(out,
			"thread %d runs without sleep or I/O and has no stack, so it may be "
			"spinning; `pmp doctor` says how to get one",
			assessment->stackless->subject->thread->tid);
		break;
	case ANSWER_CALM:
		fprintf(out, "nothing %sis stuck for %s", assessment->known ? "new " : "",
			duration_format(threshold_us).text);
		if (!assessment->known && !assessment->ignored)
			fprintf(out, " among %zu thread%s", threads, plural(threads));
		break;
	}
}

char *explain_answer(const struct assessment *assessment)
{
	char *text = NULL;
	size_t size = 0, silent = assessment->silent.count, past = assessment->past.count;
	FILE *out = open_memstream(&text, &size);
	if (!out)
		abort();
	tell_answer(out, assessment);
	FOR_EACH(service, &assessment->down)
		fprintf(out, "%s%s is down", ftell(out) ? "; " : "", (*service)->name);
	if (assessment->criteria.timeout_us)
		fprintf(out, "; it timed out after %s, and was ended",
			duration_format(assessment->criteria.timeout_us).text);
	if (silent)
		fprintf(out, "; %zu host%s stopped reporting:", silent, plural(silent));
	for (size_t i = 0; i < silent && i <= MOST_NAMED; i++)
		fprintf(out, "%s %s", i ? "," : "",
			i < MOST_NAMED ? assessment->silent.items[i]->name : "and more");
	const struct evidence *evidence = &assessment->report->evidence;
	if (evidence->exited && !evidence->watched.is_instant && assessment->stuck.count)
		fputs("; the process has since exited", out);
	incidents_tell(out, assessment);
	if (past && assessment->answer != ANSWER_WAS_STUCK)
		fprintf(out, "; %zu past episode%s", past, plural(past));
	if (evidence->uninspected)
		fprintf(out, "; %" PRId64 " process%s could not be inspected",
			evidence->uninspected, evidence->uninspected == 1 ? "" : "es");
	if (assessment->known)
		fprintf(out, "; %zu reported before", assessment->known);
	if (assessment->ignored)
		fprintf(out, "; %zu ignored", assessment->ignored);
	fclose(out);
	return text;
}
