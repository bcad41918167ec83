#include "cli/commands/session.h"
#include "cli/query/search.h"
#include "cli/views/call_tree.h"
#include "cli/views/summary.h"

enum {
	MOST_LEVELS = 2000 // The views recurse.
};

struct settings {
	bool callers;
	double least_percent;
};

static const struct settings defaults = { .least_percent = 1 };

static const struct flag flags[] = {
	{ "callers", NULL, "Show who calls, instead of what is called", &flag_switch,
	  offsetof(struct settings, callers) },
	{ "min", "PERCENT", "Leave out branches below this share of the tree (default: 1)",
	  &flag_percent, offsetof(struct settings, least_percent) },
	{ 0 },
};

static struct error *run(struct invocation *call)
{
	const struct settings *settings = call->settings;
	const char *function = NULL;
	AUTO(session_close) struct session *session = NULL;
	AUTO(profile_free) struct profile *profile = NULL;
	AUTO(free) bool *chosen = NULL;
	struct error *err = session_open_with_function(call, false, &function, &session);
	err = err ? err : profile_load(session->source, &session->query, &profile);
	if (!err && function)
		err = search_functions(profile, function, &chosen);
	if (err)
		return err;
	enum direction direction = settings->callers ? TOWARD_CALLERS : TOWARD_CALLEES;
	AUTO(tree_free)
	struct tree *tree =
		tree_new(profile, chosen, direction, settings->least_percent, MOST_LEVELS);
	AUTO(free)
	char *cut = xasprintf(
		"The tree is too large, so it ends at level %zu. Raise --min, or name a FUNCTION.",
		tree->cut_level);
	if (tree->cut_level)
		profile_add_notice(profile, cut);
	if (call->json) {
		AUTO(json_object_put) json_object *document = summary_document(profile);
		document_set(document, "direction",
			     document_text(settings->callers ? "callers" : "callees"));
		document_set(document, "rows", call_tree_json(tree));
		document_print(document);
		return NULL;
	}
	AUTO(page_free) struct page *page = page_for_stdout();
	summary_draw(page, session->source->name, profile);
	call_tree_draw(tree, page);
	summary_draw_notes(page, profile);
	page_print(page);
	return NULL;
}

static const struct example examples[] = {
	{ "pmp calls", "The whole tree, from main down" },
	{ "pmp calls handle_request", "Where one function's time goes" },
	{ "pmp calls memcpy --callers", "Who calls it" },
	{ 0 },
};

const struct command command_calls = {
	.name = "calls",
	.operands = "[FUNCTION] [TARGET...]",
	.summary = "Show the call tree, or a function's callers",
	.examples = examples,
	.takes = TAKES_REPORT,
	.keeps_words = true,
	.flags = flags,
	.defaults = &defaults,
	.settings_size = sizeof defaults,
	.run = run,
};
