// Reading every sleeper's counters at each tick would cost 4% of a core per thousand threads. The
// process's CPU clock is their sum, so while the active threads explain all of it, the resting
// ones cannot have run.
//
// In the same way, active threads that doze between brief wakes are read only until the clock is
// explained to the nanosecond. Those that have slept longest come first, so of threads that wake
// at one rate hardly any is read in vain. The clock does not show a wake at once, which would
// hide the start of longer bursts.
#include "daemon/sampler/visits.h"
#include "common/log.h"
#include <sys/param.h>
#include <sys/stat.h>

#define QUIET_AFTER_US (2 * SECOND_US)
#define LONG_QUIET_US (10 * SECOND_US)
enum {
	// The kernel visits every thread to read the clock, so large quiet processes skip ticks.
	THREADS_PER_SKIPPED_TICK = 250,
	MOST_SKIPPED_TICKS = 4,
	SLOWEST_CLOCK_HZ = 2,
	THREADS_PER_READ = 16, // The clock of so many costs as much as the counters of one.
	MOST_OVERSHOOTS = 1,
	MOST_THREADS = 100000,
};

struct member {
	struct thread *thread;
	pid_t tid;
	bool resting, dozing;
	int64_t visited_tick;
	TAILQ_ENTRY(member) link;
};

// The body may move or remove `member`.
#define EACH_MEMBER(member, list)                                                                  \
	for (struct member *member = TAILQ_FIRST(list), *next_;                                    \
	     member && (next_ = TAILQ_NEXT(member, link), true); member = next_)

void visits_init(struct visits *visits, struct group *group, pid_t pid)
{
	*visits = (struct visits){ .group = group };
	TAILQ_INIT(&visits->active);
	TAILQ_INIT(&visits->resting);
	visits->has_clock = !clock_getcpuclockid(pid, &visits->clock);
}

static void unlist(struct visits *visits, struct member *member)
{
	struct members *list = member->resting ? &visits->resting : &visits->active;
	TAILQ_REMOVE(list, member, link);
}

static void remove_member(struct visits *visits, struct member *member)
{
	thread_free(member->thread);
	unlist(visits, member);
	map_remove(&visits->members, member);
}

void visits_clear(struct visits *visits)
{
	MAP_EACH(struct member, member, &visits->members)
		remove_member(visits, member);
	map_clear(&visits->members);
	snapshot_clear(&visits->group->model);
	visits->explained_ns = visits->unexplained_ns = 0;
	visits->has_baseline = false;
}

// The most recently active come first, as the likeliest to run again.
static void set_resting(struct visits *visits, struct member *member, bool resting)
{
	unlist(visits, member);
	member->resting = resting;
	if (resting) {
		TAILQ_INSERT_HEAD(&visits->resting, member, link);
		thread_rest(member->thread);
	} else {
		TAILQ_INSERT_TAIL(&visits->active, member, link);
	}
}

static void visit(struct visits *visits, struct member *member)
{
	const struct tick *tick = &visits->group->tick;
	if (visits->group->new_image || member->visited_tick == tick->number)
		return;
	member->visited_tick = tick->number;
	struct visit found = thread_visit(member->thread);
	visits->explained_ns += found.ran_ns;
	visits->looked_at += found.looked;
	visits->unread |= found.unread;
	member->dozing = found.dozing;
	if (found.gone) {
		visits->leader_exited |= member->tid == tick->identity->pid;
		remove_member(visits, member);
	} else if (member->resting && found.active) {
		set_resting(visits, member, false);
		visits->woke_us = tick->now_us;
	} else if (!member->resting && found.never_ran) {
		set_resting(visits, member, true);
		visits->newly_resting = true;
	} else if (!member->resting && found.dozing && found.ran_ns) {
		set_resting(visits, member, false);
	}
}

static void visit_active(struct visits *visits)
{
	EACH_MEMBER(member, &visits->active)
		visit(visits, member);
}

