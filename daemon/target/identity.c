#include "daemon/target/identity.h"
#include "common/alloc.h"
#include "common/background.h"
#include "common/cgroups.h"
#include "common/clock.h"
#include "common/cmdline.h"
#include "common/text.h"
#include "daemon/target/containers.h"
#include "daemon/target/procfs.h"
#include <pthread.h>
#include <stdio.h>
#include <string.h>

// Set by the main thread, and read by those that sample.
static struct {
	pthread_mutex_t lock;
	bool whole;
	struct selectors patterns, excluded;
} commands = { PTHREAD_MUTEX_INITIALIZER };

struct pidfile {
	char *path;
	pid_t pid;
	uint64_t start_ticks;
};

static VEC(struct pidfile) pidfiles; // Under the same lock.

void identity_note_pidfile(const char *path, pid_t pid, uint64_t start_ticks)
{
	LOCK_SCOPE(&commands.lock);
	FOR_EACH(known, &pidfiles) {
		if (text_equal(known->path, path)) {
			*known = (struct pidfile){ known->path, pid, start_ticks };
			return;
		}
	}
	PUSH(&pidfiles, { xstrdup(path), pid, start_ticks });
}

static char *find_pidfile(pid_t pid, uint64_t start_ticks)
{
	LOCK_SCOPE(&commands.lock);
	FOR_EACH(known, &pidfiles)
		if (known->pid == pid && known->start_ticks == start_ticks)
			return xstrdup(known->path);
	return NULL;
}

void identity_configure_commands(bool whole, struct selectors patterns)
{
	pthread_mutex_lock(&commands.lock);
	selectors_clear(&commands.patterns);
	commands.whole = whole;
	commands.patterns = patterns;
	pthread_mutex_unlock(&commands.lock);
}

void identity_configure_exclusions(struct selectors excluded)
{
	LOCK_SCOPE(&commands.lock);
	selectors_clear(&commands.excluded);
	commands.excluded = excluded;
}

bool identity_is_excluded(const struct identity *identity, pid_t tid)
{
	pthread_mutex_lock(&commands.lock);
	unsigned kinds = selectors_kinds(&commands.excluded);
	pthread_mutex_unlock(&commands.lock);
	AUTO(free) char *command = kinds & 1 << SELECT_MATCH ? proc_read_command(tid) : NULL;
	bool needs_cgroups = kinds & SELECT_BY_CGROUPS && !identity->cgroups;
	AUTO(free) char *cgroups = needs_cgroups ? identity_read_cgroups(tid) : NULL;
	LOCK_SCOPE(&commands.lock);
	return selectors_match(&commands.excluded,
			       &(struct selectable){ identity->pid, identity->name,
						     identity->executable, command,
						     identity->cgroups ?: cgroups });
}

char *identity_read_command(pid_t tid)
{
	size_t length;
	AUTO(free) char *arguments = proc_read_arguments(tid, &length);
	if (!arguments)
		return NULL;
	pthread_mutex_lock(&commands.lock);
	AUTO(free)
	char *line = commands.whole
			     ? cmdline_join(arguments, length)
			     : selectors_reduce_command(&commands.patterns, arguments, length);
	pthread_mutex_unlock(&commands.lock);
	return *line ? text_cut(line, LONGEST_COMMAND) : NULL;
}

// Keeps only the path of each line of /proc/PID/cgroup.
char *identity_read_cgroups(pid_t tid)
{
	AUTO(free) char *text = proc_read_all(tid, "cgroup", NULL);
	if (!text)
		return NULL;
	AUTO(free) char *paths = xcalloc(strlen(text) + 2, 1);
	char *out = paths;
	for (char *cursor = text; cursor;) {
		const char *path = strstr(strsep(&cursor, "\n"), ":/");
		if (path)
			out = stpcpy(stpcpy(out, path + 1), "\n");
	}
	AUTO(free) char *name = containers_find_name(paths);
	return name ? xasprintf("%s" CGROUPS_NAME_KEY "%s\n", paths, name) : TAKE(paths);
}

static char *read_name(pid_t pid, const char *otherwise)
{
	size_t length = 0;
	AUTO(free) char *name = proc_read_all(pid, "comm", &length);
	return length ? xstrndup(name, length - 1) : xstrdup(otherwise);
}

struct identity *identity_read(pid_t pid, uint64_t start_ticks, pid_t tid,
			       const struct proc_stat *stat, bool with_command)
{
	AUTO(free) char *status = proc_read_all(tid, "status", NULL);
	struct identity *identity = NEW(struct identity);
	*identity = (struct identity){
		.references = 1,
		.pid = pid,
		.start_ticks = start_ticks,
		.image = stat->image,
		.parent_pid = stat->parent_pid,
		.has_terminal = stat->has_terminal,
		.uid = (uid_t)proc_parse_field(status, "Uid"),
		.name = read_name(pid, stat->name),
		.executable = proc_read_link(tid, "exe"),
		.command = with_command ? identity_read_command(tid) : NULL,
		.cgroups = identity_read_cgroups(tid),
		.pidfile = find_pidfile(pid, start_ticks),
	};
	return identity;
}

struct identity *identity_ref(struct identity *identity)
{
	identity->references++;
	return identity;
}

void identity_unref(struct identity *identity)
{
	if (!identity || --identity->references)
		return;
	free(identity->name);
	free(identity->executable);
	free(identity->command);
	free(identity->cgroups);
	free(identity->pidfile);
	free(identity);
}

int64_t identity_start_us(const struct identity *identity)
{
	int64_t boot_us = clock_us(CLOCK_REALTIME) - clock_us(CLOCK_BOOTTIME);
	return boot_us + (int64_t)identity->start_ticks * SECOND_US / sysconf(_SC_CLK_TCK);
}
