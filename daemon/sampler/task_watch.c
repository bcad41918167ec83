#include "daemon/sampler/task_watch.h"
#include "common/hash.h"
#include "daemon/locals/transcript.h"
#include <stdio.h>
#include <sys/param.h>
#include <sys/syscall.h>

#define LAST_READING_AFTER_US (300 * MILLISECOND_US)
#define SOCKET_AFTER_US (400 * MILLISECOND_US)
enum {
	TICKS_PER_READING = 10, // At least. So a rate that --max-cpu has lowered slows these too.
	COST_SHARE = 100, // Readings take at most one part in so many of a core.
	STORING_COST_US = 20, // Of each group.
};

// The other end of the socket that a group's oldest task reads.
struct socket_look {
	int64_t start_us; // Of that wait.
	struct query *query;
};

static void forget_socket(struct task_watch *watch, struct socket_look *look)
{
	query_unref(look->query);
	map_remove(&watch->sockets, look);
}

// Nothing comes in while the task sleeps, so one look serves for the whole wait.
static void look_at_sockets(struct task_watch *watch, struct task_list *list,
			    struct resolver *resolver, const struct tick *tick)
{
	struct map looks = { 0 };
	MAP_EACH(struct listed_group, group, &list->groups) {
		struct task_group *facts = &group->facts;
		facts->asked_us = 0;
		if (group->wait != TASK_READ || group->fd < 0 || !facts->observed_us ||
		    facts->checked_us - facts->observed_us < SOCKET_AFTER_US)
			continue;
		struct socket_look *look = MAP_ADD(&looks, facts->key, struct socket_look);
		struct socket_look *old = MAP_FIND(&watch->sockets, facts->key);
		look->start_us = facts->observed_us;
		if (old && old->start_us == look->start_us && old->query &&
		    old->query->state != QUERY_DROPPED)
			look->query = TAKE(old->query);
		if (!look->query && resolver_accepts(resolver, tick->identity->pid, tick->now_us)) {
			look->query = query_new(&(struct question){
				tick->identity->pid,
				tick->program->target->tid,
				{ .number = SYS_read, .arguments = { group->fd } } });
			resolver_ask(resolver, look->query);
		}
		if (!look->query || look->query->state != QUERY_ANSWERED ||
		    !look->query->answer->ends.count)
			continue;
		const struct end *end = look->query->answer->ends.items;
		free((char *)facts->object);
		facts->object = xstrdup(end->name);
		if (end->flags & END_UNANSWERED)
			facts->asked_us = end->sent_us ?: facts->observed_us;
	}
	MAP_EACH(struct socket_look, look, &watch->sockets)
		forget_socket(watch, look);
	map_clear(&watch->sockets);
	watch->sockets = looks;
}

// The oldest of a group stands for the rest.
static void find_peers(struct task_watch *watch, struct task_list *list, struct group *owner,
		       bool has_run)
{
	const struct tick *tick = &owner->tick;
	pid_t tid = tick->program->target->tid;
	// A task with no age is only something that an event loop keeps open, and waits for nobody.
	watch->connections.has_tasks = false;
	MAP_EACH(struct listed_group, group, &list->groups)
		watch->connections.has_tasks |= group->facts.observed_us != 0;
	connections_read(&watch->connections, &owner->peers, tid, has_run, tick->now_us);
	MAP_EACH(struct listed_group, group, &list->groups) {
		if (!group->facts.observed_us)
			continue;
		if (group->fd >= 0 && has_run)
			group->state.peer = peers_of_descriptor(&owner->peers, tid, group->fd,
								group->facts.stack, tick->now_us);
		else if (group->wait == TASK_REPLY || group->wait == TASK_SELECT ||
			 group->wait == TASK_WAITING)
			group->state.peer = watch->connections.only_peer;
	}
}

static void add_samples(const struct task_list *list, struct group *owner, int64_t wall_us)
{
	const struct tick *tick = &owner->tick;
	MAP_EACH(struct listed_group, group, &list->groups) {
		const struct task_group *facts = &group->facts;
		struct state state = group->state;
		if (group->wait == TASK_RUNNING) {
			if (group->carrier || !facts->stack->depth) // That time is its carrier's.
				continue;
			// It was preempted, and waits for a thread as that would for a CPU.
			state.kind = STATE_TASK;
			state.queued =
				quota_explain(&owner->quota, tick->identity->pid, tick->now_us);
		}
		batch_add_sample(tick->batch,
				 &(struct sample_record){
					 { tick->identity, 0, hash_text(0, facts->noun) >> 1 },
					 (struct stack *)facts->stack,
					 state,
					 0,
					 facts->count * wall_us });
	}
}

