#include "cli/commands/stuck.h"
#include "cli/commands/ledger.h"
#include "cli/commands/session.h"
#include "cli/commands/stuck_locals.h"
#include "cli/query/local.h"
#include "cli/query/slack.h"
#include "cli/render/output.h"
#include "cli/views/stuck/incidents.h"
#include "cli/views/stuck/owners.h"
#include "cli/views/stuck/process_tree.h"
#include "cli/views/stuck/stuck.h"
#include "cli/views/summary.h"
#include "common/log.h"
#include "common/times.h"
#include <errno.h>
#include <sys/stat.h>

enum {
	SCREENFUL = 44 // Lines of details.
};

#define SHORTEST_PROFILE_US (5 * SECOND_US)

enum format {
	FORMAT_TEXT,
	FORMAT_JSON,
	FORMAT_PROMETHEUS
};

static struct settings {
	struct criteria criteria;
	int64_t threshold_us; // -1 if not given.
	bool all, quiet;
	bool is_for_report; // The answer is about the whole window, however old.
	const char *state, *output;
	enum format format;
	enum owner_kind by; // OWNER_COUNT if not given.
} settings = { .criteria = { .options.thresholds.stuck_us = DEFAULT_THRESHOLD_US,
			     .max_age_us = LONGEST_ABSENCE_US },
	       .threshold_us = -1,
	       .by = OWNER_COUNT };

static enum format format_of(const struct invocation *call)
{
	return call->json ? FORMAT_JSON : settings.format;
}

static void keep_to_screenful(struct page *page)
{
	if (page->lines.count <= SCREENFUL)
		return;
	page_truncate(page, SCREENFUL - 1);
	page_add_wrapped(page, STYLE_DIM, "... `pmp stuck --all` has the rest");
}

static void print_text(const struct invocation *call, const struct session *session,
		       const struct assessment *assessment)
{
	const struct evidence *evidence = &assessment->report->evidence;
	AUTO(page_free) struct page *page = page_for_stdout();
	bool found_nothing = !assessment->stuck.count && !assessment->past.count &&
			     !assessment->down.count && !assessment->criteria.timeout_us;
	bool is_named = (call->query.targets.count && !query_wants_host(&call->query)) ||
			evidence->watched.is_instant;
	if (assessment->by)
		owners_draw(assessment, *assessment->by, false, page);
	if (assessment->criteria.timeout_us)
		process_tree_draw(assessment, page);
	stuck_draw(assessment, page);
	if (assessment->criteria.timeout_us && !settings.all)
		keep_to_screenful(page);
	incidents_draw(assessment, page);
	incidents_draw_stalls(assessment, page);
	bool describes = found_nothing && is_named && !settings.state;
	bool is_calm = describes && assessment->answer == ANSWER_CALM && !assessment->ignored &&
		       !evidence->watched.dumped.count;
	if (is_calm)
		stuck_draw_calm(assessment, page);
	if (settings.all || (describes && !is_calm))
		stuck_draw_healthy(assessment, page);
	if (assessment->with_locals)
		stuck_locals_draw(assessment->with_locals, page);

	AUTO(map_clear) struct map processes = { 0 };
	FOR_EACH(finding, &assessment->stuck)
		MAP_GET(&processes, (*finding)->subject->thread->process->id, bool);
	for (size_t i = 0; evidence->watched.dumped.count && i < evidence->subjects.count; i++)
		MAP_GET(&processes, evidence->subjects.items[i].thread->process->id, bool);
	if (session)
		summary_draw_notices(page, session->source, &processes);

	if (session && page->lines.count && !evidence->watched.is_instant) {
		page_skip_line(page);
		if (evidence->exited)
			page_add_wrapped(page, STYLE_YELLOW,
					 "The process has exited. This is how it was at %s.",
					 time_format_local(evidence->at_us).text);
		summary_draw_window(page, session->source->name, session->query.window,
				    &evidence->coverage);
	}
	stuck_print_plugin(assessment, page);
}

static bool has_no_news(const struct assessment *assessment)
{
	bool is_known = assessment->status == SEVERITY_UNKNOWN && assessment->is_gap_known;
	return (assessment->status == SEVERITY_OK || is_known ||
		assessment_is_warming_up(assessment)) &&
	       !assessment->past.count && !assessment->recovered.count;
}

