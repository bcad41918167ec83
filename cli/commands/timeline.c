#include "cli/commands/session.h"
#include "cli/views/chart.h"
#include "cli/views/restarts.h"
#include "cli/views/stuck/stuck.h"
#include "cli/views/summary.h"
#include "common/times.h"

enum {
	MOST_ROWS = 2000,
};

static struct settings {
	int64_t interval_us; // -1 if not given.
	int64_t threshold_us;
} settings = { .interval_us = -1, .threshold_us = DEFAULT_THRESHOLD_US };

static const struct flag flags[] = {
	{ "interval", "DURATION", "The length of a row (default: what gives about 30)",
	  &flag_duration, offsetof(struct settings, interval_us) },
	{ "threshold", "DURATION", "How long counts as a stuck episode (default: 30s)",
	  &flag_duration, offsetof(struct settings, threshold_us) },
	{ 0 },
};

static struct error *run(struct invocation *call)
{
	struct session_plan plan = { .around_us = DEFAULT_WINDOW_US };
	AUTO(session_close) struct session *session = NULL;
	AUTO(profile_free) struct profile *profile = NULL;
	AUTO(assessment_free) struct assessment *episodes = NULL;
	struct error *err = session_open(call, &plan, &session);
	if (err)
		return err;
	int64_t length_us =
		window_length_us(window_overlap(session->query.window, session->extent));
	if (!call->json && !invocation_has_time(call))
		session->query.window = window_overlap(session->query.window, session->extent);
	int64_t least_us = MAX(SECOND_US, length_us / MOST_ROWS), given_us = settings.interval_us;
	if (given_us >= 0 && given_us < least_us)
		return error_usage("--interval must be at least %s for this window",
				   duration_format(least_us).text);
	session->query.interval_us =
		given_us > 0 ? given_us : timeline_choose_interval_us(length_us, CHART_ROWS);

	err = profile_load(session->source, &session->query, &profile);
	struct criteria criteria = { .options = { { settings.threshold_us }, .episodes = true } };
	if (!err && settings.threshold_us)
		err = assessment_load(session->source, &session->query, &criteria, &episodes);
	AUTO(restarts_clear) struct restarts restarts = { 0 };
	if (!err)
		err = services_load_restarts(session->source, profile->catalog, &session->query,
					     &restarts);
	if (err)
		return err;
	AUTO(timeline_free) struct timeline *timeline = timeline_new(profile);
	if (call->json) {
		AUTO(json_object_put) json_object *document = summary_document(profile);
		document_set(document, "interval_seconds",
			     document_seconds((double)profile->query.interval_us));
		document_set(document, "rows", chart_json(timeline));
		document_set(document, "episodes",
			     episodes ? stuck_findings_json(episodes, false) : NULL);
		document_set(document, "restarts", restarts_json(&restarts));
		document_print(document);
		return NULL;
	}
	AUTO(page_free) struct page *page = page_for_stdout();
	summary_draw(page, session->source->name, profile);
	chart_draw(timeline, episodes, &restarts, page);
	summary_draw_notes(page, profile);
	page_print(page);
	return NULL;
}

const struct command command_timeline = {
	.name = "timeline",
	.operands = "[TARGET...]",
	.summary = "Show what the threads were doing over time",
	.examples = {
		{ "pmp timeline --since 12h", "Find when the trouble began" },
		{ "pmp timeline --at 03:00", "The five minutes around it" },
		{ "pmp timeline postgres --interval 1m", "One server, minute by minute" },
	},
	.takes = TAKES_REPORT,
	.flags = flags,
	.settings = &settings,
	.run = run,
};
