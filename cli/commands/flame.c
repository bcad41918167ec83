#include "cli/commands/baseline.h"
#include "cli/formats/flame/flame_graph.h"
#include "cli/query/listing.h"
#include "cli/render/output.h"
#include "cli/views/summary.h"
#include <fnmatch.h>
#include <string.h>

enum format {
	FORMAT_BY_NAME = -1,
	FORMAT_HTML,
	FORMAT_SVG,
};

static struct settings {
	const char *output;
	enum format format;
	struct baseline baseline;
	struct texts folders;
	bool omits_source;
} settings = { .format = FORMAT_BY_NAME };

static const struct flag flags[] = {
	{ "output", "FILE", "Where to write (default: standard output)", &flag_text,
	  offsetof(struct settings, output), 'o' },
	{ "format", "html|svg", "The default is svg if FILE ends in .svg, else html", &flag_choice,
	  offsetof(struct settings, format) },
	BASELINE_FLAG(offsetof(struct settings, baseline)),
	{ "source-dir", "DIR", "Look for source files here; may be repeated", &flag_texts,
	  offsetof(struct settings, folders) },
	{ "no-source", NULL, "Leave the source of hot lines out of the page", &flag_switch,
	  offsetof(struct settings, omits_source) },
	{ 0 },
};

static struct error *run(struct invocation *call)
{
	AUTO(session_close) struct session *session = NULL;
	AUTO(profile_free) struct profile *before = NULL;
	AUTO(profile_free) struct profile *after = NULL;
	call->query.with_tasks = call->query.mode == MODE_WALL;
	if (!settings.output && isatty(STDOUT_FILENO))
		return error_remedy(error_usage("a flame graph needs a file"),
				    "Add -o flame.html.");
	if (settings.format == FORMAT_BY_NAME) {
		const char *path = settings.output ? settings.output : "";
		settings.format = fnmatch("*.svg", path, FNM_CASEFOLD) ? FORMAT_HTML : FORMAT_SVG;
		if (!fnmatch("*.@(png|jpg|jpeg|pdf|json|db)", path, FNM_EXTMATCH | FNM_CASEFOLD))
			return error_usage("a flame graph is .html or .svg, not %s",
					   strrchr(path, '.'));
	}

	struct error *err = listing_check_folders(settings.folders.items, settings.folders.count);
	err = err ? err : session_open(call, NULL, &session);
	if (err)
		return err;
	struct window window = window_overlap(session->query.window, session->extent);
	if (settings.format == FORMAT_HTML)
		session->query.interval_us = graph_interval_us(session->source, window);
	if (baseline_is_given(&settings.baseline))
		err = baseline_load(&settings.baseline, call, session, &before, &after);
	else
		err = profile_load(session->source, &session->query, &after);
	AUTO(output_close) struct output *output = NULL;
	err = err ? err : output_open(settings.output, &output);
	if (err)
		return err;
	const char *name = session->source->name, *other = settings.baseline.db;
	const char *names[SIDE_COUNT] = { [BEFORE] = other ? other : name, [AFTER] = name };
	AUTO(graph_free) struct graph *graph = graph_new(before, after, names);
	graph->source_folders = settings.folders;
	graph->omits_source = settings.omits_source;
	if (settings.format == FORMAT_SVG)
		graph_write_svg(graph, output->file);
	else
		graph_write_html(graph, output->file);
	summary_warn_if_empty(after);
	return output_commit(output);
}

const struct command command_flame = {
	.name = "flame",
	.operands = "[TARGET...]",
	.summary = "Draw a flame graph, as a self-contained page or as SVG",
	.examples = {
		{ "pmp flame -o flame.html", "The last five minutes, as a page to explore" },
		{ "pmp flame postgres --since 1h --mode cpu -o cpu.svg",
		  "An hour of CPU time, as a picture" },
		{ "pmp flame --baseline 1d -o change.html", "What changed since yesterday" },
	},
	.takes = TAKES_REPORT & ~TAKES_JSON,
	.flags = flags,
	.settings = &settings,
	.run = run,
};
