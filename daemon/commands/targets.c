#include "daemon/commands/targets.h"
#include "common/log.h"
#include "daemon/sandbox/launcher.h"
#include "daemon/waits/resolver.h"
#include <errno.h>
#include <signal.h>

// A server that keeps forking what pmpd may not inspect must not flood the log.
#define WARNING_INTERVAL_US (10 * MINUTE_US)
enum {
	WARNINGS_AT_ONCE = 5,
	DEEPEST_FOLLOWED = 16,
	MOST_FOLLOWED = 64, // At any one time.
};

static bool needs_finder(const struct targets *targets, const struct settings *settings)
{
	FOR_EACH(choice, &settings->choices)
		if (choice->children)
			return true;
	return targets->open_ended || settings->command;
}

static bool is_running(const struct targets *targets, const struct settings *settings,
		       const struct choice *choice, const struct selector *selector)
{
	if (selector->kind == SELECT_PID)
		return kill(selector->pid, 0) == 0 || errno != ESRCH;
	return finder_has_matched(targets->finder, choice - settings->choices.items,
				  selector - choice->selectors.items);
}

static bool any_running(const struct targets *targets, const struct settings *settings)
{
	FOR_EACH(choice, &settings->choices)
		FOR_EACH(selector, &choice->selectors)
			if (is_running(targets, settings, choice, selector))
				return true;
	return false;
}

static void report_missing(const struct targets *targets, const struct settings *settings)
{
	FOR_EACH(choice, &settings->choices) {
		FOR_EACH(selector, &choice->selectors) {
			if (is_running(targets, settings, choice, selector))
				continue;
			bool waits = selector->kind != SELECT_PID && !targets->burst;
			struct error *err = choice_explain_miss(selector);
			log_error(waits ? error_wrap(err, "waiting") : err);
		}
	}
}

struct error *targets_find(struct targets *targets, const struct settings *settings)
{
	bool selects = choices_kinds(&settings->choices) & ~(1 << SELECT_PID);
	targets->open_ended = selects || settings->config;
	finder_stop(TAKE(targets->finder));
	struct error *err = NULL;
	if (needs_finder(targets, settings))
		err = finder_start(&settings->choices, settings->command, &targets->finder);
	if (err || !settings->choices.count)
		return err;
	bool waits = targets->open_ended && !targets->burst && settings->for_us != 0;
	if (!waits && !any_running(targets, settings))
		return choice_explain_miss(settings->choices.items[0].selectors.items);
	// A service that is down is no reason for cron to send mail about the others every minute.
	if (!targets->burst || !settings->config)
		report_missing(targets, settings);
	return NULL;
}

static void warn(struct targets *targets, struct error *err)
{
	int64_t now_us = clock_us(CLOCK_MONOTONIC);
	if (now_us >= targets->next_warning_us) {
		targets->warnings = 0;
		targets->next_warning_us = now_us + WARNING_INTERVAL_US;
	}
	if (++targets->warnings <= WARNINGS_AT_ONCE)
		log_error(TAKE(err));
	else if (targets->warnings == WARNINGS_AT_ONCE + 1)
		log_notice("more processes cannot be recorded; they are not listed");
	error_free(err);
}

static void forget_exited(struct targets *targets, struct sampler *sampler)
{
	size_t kept = 0;
	FOR_EACH(pid, &targets->added)
		if (sampler_has(sampler, *pid))
			targets->added.items[kept++] = *pid;
	targets->added.count = kept;
}

static void note_added(struct targets *targets, struct sampler *sampler, pid_t pid)
{
	if (targets->added.count == targets->added.capacity)
		forget_exited(targets, sampler);
	PUSH(&targets->added, pid);
}

static struct error *add(struct targets *targets, struct sampler *sampler,
			 const struct found *found)
{
	if (found->pid == getpid())
		return error_new("process %d is pmpd itself", found->pid);
	struct proc_stat stat;
	if (launcher_pid() && census_read_stat(found->pid, &stat) &&
	    stat.parent_pid == launcher_pid())
		return NULL; // One of pmpd's own helpers.
	bool is_new = !sampler_has(sampler, found->pid);
	struct error *err = sampler_add(sampler, found->pid, found->rate_hz);
	if (!err && is_new)
		note_added(targets, sampler, found->pid);
	if (err && err->code == EBUSY && targets->burst)
		error_free(TAKE(err));
	targets->any_recorded |= !err;
	// The other pmpd may stop, or the process may exec something that can be inspected.
	if (err && err->code != ESRCH && targets->finder)
		finder_retry(targets->finder, found->pid);
	return err;
}

void targets_offer(struct targets *targets, struct sampler *sampler, const struct found *found)
{
	AUTO(error_free) struct error *err = add(targets, sampler, found);
	if (err && err->code != ESRCH && !found->again)
		warn(targets, TAKE(err));
}

