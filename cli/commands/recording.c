#include "cli/commands/recording.h"
#include "cli/query/local.h"
#include "cli/render/buffer.h"
#include "cli/render/terminal.h"
#include "common/log.h"
#include "common/text.h"
#include "common/times.h"
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <inttypes.h>
#include <libgen.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#define MOST_OVERTIME_US (15 * SECOND_US)

enum {
	CANNOT_EXEC = 127,
	REDRAW_MS = 100,
	BAR_COLUMNS = 20,
};

void recording_exec_pmpd(const char *const *arguments, const char *const *more,
			 const struct selectors *targets)
{
	VEC(const char *) argv = { 0 };
	PUSH(&argv, "pmpd");
	while (*arguments)
		PUSH(&argv, *arguments++);
	while (more && *more)
		PUSH(&argv, *more++);
	FOR_EACH(target, targets) {
		PUSH(&argv, target->kind == SELECT_NAME ? "--name" : selector_option(target->kind));
		if (target->kind != SELECT_ALL)
			PUSH(&argv, target->text);
	}
	// Only the host would include pmp, whose child this is.
	if (selectors_kinds(targets) & 1 << SELECT_ALL)
		PUSH(&argv, xasprintf("--exclude=%d", getppid()));
	PUSH(&argv, NULL);
	char *self = realpath("/proc/self/exe", NULL);
	char *beside = self ? xasprintf("%s/pmpd", dirname(self)) : NULL;
	execvp(beside && access(beside, X_OK) == 0 ? beside : "pmpd", (char **)argv.items);
	dprintf(STDERR_FILENO, "pmpd: cannot run pmpd: %s\n  %s\n", strerror(errno),
		"Install it beside pmp, or on PATH.");
	_exit(CANNOT_EXEC);
}

// One run of pmpd.
struct job {
	const struct recording *recording;
	const struct query *query;
	char *database;
	pid_t pid;
	int signals, messages; // A signalfd, and pmpd's stderr.
	int values; // pmpd's stdout, if it is to print variables: a file in memory. Or -1.
	sigset_t old_mask;
	int fatal_signal; // One that asked pmp itself to end.
	int stops_sent;
	bool announced;
	int64_t start_us, asked_us; // Monotonic.
	struct buffer said;
};

static struct error *start(struct job *job)
{
	int ends[2];
	bool wants_values = job->recording->locals;
	job->values = wants_values ? memfd_create("locals", MFD_CLOEXEC) : -1;
	if (job->signals < 0 || (wants_values && job->values < 0) || pipe2(ends, O_CLOEXEC))
		return error_errno(errno, "cannot start pmpd");
	AUTO(close) int write_end = ends[1];
	job->messages = ends[0];
	job->start_us = job->asked_us = clock_us(CLOCK_MONOTONIC);
	job->pid = fork();
	if (job->pid)
		return job->pid < 0 ? error_errno(errno, "cannot start pmpd") : NULL;
	// In a group of its own, so that Ctrl-C reaches it once, through us.
	setpgid(0, 0);
	prctl(PR_SET_PDEATHSIG, SIGTERM);
	sigprocmask(SIG_SETMASK, &job->old_mask, NULL);
	dup2(wants_values ? job->values : write_end, STDOUT_FILENO);
	dup2(write_end, STDERR_FILENO);
	int64_t longest_us =
		job->recording->duration_us + (job->recording->is_short ? MOST_OVERTIME_US : 0);
	char *duration = xasprintf("%" PRId64 "ms", longest_us / MILLISECOND_US);
	const char *whole = job->recording->whole_commands ? "--whole-commands" : NULL;
	const char *first = wants_values ? "--locals" : whole,
		   *second = wants_values ? whole : NULL;
	const char *family = job->query->no_children ? "--no-children" : "--children";
	const char *arguments[] = { "watch",  "--quiet", "--db", job->database, "--for",
				    duration, family,    first,  second,        NULL };
	const char *for_core[] = { "core", "--db", job->database, first, second, NULL };
	recording_exec_pmpd(job->recording->is_core ? for_core : arguments,
			    job->recording->arguments, &job->query->targets);
}

static void stop(struct job *job)
{
	// timeout(1) signals both a process and its group, so only a third request is impatience.
	if (job->stops_sent++ != 1)
		kill(job->pid, job->stops_sent == 1 ? SIGTERM : SIGKILL);
}

static void announce(struct job *job)
{
	const struct selectors *targets = &job->query->targets;
	int64_t duration_us = job->recording->duration_us;
	if (job->recording->is_silent)
		return;
	if (!job->announced)
		log_notice("nothing is recording %s%s, so %s%s", targets->items->text,
			   targets->count > 1 ? " and the others" : "",
			   duration_us ? "running pmpd on it for " : "running pmpd on it once",
			   duration_us ? duration_format(duration_us).text : "");
	job->announced = true;
}

static bool shows_progress(void)
{
	return isatty(STDERR_FILENO) && !text_equal(getenv("TERM"), "dumb");
}