// `session` is NULL if there is only an error to tell.
static struct error *present(const struct invocation *call, const struct session *session,
			     const struct assessment *assessment)
{
	AUTO(output_close) struct output *output = NULL;
	struct error *err = settings.output ? output_open(settings.output, &output) : NULL;
	if (err)
		return err;
	if (output)
		output_take_stdout(output);
	bool is_silent = settings.quiet && has_no_news(assessment);
	if (format_of(call) == FORMAT_PROMETHEUS)
		stuck_print_metrics(assessment);
	else if (format_of(call) == FORMAT_JSON && !is_silent)
		stuck_print_json(assessment, session ? session->query.window : (struct window){ 0 },
				 settings.all);
	else if (!is_silent)
		print_text(call, session, assessment);
	if (output)
		return output_commit(output);
	if (fflush(stdout) || ferror(stdout))
		err = error_errno(errno, "cannot write the output");
	clearerr(stdout);
	return err;
}

// A recording that was made for this answer holds the targets and those they wait for.
static struct query query_of(const struct session *session)
{
	struct query query = session->query;
	if (session->is_temporary)
		query.targets = (struct selectors){ 0 };
	return query;
}

static struct error *load(const struct session *session, struct assessment **out)
{
	struct criteria criteria = settings.criteria;
	struct query query = query_of(session);
	criteria.options.named = &session->query.targets;
	criteria.is_temporary = session->is_temporary;
	return assessment_load(session->source, &query, &criteria, out);
}

static struct error *load_stalls(const struct session *session, struct assessment *assessment,
				 struct stalls **out)
{
	bool are_shown = !settings.state && !assessment->stuck.count &&
			 !assessment->report->evidence.watched.is_instant &&
			 settings.format != FORMAT_PROMETHEUS &&
			 !(settings.quiet && has_no_news(assessment));
	if (!are_shown && !settings.state)
		return NULL;
	struct query query = query_of(session);
	query.window = window_overlap(query.window, session->extent);
	struct error *err = stalls_load(session->source, &query, &assessment->criteria, out);
	assessment->stalls = are_shown ? *out : NULL;
	return err;
}

static struct error *load_so_far(struct source *source, const struct query *query,
				 struct assessment **out)
{
	struct session so_far = { .source = source, .query = *query, .is_temporary = true };
	so_far.query.window = WINDOW_ALL;
	return load(&so_far, out);
}

// The rules go by names, so an answer from before those have come could change.
static bool is_settled(struct source *source, const struct query *query)
{
	if (!local_is_named(source))
		return false;
	struct window extent = { 0 };
	AUTO(error_free) struct error *unread = source->extent(source, query, &extent);
	if (settings.is_for_report && window_length_us(extent) < SHORTEST_PROFILE_US)
		return false;
	AUTO(assessment_free) struct assessment *now = NULL;
	AUTO(error_free) struct error *err = load_so_far(source, query, &now);
	return !err && assessment_is_settled(now);
}

// A loop is dated from a little after the first sample, so it takes more than the threshold.
static bool is_short(struct source *source, const struct query *query)
{
	AUTO(assessment_free) struct assessment *now = NULL;
	AUTO(error_free) struct error *err = load_so_far(source, query, &now);
	if (err || now->answer == ANSWER_NO_SAMPLES || now->answer == ANSWER_TOO_SHORT ||
	    now->unsearched)
		return !err;
	return now->answer == ANSWER_CALM && !assessment_is_settled(now) &&
	       now->watched_us < settings.criteria.options.thresholds.stuck_us + START_UP_US / 4;
}

