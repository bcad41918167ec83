#include "cli/formats/import/import.h"
#include "cli/commands/command.h"
#include "cli/render/output.h"
#include "cli/render/table.h"
#include <math.h>
#include <sys/stat.h>

static struct settings {
	const char *db;
	struct import_options options;
} settings;

struct file {
	const char *name;
	struct import_report report;
	const char *remedy; // If it has no stacks.
};

struct files {
	struct file *items;
	size_t count, capacity;
};

static const struct flag flags[] = {
	{ "db", "NEW", "The database to create", &flag_text, offsetof(struct settings, db) },
	{ "format", IMPORT_FORMATS, "What the files are (default: auto)", &flag_choice,
	  offsetof(struct settings, options.format) },
	{ "interval", "DURATION", "The time that a dump (default: 1s) or a count stands for",
	  &flag_duration, offsetof(struct settings, options.interval_us) },
	{ "full-names", NULL, "Keep parameters and template arguments", &flag_switch,
	  offsetof(struct settings, options.full_names) },
	{ 0 },
};

static struct error *check_understood(const struct files *files)
{
	size_t skipped = 0;
	FOR_EACH(file, files) {
		if (file->report.format)
			return NULL;
		skipped += file->report.skipped_lines + file->report.read_lines;
	}
	struct error *err =
		error_new("found no stacks in %s (skipped %zu line%s), so nothing was written",
			  files->count == 1 ? files->items->name : "these files", skipped,
			  skipped == 1 ? "" : "s");
	return error_remedy(err, "%s", files->items->remedy);
}

static void add_count(struct page *page, const char *before, double count, const char *noun)
{
	page_add(page, STYLE_PLAIN, "%s%.0f %s%s", before, count, noun,
		 round(count) == 1 ? "" : "s");
}

static void print_text(const struct files *files)
{
	AUTO(page_free) struct page *page = page_new(0);
	FOR_EACH(file, files) {
		const struct import_report *report = &file->report;
		page_add(page, STYLE_BOLD, "%s: ", file->name);
		if (report->format) {
			page_add(page, STYLE_PLAIN, "%s", report->format);
			add_count(page, ", ", report->samples, report->dumps ? "stack" : "sample");
			if (report->dumps)
				add_count(page, " in ", (double)report->dumps, "dump");
		} else {
			page_add(page, STYLE_YELLOW, "no stacks found");
		}
		add_count(page, "; read ", (double)report->read_lines, "line");
		page_add(page, STYLE_PLAIN, ", skipped %zu", report->skipped_lines);
		if (report->skipped_lines)
			page_add(page, STYLE_PLAIN, " (the first is line %zu)",
				 report->first_skipped_line);
		page_end_line(page);
	}
	page_add(page, STYLE_DIM, "Next: pmp top --db %s --mode wall", settings.db);
	page_end_line(page);
	page_print(page);
}

static void print_json(const struct files *files)
{
	static const struct column columns[] = {
		{ .key = "file" },    { .key = "format" },     { .key = "dumps" },
		{ .key = "samples" }, { .key = "read_lines" }, { .key = "skipped_lines" },
	};
	AUTO(table_free) struct table *table = table_new(columns, ARRAY_SIZE(columns));
	FOR_EACH(file, files)
		TABLE_ADD(table, TEXT_CELL(file->name), TEXT_CELL(file->report.format),
			  CELL(ID, file->report.dumps), CELL(COUNT, file->report.samples),
			  CELL(COUNT, file->report.read_lines),
			  CELL(COUNT, file->report.skipped_lines));
	AUTO(json_object_put)
	json_object *document = document_new((struct window){ 0 }, &(struct coverage){ 0 });
	document_set(document, "files", table_json(table));
	document_print(document);
}

static struct error *run(struct invocation *call)
{
	AUTO(builder_free) struct builder *builder = NULL;
	struct files files = { 0 };
	struct stat st;
	if (output_is_stdout(settings.db))
		return error_usage("--db must name the database to create");
	if (!call->words.count && isatty(STDIN_FILENO))
		return error_usage("give a FILE to import, or pipe one in");
	if (settings.options.interval_us > DAY_US)
		return error_usage("--interval can be at most a day");
	if (!stat(settings.db, &st) && (st.st_size || !S_ISREG(st.st_mode)))
		return error_remedy(
			error_new("%s exists already, and was left untouched", settings.db),
			"Give a new path with --db. One import can read many files.");

	if (!call->words.count)
		PUSH(&call->words, "-");
	struct error *err = builder_new(&builder);
	for (size_t i = 0; i < call->words.count && !err; i++) {
		AUTO(input_free) struct input *input = NULL;
		if ((err = input_load(call->words.items[i], &input)))
			break;
		struct import_report report = import_read(input, &settings.options, builder);
		PUSH(&files,
		     { input->name, report, report.format ? NULL : import_diagnose(input) });
	}
	err = err ? err : check_understood(&files);

	AUTO(output_close) struct output *output = NULL;
	sqlite3 *db = NULL;
	err = err ? err : builder_finish(builder, &db);
	err = err ? err : output_open(settings.db, &output);
	err = err ? err : output_write_database(output, db);
	err = err ? err : output_commit(output);
	if (!err && call->json)
		print_json(&files);
	else if (!err)
		print_text(&files);
	free(files.items);
	return err;
}

const struct command command_import = {
	.name = "import",
	.operands = "[FILE...] --db NEW",
	.summary = "Make a database from other tools' stack dumps and profiles",
	.examples = {
		{ "pmp import backtraces.txt --db hang.db",
		  "Dumps from gdb, Java, Python, Go or Ruby" },
		{ "perf script | pmp import --db perf.db", "Samples from perf" },
	},
	.takes = TAKES_JSON,
	.keeps_words = true,
	.flags = flags,
	.settings = &settings,
	.run = run,
};
