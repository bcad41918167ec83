#include "daemon/commands/targets.h"
#include "common/log.h"
#include "daemon/sandbox/launcher.h"
#include "daemon/waits/resolver.h"
#include <errno.h>
#include <signal.h>

// A server that keeps forking what pmpd may not inspect must not flood the log.
#define WARNING_INTERVAL_US (10 * MINUTE_US)
#define RECOUNT_US (5 * SECOND_US)
enum {
	WARNINGS_AT_ONCE = 5,
	DEEPEST_FOLLOWED = 16,
	MOST_FOLLOWED = 64, // At any one time.
};

static bool is_running(const struct targets *targets, const struct settings *settings,
		       const struct choice *choice, const struct selector *selector)
{
	if (selector->kind == SELECT_PID)
		return kill(selector->pid, 0) == 0 || errno != ESRCH;
	return finder_has_matched(targets->finder, choice - settings->choices.items,
				  selector - choice->selectors.items);
}

struct error *targets_find(struct targets *targets, const struct settings *settings)
{
	bool selects = choices_kinds(&settings->choices) & ~(1 << SELECT_PID);
	targets->open_ended = selects || settings->config;
	finder_stop(TAKE(targets->finder));
	liveness_clear(&targets->liveness);
	map_clear(&targets->refused);
	struct error *err = NULL;
	if (targets->open_ended || settings->command || choices_have_children(&settings->choices))
		err = finder_start(&settings->choices, settings->command, &targets->finder);
	if (err || !settings->choices.count)
		return err;
	bool waits = targets->open_ended && !targets->burst && settings->for_us != 0;
	bool any_running = false;
	VEC(const struct selector *) missing = { 0 };
	FOR_EACH(choice, &settings->choices) {
		FOR_EACH(selector, &choice->selectors) {
			if (is_running(targets, settings, choice, selector))
				any_running = true;
			else
				PUSH(&missing, selector);
		}
	}
	// That every configured target is down is worth recording.
	if (!waits && !any_running && !settings->config)
		err = choice_explain_miss(settings->choices.items[0].selectors.items);
	// A service that is down is no reason for cron to send mail about the others every minute.
	for (size_t i = 0; i < missing.count && !err && !(targets->burst && settings->config);
	     i++) {
		struct error *miss = choice_explain_miss(missing.items[i]);
		bool may_come = missing.items[i]->kind != SELECT_PID && !targets->burst;
		log_error(may_come ? error_wrap(miss, "waiting") : miss);
	}
	free(missing.items);
	return err;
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

struct added {
	pid_t pid;
	int depth; // How many waits it is from a process that was chosen.
};

// Returns how many of the rest were reached by following waits.
static size_t forget_exited(struct targets *targets, struct sampler *sampler)
{
	size_t followed = 0;
	MAP_EACH(struct added, added, &targets->added) {
		if (sampler_has(sampler, added->pid))
			followed += added->depth > 0;
		else
			map_remove(&targets->added, added);
	}
	targets->forget_at = 2 * targets->added.count;
	return followed;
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
	if (targets->added.count > targets->forget_at)
		forget_exited(targets, sampler);
	struct error *err = sampler_add(sampler, found->pid, found->rate_hz, found->children);
	if (!err)
		*MAP_GET(&targets->added, found->pid, struct added) = (struct added){ found->pid };
	if (err && err->code == EBUSY && targets->burst)
		error_free(TAKE(err));
	targets->any_recorded |= !err;
	// The other pmpd may stop, or the process may exec something that can be inspected.
	if (err && err->code != ESRCH && targets->finder)
		finder_retry(targets->finder, found->pid);
	pid_t *refused = MAP_FIND(&targets->refused, found->pid);
	if (refused)
		map_remove(&targets->refused, refused);
	if (!err || !found->is_incidental)
		return err;
	if (err->code != ESRCH && err->code != EBUSY)
		*MAP_ADD(&targets->refused, found->pid, pid_t) = found->pid;
	// A limit of pmpd's own is worth a warning.
	if (err->code == EPERM || err->code == EACCES || err->code == ENOEXEC || err->code == EBUSY)
		error_free(TAKE(err));
	return err;
}

size_t targets_count_refused(struct targets *targets)
{
	int64_t now_us = clock_us(CLOCK_MONOTONIC);
	if (now_us < targets->recount_us)
		return targets->refused.count;
	targets->recount_us = now_us + RECOUNT_US;
	MAP_EACH(pid_t, pid, &targets->refused)
		if (kill(*pid, 0) && errno == ESRCH)
			map_remove(&targets->refused, pid);
	return targets->refused.count;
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

static bool was_given(const struct settings *settings, pid_t pid)
{
	FOR_EACH(choice, &settings->choices)
		FOR_EACH(selector, &choice->selectors)
			if (selector->kind == SELECT_PID && selector->pid == pid)
				return true;
	return false;
}

struct error *targets_hand_over(struct targets *targets, const struct settings *settings,
				struct sampler *sampler)
{
	struct found_list chosen = { 0 };
	if (targets->finder) {
		finder_take(targets->finder, &chosen);
		chosen.count = 0;
		finder_list(targets->finder, &chosen);
	}
	// PIDs go to the sampler even if the finder passes over them, so that it can say why.
	FOR_EACH(choice, &settings->choices)
		FOR_EACH(selector, &choice->selectors)
			if (selector->kind == SELECT_PID && !contains(&chosen, selector->pid) &&
			    is_running(targets, settings, choice, selector))
				PUSH(&chosen, (struct found){ selector->pid, choice->rate_hz,
							      .children = choice->children });
	MAP_EACH(struct added, added, &targets->added)
		if (!contains(&chosen, added->pid))
			sampler_remove(sampler, added->pid);

	// The first refusal is held back, to be the error if no process is accepted.
	struct error *err = NULL;
	FOR_EACH(found, &chosen) {
		AUTO(error_free) struct error *refusal = add(targets, sampler, found);
		if (!refusal || (refusal->code == ESRCH && !was_given(settings, found->pid)))
			continue;
		if (err)
			warn(targets, TAKE(refusal));
		else
			err = TAKE(refusal);
	}
	free(chosen.items);
	size_t refused = targets->refused.count;
	if (refused && !targets->any_recorded && !err)
		err = error_remedy(
			error_new("none of the host's %zu processes may be inspected", refused),
			"Use sudo. `pmp doctor` says what is in the way.");
	else if (refused && !settings->quiet && !targets->burst)
		log_notice("passing over %zu process%s that cannot be inspected%s", refused,
			   refused == 1 ? "" : "es", geteuid() ? "; use sudo to record all" : "");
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

void targets_follow_waits(struct targets *targets, struct sampler *sampler)
{
	struct wait_edges edges = resolver_take_edges(sampler_resolver(sampler));
	size_t followed = edges.count ? forget_exited(targets, sampler) : 0;
	FOR_EACH(edge, &edges) {
		pid_t pid = edge->holder;
		// Nearly everything waits for init in the end, and pmp's ancestors wait for pmp.
		if (sampler_has(sampler, pid) || pid == 1 || census_descends_from(getpid(), pid))
			continue;
		const struct added *waiter = MAP_FIND(&targets->added, edge->waiter);
		int depth = waiter ? waiter->depth + 1 : 1;
		if (depth > DEEPEST_FOLLOWED || followed == MOST_FOLLOWED) {
			if (!targets->warned_following)
				log_notice("not following waits more than %d processes deep, or "
					   "into more than %d processes; to go on, name process %d",
					   DEEPEST_FOLLOWED, MOST_FOLLOWED, pid);
			targets->warned_following = true;
			continue;
		}
		// The user did not choose it, so a refusal is no cause for complaint.
		error_free(add(targets, sampler, &(struct found){ pid }));
		struct added *added = MAP_FIND(&targets->added, pid);
		if (added) {
			added->depth = depth;
			followed++;
		}
	}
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
	liveness_clear(&targets->liveness);
	map_clear(&targets->added);
	map_clear(&targets->refused);
}
