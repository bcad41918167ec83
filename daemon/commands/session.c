// A recording from start to finish: what `watch` and `sample` share.
#include "common/log.h"
#include "common/text.h"
#include "common/times.h"
#include "daemon/capture/event.h"
#include "daemon/commands/child.h"
#include "daemon/commands/commands.h"
#include "daemon/commands/report.h"
#include "daemon/commands/service.h"
#include "daemon/commands/signals.h"
#include "daemon/commands/targets.h"
#include "daemon/locals/transcript.h"
#include "daemon/sandbox/launcher.h"
#include "daemon/target/identity.h"
#include "daemon/waits/resolver.h"
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/param.h>

#define DEFAULT_MAX_CPU 0.02
#define HOST_MAX_CPU 0.01 // That is left on everywhere, and nobody has asked for any of its detail.
#define UPDATE_INTERVAL_US (250 * MILLISECOND_US)
#define LONGEST_OVERTIME_US (5 * SECOND_US)
#define OVERTIME_STEP_US (50 * MILLISECOND_US)
#define NEVER INT64_MAX
enum {
	USUAL_DESCRIPTORS = 8192
};

struct session {
	struct invocation *invocation;
	struct settings *first_settings; // After a reload; the recorder still borrows from them.
	struct inheritance inheritance;
	int signal_fd;
	struct detachment detachment;
	struct recorder *recorder; // This and the sampler are NULL once recording has ended.
	struct sampler *sampler;
	struct targets targets;
	struct child child;
	struct error *failure; // What has ended the recording early.
	int64_t start_us, step_us, update_us, watchdog_us; // When each is due.
	int64_t stop_us, timeout_us;
	int64_t overtime_us; // When it began, or 0.
	bool shows_status, signalled, interrupted;
};

// A COMMAND that is itself a service does its own talking.
static void notify(const struct session *session, const char *state)
{
	if (!session->invocation->settings->command)
		service_notify(state);
}

static long long samples_in(const struct sampler_status *status)
{
	const int64_t *counters = status->counters;
	return counters[COUNTER_KEPT] + counters[COUNTER_ASLEEP] + counters[COUNTER_PERF] +
	       counters[COUNTER_PTRACE];
}

// Redraws one line of the terminal, unless pmpd is a background job.
static void show_status(struct sampler_status status, int64_t elapsed_us)
{
	pid_t foreground = tcgetpgrp(STDERR_FILENO);
	if (foreground > 0 && foreground != getpgrp())
		return;
	char counts[200] = "waiting for a process";
	if (status.processes)
		snprintf(counts, sizeof counts,
			 "%zu process%s, %zu thread%s, %lld samples, %lld lost, %.1f%% CPU",
			 status.processes, status.processes == 1 ? "" : "es", status.threads,
			 status.threads == 1 ? "" : "s", samples_in(&status),
			 (long long)status.counters[COUNTER_LOST],
			 100.0 * (double)status.counters[COUNTER_CPU_US] /
				 (double)(elapsed_us + 1));
	struct winsize size = { 0 };
	ioctl(STDERR_FILENO, TIOCGWINSZ, &size);
	AUTO(free)
	char *line = xasprintf("%s  %s  (Ctrl-C stops)", duration_format(elapsed_us).text, counts);
	fprintf(stderr, "\r%.*s\033[K", size.ws_col ? size.ws_col - 1 : 79, line);
}

static struct sampler_options sampler_options_for(const struct settings *settings, bool burst)
{
	bool rate_given = settings->rate_hz;
	FOR_EACH(choice, &settings->choices)
		rate_given |= choice->rate_hz > 0;
	double usual_max_cpu = rate_given ? 0 : settings->all ? HOST_MAX_CPU : DEFAULT_MAX_CPU;
	return (struct sampler_options){
		.route = settings->route,
		.rate_hz = settings->rate_hz ? settings->rate_hz : DEFAULT_RATE_HZ,
		.burst = burst,
		.is_host = settings->all,
		.titles = !settings->no_titles,
		.max_cpu = settings->max_cpu == UNSET ? usual_max_cpu : settings->max_cpu,
	};
}

static void configure_commands(const struct settings *settings)
{
	struct selectors patterns = { 0 }, excluded = { 0 };
	FOR_EACH(choice, &settings->choices)
		selectors_copy(&patterns, &choice->selectors, 1 << SELECT_MATCH);
	selectors_copy(&excluded, &settings->choices.excluded, ~0U);
	identity_configure_exclusions(excluded);
	identity_configure_commands(settings->whole_commands, patterns);
}