static void find_new_threads(struct visits *visits)
{
	struct group *group = visits->group;
	const size_t *count = &visits->members.count;
	pid_t pid = group->tick.identity->pid;
	struct stat directory; // Its link count is two more than the number of threads.
	// A leader that has exited stays listed, until an exec ends the rest and takes its id.
	// To meet it as a new thread before that would count its time again.
	if (visits->leader_exited && !*count)
		visits->leader_exited =
			task_find_live(group->directory, &(struct proc_stat){ 0 }) != pid;
	if (*count && !fstat(group->directory, &directory) &&
	    directory.st_nlink == 2 + visits->leader_exited + *count)
		return;
	AUTO(closedir) DIR *listing = task_list(group->directory);
	visits->unread |= !listing;
	for (pid_t tid; (tid = task_next(listing));) {
		if (MAP_FIND(&visits->members, tid) || (tid == pid && visits->leader_exited))
			continue;
		if (*count < MOST_THREADS) {
			struct member *member = MAP_ADD(&visits->members, tid, struct member);
			*member = (struct member){ thread_new(group, tid), tid };
			TAILQ_INSERT_TAIL(&visits->active, member, link);
		} else if (!visits->warned) {
			visits->warned = true;
			log_notice("process %d has more than %d threads; the rest are left out",
				   pid, MOST_THREADS);
		}
	}
	visit_active(visits);
}

static int64_t unexplained(const struct visits *visits, int64_t clock_ns)
{
	return clock_ns - visits->explained_ns - visits->unexplained_ns;
}

static void visit_until_explained(struct visits *visits, int64_t clock_ns)
{
	visits->dozers = 0;
	EACH_MEMBER(member, &visits->active)
		if (member->dozing)
			visits->dozers++;
		else
			visit(visits, member);
	EACH_MEMBER(member, &visits->active) {
		if (!unexplained(visits, clock_ns))
			break;
		visit(visits, member);
	}
}

// Active threads ran on after the clock was read, which can hide a little time that a resting one
// used. While that keeps happening, those are checked in rotation, each about once a second.
static void visit_some_resting(struct visits *visits)
{
	const struct tick *tick = &visits->group->tick;
	size_t count = 1 + (size_t)((double)visits->members.count / tick->rate_hz);
	while (count-- && !TAILQ_EMPTY(&visits->resting)) {
		struct member *member = TAILQ_LAST(&visits->resting, members);
		if (member->visited_tick == tick->number)
			return;
		set_resting(visits, member, true);
		visit(visits, member);
	}
}

// The longer no sleeper has woken, the later the next one may be noticed.
static bool clock_is_due(const struct visits *visits)
{
	const struct tick *tick = &visits->group->tick;
	int64_t quiet_us = tick->now_us - MAX(visits->woke_us, visits->watched_us);
	int64_t skipped = (int64_t)visits->members.count / THREADS_PER_SKIPPED_TICK;
	skipped = MIN(skipped, MOST_SKIPPED_TICKS) * (quiet_us > LONG_QUIET_US ? 2 : 1);
	skipped = MIN(skipped, (int64_t)(tick->rate_hz / SLOWEST_CLOCK_HZ));
	return tick->now_us - visits->woke_us <= QUIET_AFTER_US ||
	       visits->dozers * THREADS_PER_READ > visits->members.count ||
	       tick->number % (1 + skipped) == 0;
}

static void visit_by_clock(struct visits *visits, bool all)
{
	struct timespec used = { 0 };
	if (visits->has_clock)
		clock_gettime(visits->clock, &used);
	int64_t clock_ns = used.tv_sec * 1000000000 + used.tv_nsec;
	size_t known = visits->members.count;
	all |= !clock_ns;
	if (all)
		visit_active(visits);
	else
		visit_until_explained(visits, clock_ns);
	visits->overshoots = unexplained(visits, clock_ns) < 0 ? visits->overshoots + 1 : 0;
	if (!all && visits->overshoots > MOST_OVERSHOOTS)
		visit_some_resting(visits);
	EACH_MEMBER(member, &visits->resting) {
		if (!all && unexplained(visits, clock_ns) <= 0)
			break;
		visit(visits, member);
	}
	if (all || unexplained(visits, clock_ns) || known != visits->members.count)
		find_new_threads(visits);
	// What remains was used by threads that have exited.
	if (clock_ns && !visits->unread && !visits->group->new_image) {
		int64_t before_us = visits->unexplained_ns / 1000;
		visits->unexplained_ns += MAX(unexplained(visits, clock_ns), 0);
		// Some kernels do not count each thread's time, and then all of it is unexplained.
		if (visits->has_baseline && visits->explained_ns)
			visits->group->short_threads.cpu_us +=
				visits->unexplained_ns / 1000 - before_us;
		visits->has_baseline = true;
		visits->clock_ns = clock_ns;
	}
	visits->unread = false;
}

