#include "cli/commands/command.h"
#include "cli/commands/recording.h"
#include "cli/query/naming.h"
#include "cli/render/table.h"
#include "common/check.h"
#include "common/text.h"
#include <errno.h>
#include <fcntl.h>
#include <sys/wait.h>

// Long enough to meet the modules that a busy thread runs in.
#define TRIAL_US (500 * MILLISECOND_US)

enum {
	STATUS_COLUMNS = 9,
	NAME_COLUMNS = 15,
};

// Appends the answers of `pmpd probe`. `database` may be NULL.
static struct error *probe(const struct selectors *targets, const char *database,
			   struct checks *checks)
{
	int ends[2], status = 0;
	if (pipe2(ends, O_CLOEXEC))
		return error_errno(errno, "cannot start pmpd");
	AUTO(close) int read_end = ends[0], write_end = ends[1];
	pid_t pid = fork();
	if (pid < 0)
		return error_errno(errno, "cannot start pmpd");
	if (pid == 0) {
		dup2(write_end, STDOUT_FILENO);
		recording_exec_pmpd(
			(const char *[]){ "probe", database ? "--db" : NULL, database, NULL }, NULL,
			targets);
	}
	close_auto(&write_end);
	FILE *file = fdopen(TAKE_FD(read_end), "r");
	if (!file)
		abort(); // Out of memory.
	checks_read(file, checks);
	fclose(file);
	waitpid(pid, &status, 0);
	if (WIFSIGNALED(status))
		return error_new("pmpd was killed by signal %d", WTERMSIG(status));
	return status ? error_new("pmpd could not make its checks") : NULL;
}

static bool has(const struct checks *checks, enum check_status status, const char *name)
{
	FOR_EACH(check, checks)
		if (check->status == status && (!name || text_equal(check->name, name)))
			return true;
	return false;
}

static void print_json(const struct checks *checks)
{
	static const struct column columns[] = {
		{ .key = "name" }, { .key = "status" }, { .key = "detail" }, { .key = "fix" }
	};
	AUTO(table_free) struct table *table = table_new(columns, ARRAY_SIZE(columns));
	AUTO(json_object_put)
	json_object *document = document_new((struct window){ 0 }, &(struct coverage){ 0 });
	FOR_EACH(check, checks)
		TABLE_ADD(table, TEXT_CELL(check->name),
			  TEXT_CELL(check_status_names[check->status]), TEXT_CELL(check->detail),
			  TEXT_CELL(check->fix));
	document_set(document, "checks", table_json(table));
	document_print(document);
}

static void print_text(const struct checks *checks)
{
	static const enum style styles[] = { STYLE_GREEN, STYLE_YELLOW, STYLE_RED };
	AUTO(page_free) struct page *page = page_for_stdout();
	FOR_EACH(check, checks) {
		page_add(page, styles[check->status], "%-*s", STATUS_COLUMNS,
			 check_status_names[check->status]);
		page_add(page, STYLE_BOLD, "%-*s", NAME_COLUMNS, check->name);
		page_add_wrapped(page, STYLE_PLAIN, "%s", check->detail);
		if (!check->fix)
			continue;
		page_add(page, STYLE_PLAIN, "%*s", STATUS_COLUMNS + NAME_COLUMNS, "");
		page_add_wrapped(page, STYLE_CYAN, "%s", check->fix);
	}
	page_print(page);
}

static struct error *run(struct invocation *call)
{
	AUTO(checks_clear) struct checks checks = { 0 };
	struct error *err = probe(&call->query.targets, call->db, &checks);
	if (err)
		return err;
	if (has(&checks, CHECK_OK, "target")) {
		static const struct recording trial = { .duration_us = TRIAL_US,
							.is_silent = true };
		AUTO(source_close) struct source *source = NULL;
		err = recording_run(&trial, &call->query, &source);
		err = err ? err : naming_check(source, &checks);
		if (err)
			checks_add(&checks, CHECK_FAILED, "symbols", err->remedy, "%s",
				   err->message);
		error_free(err);
	}
	if (call->json)
		print_json(&checks);
	else
		print_text(&checks);
	call->status = has(&checks, CHECK_FAILED, NULL);
	return NULL;
}

const struct command command_doctor = {
	.name = "doctor",
	.operands = "[TARGET...]",
	.summary = "Check what can be recorded here, and say how to fix what cannot",
	.examples = {
		{ "pmp doctor", "What this user can do on this host" },
		{ "pmp doctor nginx", "Also whether nginx can be watched, and has symbols" },
	},
	.takes = TAKES_TARGET | TAKES_DB | TAKES_JSON,
	.run = run,
};