static void note_liveness(struct session *session)
{
	liveness_update(&session->targets.liveness, &session->invocation->settings->choices,
			session->targets.finder, session->sampler, session->recorder);
	bool is_host = session->invocation->settings->all;
	recorder_note_host(session->recorder,
			   is_host ? (int64_t)targets_count_refused(&session->targets) : -1);
}

// Such a recording is short, and is made to find hangs.
static bool needs_other_ends(const struct session *session)
{
	const struct settings *settings = session->invocation->settings;
	return settings->for_us &&
	       (session->targets.burst || (settings->follow_waits && settings->for_us != UNSET));
}

static struct error *open_recording(struct session *session)
{
	const struct settings *settings = session->invocation->settings;
	const struct recorder_options options = {
		.path = settings->database,
		.symbols = { (const char *const *)settings->debug_dirs.items,
			     settings->debuginfod },
		.retention = settings->retention,
		.skips_idle_names = settings->no_idle_names,
		.finishes_upkeep = settings->for_us != UNSET || settings->command,
	};
	if (settings->route != ROUTE_PTRACE && !settings->command)
		events_prepare();
	struct error *err = targets_find(&session->targets, settings);
	err = err ? err : recorder_open(&options, &session->recorder);
	if (err)
		return err;
	note_liveness(session);
	struct sampler_options sampling = sampler_options_for(settings, session->targets.burst);
	configure_commands(settings);
	if (settings->locals)
		transcript_enable(true);
	session->sampler = sampler_new(&sampling, session->recorder);
	if (needs_other_ends(session))
		resolver_hurry(sampler_resolver(session->sampler));
	return NULL;
}

static struct error *end_recording(struct session *session)
{
	if (!session->recorder)
		return NULL;
	notify(session, "STOPPING=1");
	struct sampler_status status = sampler_status(session->sampler);
	int64_t elapsed_us = clock_us(CLOCK_MONOTONIC) - session->start_us;
	sampler_free(TAKE(session->sampler));
	log_error(transcript_print(recorder_describer(session->recorder), NULL));
	struct error *err = recorder_close(TAKE(session->recorder));
	if (session->failure) {
		log_error(err);
		err = TAKE(session->failure);
	}
	if (!err && session->shows_status)
		log_notice("recorded %lld samples in %s; see them with: pmp top --db %s",
			   samples_in(&status), duration_format(elapsed_us).text,
			   session->invocation->settings->database);
	return err;
}

static void announce(struct session *session)
{
	const struct settings *settings = session->invocation->settings;
	int64_t now_us = session->start_us = clock_us(CLOCK_MONOTONIC);
	session->stop_us = settings->for_us == UNSET ? NEVER : now_us + settings->for_us;
	session->timeout_us = settings->timeout_us == UNSET ? NEVER : now_us + settings->timeout_us;
	session->watchdog_us = service_watchdog_us() ? now_us : NEVER;
	notify(session, "READY=1");
	if (settings->detach && !settings->quiet)
		log_notice("recording to %s as process %d; end it with `pmpd stop`",
			   settings->database, getpid());
	if (settings->detach)
		service_detached(&session->detachment);
	session->shows_status = !settings->quiet && !settings->command && !session->targets.burst &&
				isatty(STDERR_FILENO) && !text_equal(getenv("TERM"), "dumb");
}

static struct error *adopt(struct session *session, struct settings *fresh)
{
	AUTO(settings_free) struct settings *old = session->invocation->settings;
	if (!text_equal(old->database, fresh->database))
		log_notice("still recording to %s: a new database takes a restart", old->database);
	free(fresh->database);
	fresh->database = xstrdup(old->database);
	session->invocation->settings = fresh;
	struct sampler_options options = sampler_options_for(fresh, session->targets.burst);
	configure_commands(fresh);
	sampler_configure(session->sampler, &options);
	recorder_set_retention(session->recorder, &fresh->retention);
	if (!session->first_settings)
		session->first_settings = TAKE(old);
	struct error *err = targets_find(&session->targets, fresh);
	return err ? err : targets_hand_over(&session->targets, fresh, session->sampler);
}