static struct error *open_session(struct invocation *call, struct session **out)
{
	struct criteria *criteria = &settings.criteria;
	bool shows_idle = settings.all || !query_wants_host(&call->query);
	struct recording recording = {
		.duration_us = criteria->options.thresholds.stuck_us + START_UP_US,
		.arguments = (const char *const[]){ "--follow-waits",
						    shows_idle ? NULL : "--no-idle-names", NULL },
		.is_enough = is_settled,
		.is_short = is_short,
	};
	if (settings.is_for_report)
		recording.duration_us = MAX(recording.duration_us, SHORTEST_PROFILE_US);
	struct session_plan plan = { .recording = &recording,
				     .burst_age_us = criteria->max_age_us,
				     .shows_idle = settings.all,
				     .allow_empty = true };
	struct error *err = session_open(call, &plan, out);
	if (err)
		return err;
	struct session *session = *out;
	if (call->at_us)
		session->query.window =
			(struct window){ call->at_us - DEFAULT_WINDOW_US, call->at_us };
	bool is_past = settings.is_for_report && !session->is_temporary && !call->dumps.count;
	criteria->is_extract = is_past || (session->is_extract && !call->at_us && !call->until_us);
	criteria->options.episodes = call->since_us || criteria->is_extract;
	criteria->options.loops = true;
	criteria->now_us = clock_us(CLOCK_REALTIME);
	if (call->at_us || call->until_us || session->is_extract || is_past)
		criteria->now_us = MIN(criteria->now_us, session->query.window.until_us);
	if (criteria->now_us > session->extent.until_us)
		criteria->failure = local_failure(session->source).cause;
	err = services_load_timeout(session->source, &session->query, &criteria->timeout_us);
	if (criteria->timeout_us && !invocation_has_time(call))
		session->query.window.since_us =
			MAX(session->query.window.since_us, session->extent.since_us);
	// A job may be given less time than the threshold, and hangs only after its start.
	if (criteria->timeout_us && settings.threshold_us < 0)
		criteria->options.thresholds.stuck_us =
			MIN(DEFAULT_THRESHOLD_US, criteria->timeout_us / 2 + 1);
	// Fresh data on one target must not vouch for another.
	struct query one = session->query;
	for (size_t i = 0; i < session->query.targets.count && !session->is_temporary && !err;
	     i++) {
		struct window extent = session->extent;
		one.targets = (struct selectors){ &session->query.targets.items[i], 1 };
		if (session->query.targets.count > 1)
			err = session->source->extent(session->source, &one, &extent);
		if (extent.until_us < criteria->now_us - criteria->max_age_us || !extent.until_us)
			criteria->unseen_target = one.targets.items->text;
	}
	return err;
}

static struct error *apply_threshold(void)
{
	if (!settings.threshold_us)
		return error_usage("--threshold must be more than 0");
	if (settings.threshold_us > 0)
		settings.criteria.options.thresholds.stuck_us = settings.threshold_us;
	return NULL;
}

static struct error *assess(struct invocation *call, struct session **session,
			    struct assessment **assessment, struct stalls **stalls)
{
	struct error *err = open_session(call, session);
	err = err ? err : load(*session, assessment);
	if (!err && !(*session)->extent.until_us && !(*assessment)->services.count)
		err = session_never_recorded(*session, call);
	return err ? err : load_stalls(*session, *assessment, stalls);
}

struct error *stuck_assess_window(struct invocation *call, int64_t threshold_us,
				  struct session **session, struct assessment **assessment,
				  struct stalls **stalls)
{
	settings.is_for_report = true;
	settings.threshold_us = threshold_us;
	struct error *err = apply_threshold();
	return err ? err : assess(call, session, assessment, stalls);
}

static struct error *run(struct invocation *call)
{
	AUTO(ledger_free) struct ledger *ledger = NULL;
	AUTO(session_close) struct session *session = NULL;
	AUTO(assessment_free) struct assessment *assessment = NULL;
	AUTO(stalls_free) struct stalls *stalls = NULL;
	if ((call->json || settings.state) && settings.format == FORMAT_PROMETHEUS)
		return error_usage("%s cannot be combined with --format prometheus",
				   call->json ? "--json" : "--state");
	struct error *err = apply_threshold();
	if (!err && settings.state)
		err = ledger_load(settings.state, &call->query.targets, &ledger);
	err = err ? err : assess(call, &session, &assessment, &stalls);
	if (err)
		return err;
	if (call->dumps.count && !assessment->report->evidence.watched.dumped.count &&
	    assessment->report->evidence.at_us)
		return error_remedy(
			error_new("%s has a profile, which does not show what each thread "
				  "waits for",
				  session->source->name),
			"`pmp top` reads it. `pmp stuck` needs dumps of threads.");
	if (ledger)
		ledger_sift(ledger, assessment, stalls);
	bool with_healthy =
		settings.all || (!assessment->stuck.count && !settings.state && !settings.quiet &&
				 (call->core || call->query.targets.count));
	AUTO(snapshot_free)
	struct snapshot *now =
		call->locals ? stuck_locals_take(session, assessment, with_healthy) : NULL;
	assessment->with_locals = now;
	assessment->by = settings.by == OWNER_COUNT ? NULL : &settings.by;
	err = present(call, session, assessment);
	if (!err && ledger)
		err = ledger_save(ledger);
	// A finding is worth more than the news that it could not be noted down.
	bool is_lost = err && assessment->status == SEVERITY_OK;
	call->status = is_lost ? SEVERITY_UNKNOWN : assessment->status;
	log_error(err);
	return NULL;
}

