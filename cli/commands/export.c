#include "cli/commands/session.h"
#include "cli/formats/export/extract.h"
#include "cli/formats/export/writers.h"
#include "cli/render/output.h"
#include "cli/views/summary.h"
#include "common/store/store.h"
#include <fnmatch.h>

enum format {
	FORMAT_BY_NAME = -1,
	FORMAT_FOLDED,
	FORMAT_PPROF,
	FORMAT_SPEEDSCOPE,
	FORMAT_CSV,
	FORMAT_SQLITE,
	FORMAT_COUNT,
};

static const char *const file_names[FORMAT_COUNT] = {
	[FORMAT_FOLDED] = "*.@(folded|collapsed|txt)", [FORMAT_PPROF] = "*.@(pprof|pb.gz|pb|prof)",
	[FORMAT_SPEEDSCOPE] = "*.@(json|speedscope)",  [FORMAT_CSV] = "*.csv",
	[FORMAT_SQLITE] = "*.@(db|sqlite|sqlite3)",
};

static struct settings {
	enum format format;
	const char *output;
	enum unit unit;
} settings = { .format = FORMAT_BY_NAME };

static const struct flag flags[] = {
	{ "format", "folded|pprof|speedscope|csv|sqlite",
	  "The default is by the name of FILE, else folded", &flag_choice,
	  offsetof(struct settings, format) },
	{ "output", "FILE", "Where to write (default: standard output)", &flag_text,
	  offsetof(struct settings, output), 'o' },
	{ "count", "auto|us|samples", "What folded stacks count: microseconds or samples",
	  &flag_choice, offsetof(struct settings, unit) },
	{ 0 },
};

static struct error *run(struct invocation *call)
{
	AUTO(session_close) struct session *session = NULL;
	AUTO(output_close) struct output *output = NULL;
	for (enum format format = FORMAT_FOLDED; settings.output && format < FORMAT_COUNT; format++)
		if (settings.format == FORMAT_BY_NAME &&
		    fnmatch(file_names[format], settings.output, FNM_EXTMATCH | FNM_CASEFOLD) == 0)
			settings.format = format;
	if (settings.format == FORMAT_BY_NAME)
		settings.format = FORMAT_FOLDED;
	bool is_database = settings.format == FORMAT_SQLITE;
	if ((is_database || settings.format == FORMAT_PPROF) && output_is_stdout(settings.output) &&
	    isatty(STDOUT_FILENO))
		return error_remedy(error_usage("this format is binary, and not for a terminal"),
				    "Add -o FILE.");
	if (settings.unit != UNIT_AUTO && settings.format != FORMAT_FOLDED)
		return error_usage("--count is only for --format folded");

	call->query.keeps_threads = true;
	struct error *err =
		session_open(call, &(struct session_plan){ .shows_idle = true }, &session);
	err = err ? err
		  : output_open_copy(settings.output, session->source->name, is_database, &output);
	if (err)
		return err;
	AUTO(store_close) sqlite3 *copy = NULL;
	if (is_database) {
		err = extract_window(session->source, &session->query, &copy);
		err = err ? err : output_write_database(output, copy);
		return err ? err : output_commit(output);
	}
	AUTO(profile_free) struct profile *profile = NULL;
	if ((err = profile_load(session->source, &session->query, &profile)))
		return err;
	if (settings.format == FORMAT_FOLDED)
		export_folded(profile, settings.unit, output->file);
	else if (settings.format == FORMAT_PPROF)
		export_pprof(profile, output->file);
	else if (settings.format == FORMAT_SPEEDSCOPE)
		export_speedscope(profile, output->file);
	else
		export_csv(profile, output->file);
	summary_warn_if_empty(profile);
	return output_commit(output);
}

const struct command command_export = {
	.name = "export",
	.operands = "[TARGET...]",
	.summary = "Write a profile for other tools, or a smaller copy of the database",
	.examples = {
		{ "pmp export --format folded | flamegraph.pl > flame.svg",
		  "Stacks for any tool that takes them" },
		{ "pmp export --mode cpu -o cpu.pprof", "CPU time for `go tool pprof`" },
		{ "pmp export mysqld --since 02:55 --until 03:10 -o incident.db",
		  "A small database to attach to a ticket" },
	},
	.takes = TAKES_REPORT & ~TAKES_JSON,
	.flags = flags,
	.settings = &settings,
	.run = run,
};
