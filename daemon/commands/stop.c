#include "common/log.h"
#include "daemon/commands/commands.h"
#include "daemon/commands/signals.h"
#include <errno.h>

// Naming the last addresses of a large program can take a while.
#define PATIENCE_US MINUTE_US
#define EXIT_PATIENCE_US (300 * MILLISECOND_US)
#define POLL_US (10 * MILLISECOND_US)

static bool is_chosen(const struct choices *choices, pid_t pid)
{
	if (!choices->count)
		return true;
	struct candidate candidate;
	bool alive = candidate_read(pid, choices_kinds(choices), &candidate), chosen = false;
	FOR_EACH(selector, &choices->items[0].selectors)
		chosen |= alive && choice_selects(selector, pid, &candidate);
	candidate_clear(&candidate);
	return chosen;
}

static bool includes(const struct lock_holders *holders, pid_t recorder)
{
	FOR_EACH(holder, holders)
		if (holder->recorder == recorder)
			return true;
	return false;
}

static bool is_recording(const char *database, pid_t recorder)
{
	struct lock_holders holders = { 0 };
	error_free(locks_list(database, &holders));
	bool recording = includes(&holders, recorder);
	free(holders.items);
	return recording;
}

static struct error *stop_recorder(const char *database, pid_t recorder)
{
	if (!recorder)
		return error_remedy(error_new("a pmpd in another PID namespace is recording"),
				    "Run `pmpd stop` there, or on the host.");
	if (!signals_send_stop(recorder) && errno != ESRCH)
		return error_remedy(error_errno(errno, "cannot stop pmpd %d", recorder),
				    "Use sudo.");
	int64_t deadline_us = clock_us(CLOCK_MONOTONIC) + PATIENCE_US;
	for (; is_recording(database, recorder); usleep(POLL_US))
		if (clock_us(CLOCK_MONOTONIC) > deadline_us)
			return error_new("pmpd %d was asked to stop, but has not finished",
					 recorder);
	// It exits next, unless it has a COMMAND to wait for.
	deadline_us = clock_us(CLOCK_MONOTONIC) + EXIT_PATIENCE_US;
	for (struct proc_stat stat; census_read_stat(recorder, &stat) && stat.state != 'Z' &&
				    clock_us(CLOCK_MONOTONIC) < deadline_us;)
		usleep(POLL_US);
	return NULL;
}

struct error *cmd_stop(struct invocation *invocation)
{
	struct settings *settings = invocation->settings;
	struct choices *choices = &settings->choices;
	struct lock_holders all = { 0 }, recorders = { 0 };
	struct error *err = choices->count ? selectors_refresh(&choices->items->selectors) : NULL;
	err = err ? err : locks_list(settings->database, &all);
	FOR_EACH(holder, &all)
		if (!err && !includes(&recorders, holder->recorder) &&
		    is_chosen(choices, holder->target))
			PUSH(&recorders, *holder);
	if (!err && !recorders.count)
		err = error_remedy(error_new("no pmpd is recording %sto %s",
					     choices->count ? "that target " : "",
					     settings->database),
				   "`pmp status` shows what is; --db chooses another database.");
	FOR_EACH(holder, &recorders) {
		struct error *failure = stop_recorder(settings->database, holder->recorder);
		if (failure) {
			log_error(err); // Only the last is returned.
			err = failure;
		} else if (!settings->quiet) {
			log_notice("stopped the recording by process %d", holder->recorder);
		}
	}
	free(all.items);
	free(recorders.items);
	return err;
}
