#include "cli/commands/session.h"
#include "cli/query/listing.h"
#include "cli/query/search.h"
#include "cli/views/lines.h"
#include "cli/views/summary.h"

static struct settings {
	struct texts folders;
} settings;

static const struct flag flags[] = {
	{ "source-dir", "DIR", "Look for source files here; may be repeated", &flag_texts,
	  offsetof(struct settings, folders) },
	{ 0 },
};

static struct error *run(struct invocation *call)
{
	const struct texts *folders = &settings.folders;
	const char *function = NULL;
	AUTO(session_close) struct session *session = NULL;
	AUTO(profile_free) struct profile *profile = NULL;
	AUTO(free) bool *chosen = NULL;
	struct error *err = listing_check_folders(folders->items, folders->count);
	err = err ? err : session_open_with_function(call, true, &function, &session);
	err = err ? err : profile_load(session->source, &session->query, &profile);
	err = err ? err : search_functions(profile, function, &chosen);
	if (err)
		return err;
	AUTO(ranking_free) struct ranking *ranking = ranking_new(profile, BY_LINE, ORDER_SELF);
	struct lines_request request = { ranking, chosen, folders->items, folders->count };
	if (!lines_are_known(&request))
		return error_remedy(
			error_new("no line numbers were recorded for %s", function),
			"Build it with -g, or install its debug symbols, and record again.");
	if (call->json) {
		AUTO(json_object_put) json_object *document = summary_document(profile);
		document_set(document, "rows", lines_json(&request));
		document_print(document);
		return NULL;
	}
	AUTO(page_free) struct page *page = page_for_stdout();
	summary_draw(page, session->source->name, profile);
	lines_draw(&request, page);
	summary_draw_notes(page, profile);
	page_print(page);
	return NULL;
}

const struct command command_source = {
	.name = "source",
	.operands = "FUNCTION [TARGET...]",
	.summary = "Show a function's source, with the time of each line",
	.examples = {
		{ "pmp source parse_row", "Which of its lines are hot" },
		{ "pmp source Queue::push --source-dir .", "With the files from this checkout" },
	},
	.takes = TAKES_REPORT,
	.keeps_words = true,
	.flags = flags,
	.settings = &settings,
	.run = run,
};