void visits_make(struct visits *visits, bool all)
{
	visits->looked_at = visits->clock_ns = 0;
	if (all || clock_is_due(visits))
		visit_by_clock(visits, all);
	else
		visit_active(visits);
	if (TAILQ_EMPTY(&visits->active)) { // The next process can use the room.
		capture_clear(&visits->group->tick.capture);
		snapshot_clear(&visits->group->model);
	}
	size_t count = visits->members.count;
	visits->group->tick.counters[COUNTER_KEPT] +=
		(int64_t)(count - MIN(visits->looked_at, count));
}

// Nothing is known of the gap, so they end just after they were last seen.
void visits_note_missing(const struct visits *visits)
{
	const struct tick *tick = &visits->group->tick;
	FOR_EACH(old, &visits->group->earlier) {
		const struct member *member = MAP_FIND(&visits->members, old->tid);
		if (member && thread_start_ticks(member->thread) <= old->start_ticks)
			continue;
		batch_add_thread(
			tick->batch,
			&(struct thread_record){ { tick->identity, old->tid, old->start_ticks },
						 .exited_us = old->end_us + MILLISECOND_US,
						 .is_missed = true });
	}
}

void visits_settle(struct visits *visits)
{
	EACH_MEMBER(member, &visits->active)
		thread_settle(member->thread);
}

void visits_list_carriers(struct visits *visits, struct map *out)
{
	MAP_EACH(struct member, member, &visits->members)
		thread_add_carrier(member->thread, out);
}

size_t visits_list_active(struct visits *visits, pid_t *out, size_t room)
{
	size_t count = 0;
	EACH_MEMBER(member, &visits->active)
		if (count < room && thread_has_account(member->thread))
			out[count++] = member->tid;
	return count;
}

bool visits_account_for(struct visits *visits, pid_t tid)
{
	const struct member *member = MAP_FIND(&visits->members, tid);
	return member && thread_has_account(member->thread);
}

bool visits_are_idle(const struct visits *visits, struct lull *out)
{
	*out = (struct lull){ visits->clock, visits->clock_ns, visits->group->still_us,
			      .threads = visits->members.count };
	return visits->clock_ns && TAILQ_EMPTY(&visits->active) && !visits->newly_resting &&
	       out->threads && out->threads < THREADS_PER_SKIPPED_TICK;
}

int64_t visits_used_us(const struct visits *visits)
{
	return (visits->explained_ns + visits->unexplained_ns) / 1000;
}

void visits_start_watch(struct visits *visits)
{
	visits->watched_us = visits->group->tick.now_us;
	visits->newly_resting = true;
	MAP_EACH(struct member, member, &visits->members)
		thread_start_watch(member->thread);
}

void visits_end_watch(struct visits *visits, bool exited)
{
	MAP_EACH(struct member, member, &visits->members)
		thread_end_watch(member->thread, exited);
}

void visits_flush(struct visits *visits)
{
	bool all_in_spans = true; // One first seen in this very tick has no length yet.
	if (visits->newly_resting)
		EACH_MEMBER(member, &visits->resting)
			all_in_spans &= thread_flush(member->thread);
	visits->newly_resting = !all_in_spans;
	EACH_MEMBER(member, &visits->active)
		if (thread_flush(member->thread))
			set_resting(visits, member, true);
}

void visits_doubt_sleeps(struct visits *visits)
{
	visits->newly_resting = true;
	MAP_EACH(struct member, member, &visits->members)
		thread_doubt_sleep(member->thread);
}
