// Reading a process's command line waits for its address space, which a hung process may never
// unlock. A thread that is stuck like that is left behind, and another carries on without it.
#include "daemon/select/finder.h"
#include "common/background.h"
#include "common/clock.h"
#include "daemon/select/roster.h"
#include <errno.h>
#include <sys/eventfd.h>
#include <sys/param.h>

// Most rounds list only the newest processes, which takes some microseconds.
#define CHILDREN_ROUND_US (15 * MILLISECOND_US)
#define QUIET_ROUND_US (200 * MILLISECOND_US)
#define SETTLING_US (300 * MILLISECOND_US) // From a fork to its exec.
#define LONGEST_FULL_ROUND_US (5 * SECOND_US)
#define LIVELY_US (5 * SECOND_US)
#define STUCK_US (500 * MILLISECOND_US)

enum {
	FULL_ROUND_COST_SHARE = 4000,
	FORKS_UNDER_WAY = 32 // An id is given out a little before its process is listed.
};

struct finder {
	int event;
	unsigned kinds; // Of selector.
	pthread_mutex_t mutex; // Guards the rest, and is released for reads.
	pthread_cond_t changed;
	struct roster *roster;
	struct found_list news;
	pthread_t thread; // The one that was not left behind.
	int users; // The owner and each thread.
	bool stopping;
	pid_t reading, newest_from, last_pid;
	int64_t reading_since_us, full_due_us, last_full_start_us, last_news_us, last_fork_us;
	int64_t last_round_us;
};

// Called with the mutex held, and releases it.
static void leave(struct finder *finder)
{
	bool last = --finder->users == 0;
	pthread_mutex_unlock(&finder->mutex);
	if (!last)
		return;
	close_auto(&finder->event);
	roster_free(finder->roster);
	free(finder->news.items);
	free(finder);
}

static bool in_charge(const struct finder *finder)
{
	return !finder->stopping && pthread_equal(finder->thread, pthread_self());
}

static void make_round(struct finder *finder)
{
	int64_t start_us = finder->last_round_us = clock_us(CLOCK_MONOTONIC);
	pid_t last_pid = census_last_pid();
	bool has_wrapped = last_pid < finder->last_pid;
	if (last_pid != finder->last_pid || !last_pid) // Some sandboxes always say 0.
		finder->last_fork_us = start_us;
	finder->last_pid = last_pid;

	bool full = has_wrapped || start_us >= finder->full_due_us;
	struct census census = { 0 };
	if (full) {
		finder->newest_from = last_pid - FORKS_UNDER_WAY;
		// The kernel passes over every thread to list the processes.
		int64_t cpu_us = clock_us(CLOCK_THREAD_CPUTIME_ID);
		census_list(0, &census);
		cpu_us = clock_us(CLOCK_THREAD_CPUTIME_ID) - cpu_us;
		int64_t pause_us = MAX(cpu_us * FULL_ROUND_COST_SHARE, SECOND_US);
		finder->full_due_us = start_us + MIN(pause_us, LONGEST_FULL_ROUND_US);
	} else if (start_us - finder->last_fork_us < SETTLING_US) {
		census_list(finder->newest_from, &census);
	}

	roster_begin(finder->roster, full);
	FOR_EACH(entry, &census) {
		if (!in_charge(finder) || !roster_visit(finder->roster, entry))
			continue;
		finder->reading = entry->pid;
		finder->reading_since_us = clock_us(CLOCK_MONOTONIC);
		pthread_mutex_unlock(&finder->mutex);
		struct candidate candidate;
		bool alive = candidate_read(entry->pid, finder->kinds, &candidate);
		pthread_mutex_lock(&finder->mutex);
		if (in_charge(finder))
			finder->reading = 0;
		roster_update(finder->roster, entry->pid, alive ? &candidate : NULL);
		candidate_clear(&candidate);
	}
	free(census.items);
	if (!in_charge(finder))
		return;

	size_t before = finder->news.count;
	roster_end(finder->roster, &finder->news);
	if (finder->news.count > before) {
		finder->last_news_us = start_us;
		eventfd_write(finder->event, 1);
	}
	if (full)
		finder->last_full_start_us = start_us;
	pthread_cond_broadcast(&finder->changed);
}

// Only a process that runs can fork.
static bool is_round_due(const struct finder *finder)
{
	int64_t now_us = clock_us(CLOCK_MONOTONIC);
	int64_t pause_us =
		finder->kinds & ~(1 << SELECT_PID) ? QUIET_ROUND_US : LONGEST_FULL_ROUND_US;
	return !finder->full_due_us || now_us - finder->last_round_us >= pause_us ||
	       now_us - MAX(census_target_ran_us, finder->last_news_us) < LIVELY_US ||
	       roster_is_swamped(finder->roster);
}

