#include "daemon/sampler/short_lived.h"
#include "daemon/capture/event.h"
#include "daemon/capture/inherited.h"
#include "daemon/sampler/family.h"
#include <stdio.h>
#include <sys/param.h>

// Stacks are worth their cost once this much goes missing in a second, and not all at one go.
#define NOTABLE_US (20 * MILLISECOND_US)
#define NOTABLE_TICKS 3
#define LINGER_US (5 * SECOND_US)
// With many CPUs the events make a task costly to start. If that is more than a tenth of its time,
// they are open only for a second now and then.
#define COST_PARTS 10
#define COSTLY_PAUSE_US (30 * SECOND_US)
// A parent of hundreds is not checked at every tick, but often enough for that to be notable.
#define PAUSE_US_PER_CHILD 500
#define LONGEST_PAUSE_US (SECOND_US / (NOTABLE_TICKS + 1))
#define LONGEST_YOUTH_US (10 * SECOND_US) // By this age every child has been found.

void short_lived_init(struct short_lived *self, struct visits *visits, pid_t pid)
{
	*self = (struct short_lived){ .visits = visits,
				      .pid = pid,
				      .processes.label = "[short processes]" };
	visits->group->short_threads.label = "[short threads]";
}

void short_lived_rest(struct short_lived *self)
{
	offspring_close(TAKE(self->offspring));
	self->visits->group->has_offspring = false;
}

void short_lived_clear(struct short_lived *self)
{
	short_lived_rest(self);
	tally_forget_stacks(&self->processes);
	tally_forget_stacks(&self->visits->group->short_threads);
	if (self->has_joined)
		family_leave(self->pid);
}

// Any thread's file has the children's time. That of the `whole` process costs a visit to each.
static bool read_stat(const struct short_lived *self, bool whole, struct proc_stat *out)
{
	char path[32], text[1024];
	snprintf(path, sizeof path, "%d/stat", self->pid);
	return proc_read_at(self->visits->group->directory, whole ? "../stat" : path, text,
			    sizeof text) > 0 &&
	       proc_parse_stat(text, out);
}

static double system_share(uint64_t user_ticks, uint64_t system_ticks)
{
	return system_ticks ? (double)system_ticks / (double)(user_ticks + system_ticks) : 0;
}

// It has to run to reap one. Most processes never do, and are seldom checked.
static int64_t check_pause_us(const struct short_lived *self)
{
	const struct tick *tick = &self->visits->group->tick;
	if (!self->has_reaped && (double)tick->number >= tick->rate_hz)
		return SECOND_US;
	return MIN((int64_t)family_count_children(self->pid) * PAUSE_US_PER_CHILD,
		   LONGEST_PAUSE_US);
}

static void check_children(struct short_lived *self, bool is_urgent)
{
	struct group *group = self->visits->group;
	bool is_due = self->counts_children && self->used_us != self->checked_used_us &&
		      group->tick.now_us - self->checked_us >= check_pause_us(self);
	struct proc_stat stat;
	if (!(is_due || is_urgent) || !read_stat(self, false, &stat))
		return;
	self->checked_us = group->tick.now_us;
	self->checked_used_us = self->used_us;
	int64_t missing_us = family_claim(self->pid, &stat);
	// More is the whole life of a child that could not be watched, and did not happen now.
	if (missing_us > LONGEST_YOUTH_US)
		missing_us = MIN(missing_us, LONGEST_YOUTH_US * sysconf(_SC_NPROCESSORS_ONLN));
	self->has_reaped |= missing_us > 0;
	self->processes.cpu_us += self->counts_children ? missing_us : 0;
}

// Without privilege, perf's samples say nothing about time in the kernel.
static void check_system_time(struct short_lived *self)
{
	const struct proc_stat *first = &self->first;
	struct group *group = self->visits->group;
	struct proc_stat now;
	if (event_timers_see_kernel() || !read_stat(self, true, &now))
		return;
	if (!group->is_interpreted)
		group->short_threads.unsampled_share = system_share(
			now.user_ticks - first->user_ticks, now.system_ticks - first->system_ticks);
	self->processes.unsampled_share =
		system_share(now.children_user_ticks - first->children_user_ticks,
			     now.children_system_ticks - first->children_system_ticks);
}

static void end_second(struct short_lived *self)
{
	struct group *group = self->visits->group;
	int64_t now_us = group->tick.now_us;
	if (self->recent.started)
		self->life_us = self->recent.missing_us / (int64_t)self->recent.started;
	// Time went missing, and the events have had the whole second to show where.
	bool can_judge =
		self->needed_us > self->recent.start_us && self->tried_us <= self->recent.start_us;
	bool is_misplaced = can_judge && !self->recent.started; // They are on the wrong threads.
	bool is_costly = can_judge && self->recent.started &&
			 self->life_us < COST_PARTS * inherited_cost_us();
	if (is_costly)
		self->retry_us = now_us + COSTLY_PAUSE_US;
	if (is_misplaced || is_costly || now_us - self->needed_us > LINGER_US)
		short_lived_rest(self);
	if (self->offspring) {
		check_system_time(self);
	} else if (!self->recent.missing_us) {
		tally_forget_stacks(&self->processes);
		group->short_threads.unsampled_share = 0;
	}
	self->recent = (__typeof__(self->recent)){ now_us };
}

// An interpreter's frames are gone by the time a sample is read. The threads that a tick finds
// running have them, and stand in for the rest.
static int64_t time_without_stacks_us(const struct short_lived *self)
{
	const struct group *group = self->visits->group;
	return (group->is_interpreted ? 0 : group->short_threads.cpu_us) + self->processes.cpu_us;
}

static void get_stacks(struct short_lived *self)
{
	struct group *group = self->visits->group;
	const struct tick *tick = &group->tick;
	struct tally *threads = group->is_interpreted ? NULL : &group->short_threads;
	struct tally *processes = self->counts_children ? &self->processes : NULL;
	int64_t tallied_us = time_without_stacks_us(self);
	if (tallied_us > self->tallied_us) {
		self->recent.missing_us += tallied_us - self->tallied_us;
		if (++self->recent.ticks >= NOTABLE_TICKS && self->recent.missing_us >= NOTABLE_US)
			self->needed_us = tick->now_us;
	}
	self->tallied_us = tallied_us;
	if (!self->offspring && self->needed_us == tick->now_us && tick->route != ROUTE_PTRACE &&
	    tick->now_us > self->retry_us) {
		self->tried_us = tick->now_us;
		self->retry_us = tick->now_us + LINGER_US;
		self->offspring = offspring_open(self->visits);
		group->has_offspring = self->offspring && read_stat(self, true, &self->first);
	}
	if (self->offspring)
		self->recent.started +=
			offspring_tick(self->offspring, threads, processes, self->life_us);
	if (tick->now_us - self->recent.start_us >= SECOND_US)
		end_second(self);
}

void short_lived_tick(struct short_lived *self, bool is_last)
{
	struct proc_stat stat;
	self->used_us = visits_used_us(self->visits);
	if (!self->has_joined && read_stat(self, false, &stat)) {
		family_join(self->pid, &stat, self->used_us);
		self->has_joined = true;
	}
	bool is_due = family_record(self->pid, self->used_us);
	check_children(self, is_last || is_due);
	get_stacks(self);
}

void short_lived_flush(struct short_lived *self, bool is_last)
{
	struct group *group = self->visits->group;
	tally_flush(&group->short_threads, &group->tick, is_last);
	tally_flush(&self->processes, &group->tick, is_last);
	self->tallied_us = time_without_stacks_us(self);
}