static bool contains(const struct found_list *list, pid_t pid)
{
	FOR_EACH(found, list)
		if (found->pid == pid)
			return true;
	return false;
}

// PIDs go to the sampler even if the finder passes over them, so that it can say why.
static struct found_list list_chosen(const struct targets *targets, const struct settings *settings)
{
	struct found_list list = { 0 };
	if (targets->finder) {
		finder_take(targets->finder, &list);
		list.count = 0;
		finder_list(targets->finder, &list);
	}
	FOR_EACH(choice, &settings->choices)
		FOR_EACH(selector, &choice->selectors)
			if (selector->kind == SELECT_PID && !contains(&list, selector->pid) &&
			    is_running(targets, settings, choice, selector))
				PUSH(&list, (struct found){ selector->pid, choice->rate_hz });
	return list;
}

static bool was_given(const struct settings *settings, pid_t pid)
{
	FOR_EACH(choice, &settings->choices)
		FOR_EACH(selector, &choice->selectors)
			if (selector->kind == SELECT_PID && selector->pid == pid)
				return true;
	return false;
}

// The first refusal is held back, to be the error if no process is accepted.
static struct error *add_all(struct targets *targets, const struct settings *settings,
			     struct sampler *sampler, const struct found_list *list)
{
	struct error *first = NULL;
	FOR_EACH(found, list) {
		AUTO(error_free) struct error *err = add(targets, sampler, found);
		if (!err || (err->code == ESRCH && !was_given(settings, found->pid)))
			continue;
		if (first)
			warn(targets, TAKE(err));
		else
			first = TAKE(err);
	}
	return first;
}

struct error *targets_hand_over(struct targets *targets, const struct settings *settings,
				struct sampler *sampler)
{
	struct found_list chosen = list_chosen(targets, settings);
	FOR_EACH(pid, &targets->added)
		if (!contains(&chosen, *pid))
			sampler_remove(sampler, *pid);
	forget_exited(targets, sampler);
	struct error *err = add_all(targets, settings, sampler, &chosen);
	free(chosen.items);
	if (err && (targets->any_recorded || (settings->config && !targets->burst)))
		warn(targets, TAKE(err));
	return err;
}

void targets_update(struct targets *targets, struct sampler *sampler)
{
	struct found_list news = { 0 };
	if (targets->finder)
		finder_take(targets->finder, &news);
	FOR_EACH(found, &news)
		if (sampler)
			targets_offer(targets, sampler, found);
	free(news.items);
}

struct followed {
	pid_t pid;
	int depth;
};

// Nearly everything waits for init in the end, and pmp's own ancestors are waiting for pmp.
static void follow(struct targets *targets, struct sampler *sampler, struct wait_edge edge)
{
	pid_t pid = edge.holder;
	if (sampler_has(sampler, pid) || pid == 1 || census_descends_from(getpid(), pid))
		return;
	MAP_EACH(struct followed, known, &targets->followed)
		if (!sampler_has(sampler, known->pid))
			map_remove(&targets->followed, known);
	const struct followed *waiter = MAP_FIND(&targets->followed, edge.waiter);
	int depth = waiter ? waiter->depth + 1 : 1;
	if (depth > DEEPEST_FOLLOWED) {
		if (!targets->warned_depth)
			log_notice(
				"not following waits more than %d processes deep; to go on, name "
				"process %d",
				DEEPEST_FOLLOWED, pid);
		targets->warned_depth = true;
	} else if (targets->followed.count == MOST_FOLLOWED) {
		if (!targets->warned_number)
			log_notice(
				"not following waits into more than %d processes; to go on, name "
				"process %d",
				MOST_FOLLOWED, pid);
		targets->warned_number = true;
	} else {
		*MAP_ADD(&targets->followed, pid, struct followed) =
			(struct followed){ pid, depth };
		// The user did not choose it, so a refusal is no cause for complaint.
		targets_offer(targets, sampler, &(struct found){ .pid = pid, .again = true });
	}
}

void targets_follow_waits(struct targets *targets, struct sampler *sampler)
{
	struct wait_edges edges = resolver_take_edges(sampler_resolver(sampler));
	FOR_EACH(edge, &edges)
		follow(targets, sampler, *edge);
	free(edges.items);
}

void targets_look_again(struct targets *targets, struct sampler *sampler)
{
	struct found_list all = { 0 };
	finder_list(targets->finder, &all);
	FOR_EACH(found, &all)
		targets_offer(targets, sampler, found);
	free(all.items);
}

void targets_clear(struct targets *targets)
{
	finder_stop(targets->finder);
	free(targets->added.items);
	map_clear(&targets->followed);
}