static size_t count_groups(const struct task_watch *watch, const struct task_list *list)
{
	return list->groups.count + watch->connections.list.groups.count;
}

void task_watch_tick(struct task_watch *watch, struct visits *visits, struct resolver *resolver,
		     bool is_last)
{
	struct tick *tick = &visits->group->tick;
	struct task_list *list = runtimes_tasks(tick->program->runtimes);
	int64_t interval_us =
		MAX(TICKS_PER_READING * (tick->now_us - tick->previous_us), SECOND_US / 4);
	interval_us = MAX(MIN(interval_us, 10 * SECOND_US), COST_SHARE * watch->cost_us);
	watch->interval_us = interval_us;
	bool is_due = !watch->read_us || tick->now_us - watch->read_us >=
						 (is_last ? LAST_READING_AFTER_US : interval_us);
	if (!is_due && !is_last)
		return;
	int64_t cpu_us = clock_us(CLOCK_THREAD_CPUTIME_ID);
	bool was_unsettled = list->is_unsettled;
	int64_t ran_ns = visits->explained_ns + visits->unexplained_ns;
	if (is_due && watch->read_us && ran_ns == watch->ran_ns && !list->is_unsettled) {
		task_list_confirm(list, tick->now_us);
	} else if (is_due) {
		runtimes_read_tasks(tick->program->runtimes, tick->now_us);
		transcript_add_tasks(tick->program, tick->now_us);
		for (const char *notice; (notice = runtimes_take_notice(tick->program->runtimes));)
			batch_add_notice(tick->batch, tick->identity, notice);
	}
	if (is_due && watch->read_us && ran_ns == watch->ran_ns)
		task_list_backdate(list, visits->group->still_us);
	AUTO(map_clear) struct map carriers = { 0 };
	if (carriers_are_needed(list))
		visits_list_carriers(visits, &carriers);
	carriers_apply(list, tick->program->target, &carriers);
	look_at_sockets(watch, list, resolver, tick);
	int64_t peers_us = clock_us(CLOCK_THREAD_CPUTIME_ID);
	if (is_due)
		find_peers(watch, list, visits->group,
			   !watch->read_us || ran_ns != watch->ran_ns || was_unsettled);
	cpu_us += clock_us(CLOCK_THREAD_CPUTIME_ID) - peers_us; // That has a budget of its own.
	watch->has_news = count_groups(watch, list) || watch->has_sent;
	if (!watch->read_us) {
		MAP_EACH(struct listed_group, group, &list->groups)
			visits->group->foresee(visits->group->argument, group->facts.stack);
	} else { // If it is too soon for a last reading, the one before stands for the rest.
		add_samples(list, visits->group, tick->now_us - watch->read_us);
		add_samples(&watch->connections.list, visits->group, tick->now_us - watch->read_us);
	}
	bool is_first = !watch->read_us;
	watch->read_us = tick->now_us;
	if (!is_due)
		return;
	timings_add_tasks(&visits->group->timings, list, tick->now_us);
	// A first reading has everything to learn, and says little about the next.
	cpu_us = (clock_us(CLOCK_THREAD_CPUTIME_ID) - cpu_us) / (is_first ? 4 : 1);
	watch->cost_us = cpu_us + STORING_COST_US * (int64_t)list->groups.count;
	watch->ran_ns = ran_ns;
}

int64_t task_watch_due_us(const struct task_watch *watch, const struct tick *tick)
{
	const struct task_list *list = runtimes_tasks(tick->program->runtimes);
	int64_t due_us = count_groups(watch, list) || list->is_unsettled
				 ? 0
				 : connections_due_us(&watch->connections);
	return MAX(due_us, watch->read_us + watch->interval_us);
}

void task_watch_flush(struct task_watch *watch, const struct tick *tick)
{
	if (!watch->has_news)
		return;
	const struct task_list *list = runtimes_tasks(tick->program->runtimes);
	batch_add_tasks(tick->batch, tick->identity, list, &watch->connections.list);
	watch->has_sent = count_groups(watch, list);
	watch->has_news = false;
}

void task_watch_clear(struct task_watch *watch)
{
	MAP_EACH(struct socket_look, look, &watch->sockets)
		forget_socket(watch, look);
	map_clear(&watch->sockets);
	connections_clear(&watch->connections);
	*watch = (struct task_watch){ 0 };
}