// Waits a little before it says anything, so that a TARGET that is refused gets only the error.
static void tick(struct job *job)
{
	int64_t now_us = clock_us(CLOCK_MONOTONIC);
	if (now_us - job->start_us < REDRAW_MS * MILLISECOND_US)
		return;
	announce(job);
	if (job->announced && shows_progress()) {
		int64_t duration_us = job->recording->duration_us,
			elapsed_us = now_us - job->start_us;
		char line[128] = "naming the functions...";
		if (!job->stops_sent && elapsed_us < duration_us) {
			int done = (int)(BAR_COLUMNS * elapsed_us / duration_us);
			snprintf(line, sizeof line, "[%.*s%*s] %ds of %s; Ctrl-C shows it now",
				 done, "####################", BAR_COLUMNS - done, "",
				 (int)(elapsed_us / SECOND_US), duration_format(duration_us).text);
		}
		fprintf(stderr, "\r%.*s\033[K", (int)terminal_width(STDERR_FILENO) - 1, line);
	}
}

static void stop_if_done(struct job *job)
{
	const struct recording *recording = job->recording;
	int64_t now_us = clock_us(CLOCK_MONOTONIC), elapsed_us = now_us - job->start_us;
	bool is_over = recording->is_short && elapsed_us >= recording->duration_us;
	// An answer that needs no watching comes with pmpd's first full batch, after a second.
	int64_t interval_us =
		elapsed_us < 3 * SECOND_US || is_over ? REDRAW_MS * MILLISECOND_US : SECOND_US;
	if (job->stops_sent || !(recording->is_enough || is_over) ||
	    now_us - job->asked_us < interval_us)
		return;
	job->asked_us = now_us;
	AUTO(source_close) struct source *source = NULL;
	AUTO(error_free) struct error *err = local_open(job->database, &source);
	if (!err && (is_over ? !recording->is_short(source, job->query)
			     : recording->is_enough(source, job->query)))
		stop(job);
}

// Returns pmpd's wait status.
static int follow(struct job *job)
{
	struct pollfd events[] = { { job->signals, POLLIN }, { job->messages, POLLIN } };
	int status = 0;
	for (;; tick(job), stop_if_done(job)) {
		if (poll(events, ARRAY_SIZE(events), REDRAW_MS) <= 0)
			continue;
		struct signalfd_siginfo info;
		if (events[0].revents && read(job->signals, &info, sizeof info) == sizeof info) {
			if (info.ssi_signo != SIGINT)
				job->fatal_signal = (int)info.ssi_signo;
			stop(job);
		}
		if (!events[1].revents)
			continue;
		char bytes[1024];
		ssize_t size = read(job->messages, bytes, sizeof bytes);
		if (size <= 0)
			break; // pmpd has closed its end.
		buffer_add(&job->said, bytes, size);
	}
	waitpid(job->pid, &status, 0);
	if (job->announced && shows_progress())
		fputs("\r\033[K", stderr);
	buffer_add(&job->said, "", 0);
	return status;
}

// pmpd's last message is "pmpd: cause", and perhaps an indented remedy. Cuts it off `said`.
static struct error *take_last_error(char *said, int status)
{
	static const char prefix[] = "pmpd: ";
	char *last = text_starts_with(said, prefix) ? said : NULL;
	for (char *at = said; (at = strstr(at, "\npmpd: ")); at++)
		last = at + 1;
	if (WIFSIGNALED(status))
		return error_new("pmpd was killed by signal %d", WTERMSIG(status));
	if (!last)
		return error_new("pmpd failed with status %d", WEXITSTATUS(status));
	*last = '\0';
	char *rest = last + strlen(prefix);
	struct error *err = error_new("%s", strsep(&rest, "\n"));
	if (rest && *rest == ' ')
		err = error_remedy(err, "%s", strsep(&rest, "\n") + strlen("  "));
	err->code = WEXITSTATUS(status) == 2 ? ERROR_USAGE : 0;
	return err;
}

static int remove_entry(const char *path, const struct stat *st, int type, struct FTW *where)
{
	return remove(path);
}

struct error *recording_run(const struct recording *recording, const struct query *query,
			    struct source **out)
{
	struct job job = { .recording = recording, .query = query, .messages = -1, .values = -1 };
	sigset_t endings;
	sigemptyset(&endings);
	sigaddset(&endings, SIGINT);
	sigaddset(&endings, SIGTERM);
	sigaddset(&endings, SIGHUP);
	sigprocmask(SIG_BLOCK, &endings, &job.old_mask);
	job.signals = signalfd(-1, &endings, SFD_CLOEXEC);
	const char *parent = getenv("TMPDIR");
	AUTO(free) char *folder = xasprintf("%s/pmp-XXXXXX", parent && *parent ? parent : "/tmp");
	AUTO(free)
	char *database = job.database = mkdtemp(folder) ? xasprintf("%s/pmp.db", folder) : NULL;
	struct error *err = database ? start(&job)
				     : error_remedy(error_errno(errno, "cannot create %s", folder),
						    "Set TMPDIR to a folder that you can write.");
	if (!err) {
		int status = follow(&job);
		if (status)
			err = take_last_error(job.said.text, status);
		else
			announce(&job);
		fputs(job.said.text, stderr);
	}
	err = err ? err : local_open(database, out);
	if (!err)
		(*out)->name = "a temporary recording";
	if (!err && recording->locals)
		*recording->locals = locals_read(job.values);

	if (database)
		nftw(folder, remove_entry, 1, FTW_DEPTH | FTW_PHYS);
	close_auto(&job.signals);
	close_auto(&job.messages);
	close_auto(&job.values);
	free(job.said.text);
	sigprocmask(SIG_SETMASK, &job.old_mask, NULL);
	if (job.fatal_signal)
		raise(job.fatal_signal);
	return err;
}