static void reload(struct session *session)
{
	const struct invocation *invocation = session->invocation;
	AUTO(free)
	char *reloading =
		xasprintf("RELOADING=1\nMONOTONIC_USEC=%lld", (long long)clock_us(CLOCK_MONOTONIC));
	notify(session, reloading);
	struct settings *fresh = NULL;
	struct error *err =
		settings_read(invocation->verb, invocation->argc, invocation->argv, &fresh);
	if (err)
		log_error(error_wrap(err, "keeping the old configuration"));
	else if ((err = adopt(session, fresh)))
		log_error(err);
	else if (!fresh->quiet)
		log_notice("reloaded %s", fresh->config);
	notify(session, "READY=1");
}

static void handle_signal(struct session *session, const struct signal_event *event)
{
	const struct child *child = &session->child;
	int number = event->number;
	struct sigaction hangup;
	sigaction(SIGHUP, NULL, &hangup);
	if (child->pid && !event->from_stop) {
		session->interrupted |= event->from_terminal && number == SIGINT;
		if (!event->from_terminal && !child->exited)
			launcher_signal(child->pid, number);
	} else if (number == SIGHUP && session->invocation->settings->config) {
		reload(session);
	} else if (number == SIGINT || number == SIGTERM || number == SIGQUIT ||
		   (number == SIGHUP && hangup.sa_handler != SIG_IGN)) {
		session->signalled = true;
	}
}

static void wait_for_events(struct session *session)
{
	const struct finder *finder = session->targets.finder;
	int64_t until_us = MIN(session->timeout_us, session->watchdog_us);
	// While sampling, updates share the wake-ups of the sampler's supervision.
	until_us = MIN(until_us, session->sampler ? MIN(session->step_us, session->stop_us)
						  : session->update_us);
	int64_t left_us = MAX(until_us - clock_us(CLOCK_MONOTONIC), 0);
	struct pollfd fds[] = {
		{ .fd = session->signal_fd, .events = POLLIN },
		{ .fd = finder ? finder_fd(finder) : -1, .events = POLLIN },
		{ .fd = session->child.pidfd, .events = POLLIN },
	};
	struct timespec left = clock_timespec(left_us);
	ppoll(fds, ARRAY_SIZE(fds), &left, NULL);
	for (struct signal_event event; fds[0].revents && signals_next(session->signal_fd, &event);)
		handle_signal(session, &event);
	if (fds[1].revents || fds[2].revents)
		session->update_us = 0;
}

static void do_what_is_due(struct session *session)
{
	int64_t now_us = clock_us(CLOCK_MONOTONIC);
	if (now_us >= session->update_us) {
		session->update_us = now_us + UPDATE_INTERVAL_US;
		targets_update(&session->targets, session->sampler);
		if (session->sampler)
			note_liveness(session);
		// The host has all that anything waits for, but what is excluded.
		const struct settings *settings = session->invocation->settings;
		if (session->sampler && settings->follow_waits && !settings->all)
			targets_follow_waits(&session->targets, session->sampler);
		if (session->child.pid)
			child_reap(&session->child);
		if (session->shows_status && session->sampler)
			show_status(sampler_status(session->sampler), now_us - session->start_us);
	}
	if (session->sampler && now_us >= session->step_us)
		session->step_us = sampler_step(session->sampler);
	if (now_us >= session->watchdog_us) {
		notify(session, "WATCHDOG=1");
		session->watchdog_us = now_us + service_watchdog_us();
	}
}

// To stop in the middle of a search would leave pmp with no answer.
static bool time_is_up(struct session *session)
{
	int64_t now_us = clock_us(CLOCK_MONOTONIC);
	if (!session->signalled && now_us < session->stop_us)
		return false;
	session->overtime_us = session->overtime_us ?: now_us;
	session->stop_us = now_us + OVERTIME_STEP_US;
	return !needs_other_ends(session) || now_us - session->overtime_us >= LONGEST_OVERTIME_US ||
	       !sampler_awaits_look_up(session->sampler);
}

static bool recording_is_over(struct session *session)
{
	session->failure = launcher_check();
	if (session->failure || time_is_up(session))
		return true;
	if (session->targets.open_ended || session->child.pid)
		return false;
	// A target that forks and exits leaves a child that may not have been seen yet.
	if (!sampler_status(session->sampler).processes && session->targets.finder)
		targets_look_again(&session->targets, session->sampler);
	return !sampler_status(session->sampler).processes;
}

