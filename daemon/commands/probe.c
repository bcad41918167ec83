// The part of `pmp doctor` that has to touch a process.
#include "common/store/store.h"
#include "common/text.h"
#include "daemon/commands/commands.h"
#include "daemon/commands/probe_host.h"
#include "daemon/sandbox/filter.h"
#include "daemon/select/finder.h"
#include "daemon/target/access.h"
#include <errno.h>
#include <libgen.h>
#include <string.h>
#include <sys/wait.h>

// pmpd creates missing folders, so the nearest one that exists decides.
static struct error *check_writable(const char *path)
{
	AUTO(free) char *copy = xstrdup(path);
	char *nearest = copy;
	while (eaccess(nearest, W_OK) != 0) {
		if (errno != ENOENT || text_equal(nearest, "."))
			return error_remedy(error_errno(errno, "cannot write %s", nearest),
					    "Choose another place with --db or $PMP_DB.");
		nearest = dirname(nearest);
	}
	return NULL;
}

static void probe_database(struct checks *checks, const char *path)
{
	AUTO(store_close) sqlite3 *db = NULL;
	struct error *err = check_writable(path);
	if (!err && access(path, F_OK) == 0)
		err = store_open_reader(path, &db);
	if (err)
		probe_add_failure(checks, "database", err);
	else
		checks_add(checks, CHECK_OK, "database", NULL, "%s can be %s", path,
			   db ? "written" : "created");
	if (geteuid() != 0 && eaccess(STORE_SYSTEM_PATH, R_OK) != 0 && errno == EACCES)
		checks_add(checks, CHECK_LIMITED, "database",
			   "Run `sudo usermod -aG pmp $USER`, and log in again.",
			   "the system's, %s, cannot be read", STORE_SYSTEM_PATH);
}

static void probe_sandbox(struct checks *checks)
{
	pid_t child = fork();
	if (child == 0) {
		struct error *err = filter_recorder(0);
		_exit(err ? err->code : 0);
	}
	int status = 0;
	int code = child < 0 || waitpid(child, &status, 0) < 0 ? errno
		   : WIFEXITED(status)                         ? WEXITSTATUS(status)
							       : EPERM;
	if (code)
		checks_add(checks, CHECK_LIMITED, "sandbox", FILTER_REMEDY,
			   "no seccomp filter (%s), so " FILTER_MISSING, strerror(code));
	else
		checks_add(checks, CHECK_OK, "sandbox", NULL,
			   "pmpd cannot write to a process, run a program or use the network");
}

// Hundreds of workers would all fail alike, so only the first of each kind is told.
static void probe_found(struct checks *checks, const struct found_list *all)
{
	AUTO(error_free) struct error *traced = NULL;
	size_t refused = 0;
	FOR_EACH(found, all) {
		struct error *err = probe_process(found->pid);
		if (err && !refused++)
			probe_add_failure(checks, "target", TAKE(err));
		error_free(err);
		traced = traced ? traced : access_check_untraced(found->pid, found->pid);
	}
	if (refused < all->count)
		checks_add(checks, CHECK_OK, "target", NULL, "%zu of %zu %s can be watched",
			   all->count - refused, all->count,
			   all->count == 1 ? "process" : "processes");
	if (traced)
		checks_add(checks, CHECK_LIMITED, "target", traced->remedy, "%s", traced->message);
}

static struct error *probe_targets(struct checks *checks, struct choices *choices)
{
	AUTO(finder_stop) struct finder *finder = NULL;
	struct selectors *selectors = &choices->items[0].selectors;
	struct error *err = selectors_refresh(selectors);
	err = err ? err : finder_start(choices, false, &finder);
	if (err)
		return err;
	struct found_list found = { 0 };
	finder_list(finder, &found);
	probe_found(checks, &found);
	free(found.items);
	for (size_t i = 0; i < selectors->count; i++)
		if (!finder_has_matched(finder, 0, i))
			return choice_explain_miss(&selectors->items[i]);
	return NULL;
}

struct error *cmd_probe(struct invocation *invocation)
{
	struct settings *settings = invocation->settings;
	AUTO(checks_clear) struct checks checks = { 0 };
	probe_host(&checks);
	probe_sandbox(&checks);
	probe_database(&checks, settings->database);
	struct error *err =
		settings->choices.count ? probe_targets(&checks, &settings->choices) : NULL;
	if (err)
		probe_add_failure(&checks, "target", err);
	checks_write(&checks, stdout);
	return NULL;
}