// A monitoring system reads only standard output, and a stale file of metrics would look healthy.
static int fail(const struct invocation *call, struct error *err)
{
	struct assessment unknown = { .report = &(struct report){ 0 },
				      .criteria.options = settings.criteria.options,
				      .answer = ANSWER_ERROR,
				      .status = SEVERITY_UNKNOWN,
				      .error = err->message };
	log_error(present(call, NULL, &unknown));
	struct stat out, log;
	bool is_one_stream = !fstat(STDOUT_FILENO, &out) && !fstat(STDERR_FILENO, &log) &&
			     out.st_dev == log.st_dev && out.st_ino == log.st_ino;
	if (format_of(call) != FORMAT_TEXT || !is_one_stream) {
		log_error(err);
		return SEVERITY_UNKNOWN;
	}
	if (err->remedy)
		log_notice("%s", err->remedy);
	error_free(err);
	return SEVERITY_UNKNOWN;
}

static struct error *parse_patterns(const struct flag *flag, const char *text, void *field)
{
	struct pattern *pattern = NULL;
	// An unset shell variable must not silence every finding.
	struct error *err = *text ? pattern_new(text, &pattern) : error_usage("the value is empty");
	if (!err)
		PUSH((struct patterns *)field, pattern);
	return err;
}

static void release_patterns(void *field)
{
	struct patterns *patterns = field;
	FOR_EACH(pattern, patterns)
		pattern_free(*pattern);
	free(patterns->items);
	*patterns = (struct patterns){ 0 };
}

static const struct flag_type flag_patterns = { parse_patterns, release_patterns };

#define FIELD(name) offsetof(struct settings, name)

static const struct flag flags[] = {
	{ "threshold", "DURATION", "How long counts as stuck (default: 30s)", &flag_duration,
	  FIELD(threshold_us) },
	{ "critical", "DURATION", "Any finding this old is critical", &flag_duration,
	  FIELD(criteria.options.thresholds.critical_us) },
	{ "all", NULL, "Show the healthy threads too", &flag_switch, FIELD(all), 'a' },
	{ "by", "unit|container|name", "Begin with a table of what is stuck or running in each",
	  &flag_choice, FIELD(by) },
	{ "ignore", "REGEX", "Drop findings whose process, thread or a frame matches",
	  &flag_patterns, FIELD(criteria.ignore) },
	{ "state", "FILE", "Report each incident once, and its end; remember it here", &flag_text,
	  FIELD(state) },
	{ "quiet", NULL, "Print nothing when all is well", &flag_switch, FIELD(quiet), 'q' },
	{ "max-age", "DURATION", "Older data is status 3 (default: 15m)", &flag_duration,
	  FIELD(criteria.max_age_us) },
	{ "format", "text|json|prometheus", "What to print", &flag_choice, FIELD(format) },
	{ "output", "FILE", "Replace this file with it, atomically", &flag_text, FIELD(output),
	  'o' },
	{ 0 },
};

const struct command command_stuck = {
	.name = "stuck",
	.operands = "[TARGET... | CORE | DUMP...]",
	.summary = "Find threads that are hung, spinning or blocked, and say why",
	.examples = {
		{ "pmp stuck 812 --threshold 5s", "Is process 812 getting anywhere?" },
		{ "pmp stuck --host-wide --by unit", "Is anything on this host stuck?" },
		{ "pmp stuck --quiet --state stuck.state", "For cron: mail each hang once" },
		{ "pmp stuck jstack1.txt jstack2.txt", "Judge what other tools printed" },
		{ "pmp stuck --since 1d", "Also the hangs that have ended" },
		{ "pmp stuck --format prometheus -o pmp.prom", "For node_exporter" },
	},
	.takes = TAKES_REPORT | TAKES_CORE | TAKES_LOCALS,
	.flags = flags,
	.settings = &settings,
	.run = run,
	.fail = fail,
};
