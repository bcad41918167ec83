#include "cli/commands/session.h"
#include "cli/query/local.h"
#include "cli/query/past.h"
#include "cli/screen/screen.h"
#include "cli/verdict/verdict.h"
#include "cli/views/overview.h"
#include "cli/views/ranked_rows.h"
#include "cli/views/stuck/owners.h"
#include "cli/views/summary.h"
#include <errno.h>

enum {
	DEFAULT_ROWS = 20,
	DEFAULT_STACKS = 10,
	IDLE_STACKS = 5,
};

static struct settings {
	enum grouping by; // GROUPING_COUNT if not given.
	enum order order;
	int rows; // -1 if not given.
	bool once;
	int64_t record_us, threshold_us;
} settings = { .by = GROUPING_COUNT,
	       .rows = -1,
	       .record_us = 5 * SECOND_US,
	       .threshold_us = DEFAULT_THRESHOLD_US };

static const struct flag flags[] = {
	{ "by", GROUPING_CHOICES, "What a row is (default: place, in JSON function)", &flag_choice,
	  offsetof(struct settings, by) },
	{ "sort", "self|total", "By time in a function itself (default), or with its callees",
	  &flag_choice, offsetof(struct settings, order) },
	{ "rows", "ROWS", "How many to show; 0 is all (default: 20, in JSON all)", &flag_count,
	  offsetof(struct settings, rows), 'n' },
	{ "once", NULL, "Print a table instead of the live screen", &flag_switch,
	  offsetof(struct settings, once) },
	{ "for", "DURATION", "How long to record if nothing else is (default: 5s)", &flag_duration,
	  offsetof(struct settings, record_us) },
	{ "threshold", "DURATION", "How long counts as stuck (default: 30s)", &flag_duration,
	  offsetof(struct settings, threshold_us) },
	{ 0 },
};

static struct error *print_once(const struct invocation *call, const struct session *session)
{
	AUTO(profile_free) struct profile *profile = NULL;
	struct error *err = profile_load(session->source, &session->query, &profile);
	AUTO(assessment_free) struct assessment *hangs = NULL;
	struct criteria criteria = { .options.thresholds.stuck_us = settings.threshold_us };
	bool has_owners = grouping_is_by_owner(settings.by);
	enum owner_kind owner = has_owners ? grouping_owner(settings.by) : OWNER_NAME;
	if (!err && (has_owners || (profile->is_host && !call->json)) && settings.threshold_us &&
	    local_is(session->source))
		err = assessment_load(session->source, &session->query, &criteria, &hangs);
	if (err)
		return err;
	AUTO(ranking_free)
	struct ranking *ranking = ranking_new(profile, settings.by, settings.order);
	size_t limit = settings.rows > 0 ? (size_t)settings.rows : SIZE_MAX;
	if (call->json) {
		AUTO(json_object_put) json_object *document = summary_document(profile);
		AUTO(table_free) struct table *table = ranked_rows_table(ranking, limit);
		document_set(document, "by", document_text(grouping_names[ranking->by]));
		if (hangs)
			document_set(document, "stuck", owners_json(hangs, owner, true));
		document_set(document, "rows", table_json(table));
		document_print(document);
		return NULL;
	}
	if (settings.rows < 0)
		limit = settings.by == BY_STACK ? DEFAULT_STACKS : DEFAULT_ROWS;
	AUTO(page_free) struct page *page = page_for_stdout();
	AUTO(profile_free) struct profile *past = past_load(session->source, profile);
	if (hangs && hangs->stuck.count) {
		owners_draw(hangs, owner, true, page);
		page_skip_line(page);
	}
	overview_draw(page, profile, past);
	summary_draw_source(page, session->source->name, profile);
	ranked_rows_draw(ranking, limit, page);
	summary_draw_warnings(page, profile);

	AUTO(profile_free) struct profile *idle = NULL;
	struct query wall = session->query;
	wall.mode = MODE_WALL;
	wall.with_tasks = true;
	if (!profile->samples.count && profile->idle_us > 0)
		err = profile_load(session->source, &wall, &idle);
	if (idle) {
		AUTO(ranking_free) struct ranking *stacks = ranking_new(idle, BY_STACK, ORDER_SELF);
		page_add_wrapped(page, STYLE_PLAIN,
				 "This is where they waited (--mode wall --by stack):");
		ranked_rows_draw(stacks, IDLE_STACKS, page);
	}
	page_print(page);
	return err;
}

static struct error *run(struct invocation *call)
{
	struct recording recording = { .duration_us = settings.record_us };
	AUTO(session_close) struct session *session = NULL;
	if (settings.by == GROUPING_COUNT)
		settings.by = call->json ? BY_FUNCTION : BY_PLACE;
	call->query.keeps_threads = grouping_needs_threads(settings.by);
	call->query.with_tasks = call->query.mode == MODE_WALL && settings.by == BY_STACK;
	struct error *err = session_open(call, &(struct session_plan){ &recording }, &session);
	if (err)
		return err;
	if (session->is_live && !settings.once && !call->json && !call->until_us && !call->at_us &&
	    screen_is_possible()) {
		err = screen_run(session->source, &session->query, settings.by, settings.order,
				 settings.threshold_us);
		if (!err || err->code != ENOTTY)
			return err;
		error_free(err);
	}
	return print_once(call, session);
}

const struct command command_top = {
	.name = "top",
	.operands = "[TARGET... | DUMP...]",
	.summary = "Show where the time goes, by function, line, thread, wait or stack",
	.examples = {
		{ "pmp top 812", "The hot functions of process 812" },
		{ "pmp top postgres --by wait", "What PostgreSQL is waiting for" },
		{ "pmp top gunicorn --by peer", "Whom its requests wait for" },
		{ "pmp top --by stack --mode wall", "Whole stacks, idle ones too" },
		{ "pmp top --since 03:00 --until 03:10", "Ten minutes of the past" },
	},
	.takes = TAKES_REPORT,
	.flags = flags,
	.settings = &settings,
	.run = run,
};