static struct error *time_out(struct session *session)
{
	const struct settings *settings = session->invocation->settings;
	bool is_recorded = session->sampler && session->targets.any_recorded;
	if (session->sampler) {
		recorder_note_timeout(session->recorder, settings->timeout_us);
		targets_look_again(&session->targets, session->sampler);
		session->step_us = sampler_step(session->sampler);
	}
	// Before the signals, so that the last stacks are those of the hang.
	struct error *err = end_recording(session);
	pid_t survivor = child_end_tree(&session->child, session->targets.finder);
	struct time_text limit = duration_format(settings->timeout_us);
	if (survivor)
		log_notice("%s timed out after %s, but process %d could not be ended",
			   settings->command[0], limit.text, survivor);
	else
		log_notice("%s timed out after %s, and was ended", settings->command[0],
			   limit.text);
	// After the job's own last words, so that it ends the log.
	if (is_recorded && !err)
		log_error(report_print(session->child.pid));
	session->invocation->status = EXIT_TIMEOUT;
	return err;
}

// A COMMAND is waited for even after the recording has ended.
static struct error *follow_command(struct session *session)
{
	for (do_what_is_due(session); !session->child.exited; do_what_is_due(session)) {
		if (clock_us(CLOCK_MONOTONIC) >= session->timeout_us)
			return time_out(session);
		if (session->sampler && recording_is_over(session))
			log_error(end_recording(session));
		wait_for_events(session);
	}
	session->invocation->status = session->child.status;
	log_error(end_recording(session));
	child_reap(&session->child);
	return NULL;
}

static struct error *follow_targets(struct session *session)
{
	for (do_what_is_due(session); !recording_is_over(session); do_what_is_due(session))
		wait_for_events(session);
	if (session->signalled || session->targets.any_recorded ||
	    session->invocation->settings->config)
		return NULL;
	session->shows_status = false;
	return error_new("nothing was recorded: no such process was running");
}

// Everything that needs more than the filter allows comes before launcher_confine().
static struct error *start(struct session *session)
{
	struct settings *settings = session->invocation->settings;
	// Every thread and mapped file costs descriptors.
	struct rlimit *files = &session->inheritance.open_files;
	getrlimit(RLIMIT_NOFILE, files);
	setrlimit(RLIMIT_NOFILE, &(struct rlimit){ files->rlim_max, files->rlim_max });
	struct error *err = settings->detach ? service_detach(&session->detachment) : NULL;
	err = err ? err : signals_open(&session->inheritance.blocked, &session->signal_fd);
	launcher_start(&(struct launcher_options){ settings->database, settings->debuginfod,
						   settings->detach,
						   settings->timeout_us != UNSET });
	// Once there are threads, each doubling of the table of descriptors waits for every CPU.
	close(fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC,
		    (int)MIN(files->rlim_max, USUAL_DESCRIPTORS) - 1));
	err = err ? err : TAKE(settings->failure);
	err = err ? err : open_recording(session);
	if (settings->command) {
		// The job matters more than its recording.
		log_error(error_wrap(err, "running %s without recording it", *settings->command));
		err = child_start(&session->child, settings->command, &session->inheritance);
		if (err)
			session->invocation->status =
				err->code == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
	}
	if (err || !session->sampler)
		return err;
	launcher_confine();
	if (!settings->command) {
		err = targets_hand_over(&session->targets, settings, session->sampler);
		note_liveness(session);
		return err;
	}
	targets_offer(
		&session->targets, session->sampler,
		&(struct found){ .pid = session->child.pid, .again = true, .children = true });
	return NULL;
}

struct error *session_run(struct invocation *invocation)
{
	struct session session = {
		.invocation = invocation,
		.signal_fd = -1,
		.targets.burst = invocation->verb == IN_SAMPLE,
		.child.pidfd = -1,
	};
	struct error *err = start(&session);
	if (!err) {
		announce(&session);
		err = session.child.pid ? follow_command(&session) : follow_targets(&session);
	}
	struct error *closing = end_recording(&session);
	if (err)
		log_error(TAKE(closing));
	targets_clear(&session.targets);
	settings_free(session.first_settings);
	close_auto(&session.signal_fd);
	close_auto(&session.child.pidfd);
	// A shell leaves its loop or script only if the program died of the Ctrl-C.
	if (session.interrupted && session.child.signal == SIGINT) {
		raise(SIGINT);
		pthread_sigmask(SIG_SETMASK, &session.inheritance.blocked, NULL);
	}
	return err ? err : closing;
}