static void *search(void *argument)
{
	struct finder *finder = argument;
	pthread_mutex_lock(&finder->mutex);
	while (in_charge(finder)) {
		if (is_round_due(finder))
			make_round(finder);
		// A family that has forked lately is likely to fork again.
		bool lively = clock_us(CLOCK_MONOTONIC) - finder->last_news_us < LIVELY_US;
		int64_t family_us = lively ? CHILDREN_ROUND_US : QUIET_ROUND_US / 4;
		if (roster_is_swamped(finder->roster))
			family_us = QUIET_ROUND_US * 2 / 3;
		if (finder->full_due_us && in_charge(finder))
			background_wait(&finder->changed, &finder->mutex,
					roster_has_family(finder->roster) ? family_us
									  : QUIET_ROUND_US);
	}
	leave(finder);
	return NULL;
}

static struct error *start_thread(struct finder *finder)
{
	pthread_t thread;
	struct error *err = background_start("pmpd-find", search, finder, &thread);
	if (err)
		return err;
	pthread_detach(thread);
	finder->thread = thread;
	finder->users++;
	finder->reading = 0;
	finder->full_due_us = 0;
	return NULL;
}

static void replace_if_stuck(struct finder *finder)
{
	if (!finder->reading || clock_us(CLOCK_MONOTONIC) - finder->reading_since_us < STUCK_US)
		return;
	roster_block(finder->roster, finder->reading);
	error_free(start_thread(finder));
}

static void await_full_round(struct finder *finder)
{
	int64_t asked_us = clock_us(CLOCK_MONOTONIC);
	finder->full_due_us = 0;
	pthread_cond_broadcast(&finder->changed);
	while (finder->last_full_start_us < asked_us) {
		background_wait(&finder->changed, &finder->mutex, QUIET_ROUND_US);
		replace_if_stuck(finder);
	}
}

struct error *finder_start(const struct choices *choices, bool own_children, struct finder **out)
{
	AUTO(finder_stop) struct finder *finder = NEW(struct finder);
	*finder = (struct finder){
		.mutex = PTHREAD_MUTEX_INITIALIZER,
		.changed = PTHREAD_COND_INITIALIZER,
		.roster = roster_new(choices, own_children),
		.kinds = choices_kinds(choices) | selectors_kinds(&choices->excluded),
		.users = 1,
		.last_news_us = clock_us(CLOCK_MONOTONIC),
	};
	finder->event = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (finder->event < 0)
		return error_errno(errno, "eventfd");
	LOCK_SCOPE(&finder->mutex);
	struct error *err = start_thread(finder);
	if (err)
		return err;
	await_full_round(finder);
	*out = TAKE(finder);
	return NULL;
}

void finder_stop(struct finder *finder)
{
	if (!finder)
		return;
	pthread_mutex_lock(&finder->mutex);
	finder->stopping = true;
	pthread_cond_broadcast(&finder->changed);
	leave(finder);
}

int finder_fd(const struct finder *finder)
{
	return finder->event;
}

// The thread holds the mutex while it reads a pidfile, and sampling must not wait for that.
static bool try_lock(struct finder *finder)
{
	struct timespec until = clock_timespec(clock_us(CLOCK_MONOTONIC) + MILLISECOND_US);
	return !pthread_mutex_clocklock(&finder->mutex, CLOCK_MONOTONIC, &until);
}

void finder_take_matches(struct finder *finder, bool may_wait, struct matches *out)
{
	if (may_wait)
		pthread_mutex_lock(&finder->mutex);
	else if (!try_lock(finder))
		return;
	roster_take_matches(finder->roster, out);
	pthread_mutex_unlock(&finder->mutex);
}

void finder_take(struct finder *finder, struct found_list *out)
{
	if (!try_lock(finder))
		return;
	replace_if_stuck(finder);
	if (finder->news.count)
		eventfd_read(finder->event, &(eventfd_t){ 0 });
	FOR_EACH(found, &finder->news)
		PUSH(out, *found);
	finder->news.count = 0;
	pthread_mutex_unlock(&finder->mutex);
}

void finder_retry(struct finder *finder, pid_t pid)
{
	LOCK_SCOPE(&finder->mutex);
	roster_retry(finder->roster, pid);
}

void finder_list(struct finder *finder, struct found_list *out)
{
	LOCK_SCOPE(&finder->mutex);
	await_full_round(finder);
	roster_list(finder->roster, out);
}

bool finder_has_matched(struct finder *finder, size_t choice, size_t selector)
{
	LOCK_SCOPE(&finder->mutex);
	return roster_has_matched(finder->roster, choice, selector);
}
