#include "daemon/select/choice.h"
#include "common/clock.h"
#include <errno.h>
#include <string.h>
#include <sys/stat.h>

// A pidfile is written after its process starts, give or take an adjustment of the clock.
#define PIDFILE_SLACK_US (10 * SECOND_US)

void choices_clear(struct choices *choices)
{
	FOR_EACH(choice, choices) {
		selectors_clear(&choice->selectors);
		free(choice->name);
	}
	free(choices->items);
	selectors_clear(&choices->excluded);
	*choices = (struct choices){ 0 };
}

unsigned choices_kinds(const struct choices *choices)
{
	unsigned kinds = 0;
	FOR_EACH(choice, choices)
		kinds |= selectors_kinds(&choice->selectors);
	return kinds;
}

bool choices_have_host(const struct choices *choices)
{
	return choices_kinds(choices) & 1 << SELECT_ALL;
}

bool choices_have_children(const struct choices *choices)
{
	FOR_EACH(choice, choices)
		if (choice->children)
			return true;
	return false;
}

static bool is_stale(const char *pidfile, const struct proc_stat *process)
{
	struct stat st;
	int64_t started_us = clock_us(CLOCK_REALTIME) - census_age_us(process->start_ticks);
	return stat(pidfile, &st) == 0 && st.st_mtime * SECOND_US + PIDFILE_SLACK_US < started_us;
}

static struct error *explain_pidfile(const char *path)
{
	struct selector pidfile = { .kind = SELECT_PIDFILE, .text = (char *)path };
	struct error *err = selectors_refresh(&(struct selectors){ &pidfile, 1, 1 });
	struct proc_stat process;
	free(pidfile.pattern);
	if (err)
		return err;
	if (census_read_stat(pidfile.pid, &process) && is_stale(path, &process))
		return error_remedy(error_new("pidfile %s is older than process %d, so it is stale",
					      path, pidfile.pid),
				    "If that is the right process after all, touch the file.");
	return error_new("pidfile %s names process %d, which is not running", path, pidfile.pid);
}

struct error *choice_explain_miss(const struct selector *selector)
{
	struct error *err;
	if (selector->kind == SELECT_PIDFILE)
		err = explain_pidfile(selector->text);
	else if (selector->kind == SELECT_PID)
		err = error_remedy(error_errno(ESRCH, "process %d", selector->pid),
				   "Find its id with ps or pgrep, or give its name instead.");
	else if (selector->kind == SELECT_NAME)
		err = error_remedy(error_new("no process is named '%s'", selector->text),
				   "To search whole command lines, use --match.");
	else if (selector->kind == SELECT_ALL)
		err = error_new("there is no process to record");
	else if (selector->kind == SELECT_CONTAINER)
		err = error_remedy(error_new("no process is in container '%s'", selector->text),
				   "Names come from the runtime's files, which take root to read. "
				   "Use sudo, or give the id.");
	else
		err = error_new("no process matches %s '%s'", selector_option(selector->kind),
				selector->text);
	err->code = ESRCH;
	return err;
}

static struct selectable as_selectable(pid_t pid, const struct candidate *candidate)
{
	return (struct selectable){ pid, candidate->stat.name, candidate->executable,
				    candidate->command, candidate->cgroups };
}

bool choices_exclude(const struct choices *choices, pid_t pid, const struct candidate *candidate)
{
	const struct selectable process = as_selectable(pid, candidate);
	return selectors_match(&choices->excluded, &process);
}

bool choice_selects(const struct selector *selector, pid_t pid, const struct candidate *candidate)
{
	const struct selectable process = as_selectable(pid, candidate);
	if (!selector_matches(selector, &process))
		return false;
	if (selector->kind == SELECT_MATCH) {
		// Another pmpd, a pmp, or a shell or sudo that runs one has the pattern in its line
		// too.
		const char *ours = candidate->command ? strstr(candidate->command, "pmp") : NULL;
		return !(ours && strstr(ours, " --match")) && !census_descends_from(getpid(), pid);
	}
	return selector->kind != SELECT_PIDFILE || !is_stale(selector->text, &candidate->stat);
}
