// A process may have a hundred thousand tasks in a few dozen places. So all that is kept of each is
// enough to tell next time whether it has run, and the rest is kept once for its group, from the
// member that has waited longest. Waits between tasks are between those members, by id, so groups
// can hide a cycle and never invent one. That is why the holders of locks, and the tasks on a
// cycle, get groups of their own from the next reading on.
#include "daemon/runtimes/task_list.h"
#include "common/clock.h"
#include "common/hash.h"
#include <stdio.h>
#include <sys/param.h>

#define GROWTH_PAUSE_US (15 * SECOND_US) // A longer one ends it.
#define MOST_READING_US (2 * SECOND_US) // Of CPU time.
enum {
	MOST_SINGLED = 128,
	MOST_PREEMPTED = 64, // That are followed one by one.
	TASKS_PER_CHECK = 64,
	LONGEST_TEXT = 160,
	MOST_STACK_BYTES = 256 << 10,
};

struct listed_task {
	uint64_t id, progress;
	struct listed_group *group;
	int64_t start_us, observed_us; // 0 if it has no age.
	uint32_t first_edge; // Those that it waits for are in the sink's `edges`, up to a 0.
	uint32_t waiters;
};

struct task_sink {
	struct task_list *list;
	struct host *host;
	const struct task_source *source;
	struct listed_tasks members;
	VEC(uint64_t) edges;
	size_t preempted, offered;
	int64_t deadline_us;
	bool is_spent, has_too_many_groups;
	struct capture capture;
	struct frames frames;
};

static const char *copy_text(const char *text)
{
	return text && *text ? xstrndup(text, LONGEST_TEXT) : NULL;
}

void task_group_keep(struct task_group *group)
{
	stack_ref(group->stack);
	if (group->creator)
		stack_ref(group->creator);
	group->name = copy_text(group->name);
	group->object = copy_text(group->object);
}

void task_group_clear(struct task_group *group)
{
	stack_unref(group->stack);
	stack_unref(group->creator);
	free((char *)group->name);
	free((char *)group->object);
}

static int by_id(const void *left, const void *right)
{
	const struct listed_task *a = left, *b = right;
	return (a->id > b->id) - (a->id < b->id);
}

static struct listed_task *find_member(const struct listed_tasks *members, uint64_t id)
{
	struct listed_task key = { id };
	return members->count ? bsearch(&key, members->items, members->count, sizeof key, by_id)
			      : NULL;
}

static uint64_t hash_place(uint64_t hash, const struct place *place)
{
	return hash_word(hash_word(hash, place->module ? place->module->hash : 0), place->address);
}

void listed_group_measure(struct listed_group *group, const struct frames *frames,
			  uint64_t stack_end)
{
	for (size_t i = 0; i < TASK_MEASURED_DEPTH; i++) {
		uint64_t sp = i < frames->count ? frames->items[frames->count - 1 - i].sp : 0;
		group->heights[i] =
			sp && stack_end - sp <= UINT32_MAX ? (uint32_t)(stack_end - sp) : 0;
	}
}

static struct listed_group *add_group(struct task_sink *sink, uint64_t key,
				      const struct runtime_task *task)
{
	struct listed_group *group = MAP_ADD(&sink->list->groups, key, struct listed_group);
	group->facts = (struct task_group){
		key, sink->source->provider->task_noun ?: "task", stack_new(NULL, 0, true),
		task->creator.module ? stack_new(&task->creator, 1, false) : NULL, &group->state
	};
	group->wait = task->wait;
	group->state.kind = task->wait == TASK_RUNNING ? STATE_RUNNING : STATE_TASK;
	snprintf(group->state.wchan, sizeof group->state.wchan, "%s", task->reason ?: "");
	snprintf(group->state.object, sizeof group->state.object, "%s",
		 task_wait_names[task->wait]);
	return group;
}

// NULL if there is no room for another.
static struct listed_group *find_group(struct task_sink *sink, const struct runtime_task *task)
{
	struct task_list *list = sink->list;
	size_t depth = task->frames ? task->frames->count : 0;
	bool cut = task->cut || !depth || depth > TASK_DEEPEST;
	depth = MIN(depth, TASK_DEEPEST);
	uint64_t key = HASH(task->wait, task->id);
	bool is_computing = task->wait == TASK_RUNNING &&
			    (!depth || (!task->carrier && (MAP_FIND(&list->groups, key) ||
							   sink->preempted < MOST_PREEMPTED)));
	if (!is_computing) {
		key = HASH(task->wait, MAP_FIND(&list->singled, task->id) ? task->id : 0);
		key = hash_word(key, task->wait == TASK_LOCK ? task->awaited[0] : 0);
		key = hash_word(key, (uint64_t)task->awaited_thread << 1 | cut);
		key = hash_place(hash_text(key, task->reason ?: ""), &task->creator);
		for (size_t i = 0; i < depth; i++)
			key = hash_place(key, &task->frames->items[i].place);
	}
	struct listed_group *group = MAP_FIND(&list->groups, key);
	if (!group && list->groups.count >= TASK_MOST_GROUPS)
		return NULL;
	group = group ?: add_group(sink, key, task);
	group->is_computing = is_computing;
	sink->preempted += is_computing && depth;
	if (is_computing && depth)
		listed_group_measure(group, task->frames, task->stack_end);
	if (depth && (is_computing || !group->facts.stack->depth)) {
		struct place places[TASK_DEEPEST];
		for (size_t i = 0; i < depth; i++)
			places[i] = task->frames->items[i].place;
		stack_unref(group->facts.stack);
		group->facts.stack = stack_new(places, depth, cut);
	}
	return group;
}

static bool is_oldest(const struct listed_task *member)
{
	const struct task_group *facts = &member->group->facts;
	return !facts->count ||
	       (member->start_us && (!facts->start_us || member->start_us < facts->start_us));
}

static void speak_for_group(const struct listed_task *member, const struct runtime_task *task)
{
	struct listed_group *group = member->group;
	struct task_group *facts = &group->facts;
	free((char *)facts->name);
	free((char *)facts->object);
	facts->name = copy_text(task->name);
	facts->object = copy_text(task->object);
	facts->id = member->id;
	facts->progress = member->observed_us ? member->progress : 0;
	facts->start_us = group->is_computing ? facts->start_us : member->start_us;
	facts->observed_us = member->observed_us;
	facts->timed = task->timed;
	memcpy(facts->awaited, task->awaited, sizeof facts->awaited);
	group->carrier = task->carrier;
	group->awaited_thread = task->awaited_thread;
	group->stack_start = task->stack_start;
	group->stack_end = task->stack_end;
	group->fd = task->has_fd ? task->fd : -1;
	group->frames.count = 0;
	for (size_t i = 0; task->frames && i < MIN(task->frames->count, TASK_KEPT_FRAMES); i++)
		PUSH(&group->frames, task->frames->items[i]);
}

// False if the reading has had its share.
static bool charge(struct task_sink *sink)
{
	// Reading this clock takes a system call, which is more than most tasks cost.
	bool is_due = ++sink->offered % TASKS_PER_CHECK == 0 ||
		      REMOTE_BUDGET - sink->host->remote->budget > REMOTE_BUDGET / TASKS_PER_CHECK;
	sink->is_spent |= sink->offered > TASKS_MOST ||
			  (is_due && clock_us(CLOCK_THREAD_CPUTIME_ID) > sink->deadline_us);
	sink->host->remote->budget = sink->is_spent ? 0 : REMOTE_BUDGET;
	sink->host->remote->failed = false;
	return !sink->is_spent;
}

bool tasks_skip(struct task_sink *sink)
{
	return charge(sink);
}

bool tasks_add(struct task_sink *sink, const struct runtime_task *task)
{
	if (!charge(sink))
		return false;
	struct listed_task member = { task->id, task->progress, find_group(sink, task) };
	sink->has_too_many_groups |= !member.group;
	if (!member.group)
		return true;
	int64_t now_us = sink->host->now_us;
	const struct listed_task *before = find_member(&sink->list->members, task->id);
	// One that was singled out has changed its group, but not its place.
	if (before && before->observed_us && before->progress == task->progress &&
	    before->group->wait == task->wait &&
	    before->group->facts.stack->hash == member.group->facts.stack->hash) {
		member.start_us = before->start_us;
		member.observed_us = before->observed_us;
		member.group->stayed++;
	} else if (task->wait != TASK_RUNNING) {
		member.observed_us = task->progress ? now_us : 0;
		member.start_us =
			task->age_us > 0 ? MAX(now_us - task->age_us, 1) : member.observed_us;
	}
	if (task->awaited[0]) {
		member.first_edge = (uint32_t)sink->edges.count;
		for (size_t i = 0; i < TASK_MOST_AWAITED && task->awaited[i]; i++)
			PUSH(&sink->edges, task->awaited[i]);
		PUSH(&sink->edges, 0);
	}
	if (is_oldest(&member))
		speak_for_group(&member, task);
	member.group->facts.count++;
	PUSH(&sink->members, member);
	return true;
}

enum task_news tasks_keep(struct task_sink *sink, uint64_t id, uint64_t progress)
{
	const struct listed_task *member = find_member(&sink->list->members, id);
	if (!member || !member->observed_us || member->progress != progress || member->first_edge)
		return TASK_CHANGED;
	if (is_oldest(member) || MAP_FIND(&sink->list->singled, id))
		return TASK_OLDEST;
	if (!charge(sink))
		return TASK_CHANGED;
	member->group->facts.count++;
	member->group->stayed++;
	PUSH(&sink->members, *member);
	return TASK_KEPT;
}

struct place tasks_place(struct task_sink *sink, struct label *label)
{
	return (struct place){ sink->source->module, label->hash, label };
}

void tasks_unwind(struct task_sink *sink, const struct registers *registers, uint64_t stack_end,
		  struct runtime_task *task)
{
	uint64_t sp = registers->value[REGISTER_SP];
	struct capture_plan plan = { stack_end > sp ? MIN(stack_end - sp, MOST_STACK_BYTES)
						    : 4 * (size_t)CAPTURE_USUAL_BYTES };
	sink->capture.registers = *registers;
	capture_copy(&sink->capture, sink->host->target, &plan);
	sink->frames.count = 0;
	task->cut = !sink->source->unwind(sink->source->context, &sink->capture, &sink->frames);
	task->frames = &sink->frames;
	sink->is_spent |= clock_us(CLOCK_THREAD_CPUTIME_ID) > sink->deadline_us;
}

static void single_out(struct task_list *list, uint64_t id)
{
	if (id && list->singled.count < MOST_SINGLED)
		MAP_GET(&list->singled, id, bool);
}

void task_list_note_holder(struct task_list *list, uint64_t id)
{
	list->holders[hash_word(0, id) % ARRAY_SIZE(list->holders)] = id;
	list->is_unsettled |= !MAP_FIND(&list->singled, id);
	single_out(list, id);
}

// Takes away each task that no remaining one waits for. What is left is a cycle, or holds one up.
static void single_out_cycles(struct task_list *list, const uint64_t *edges)
{
	struct listed_task *other;
	FOR_EACH(member, &list->members)
		for (const uint64_t *id = edges + member->first_edge; *id; id++)
			if ((other = find_member(&list->members, *id)))
				other->waiters++;
	VEC(const struct listed_task *) unwanted = { 0 };
	FOR_EACH(member, &list->members)
		if (member->first_edge && !member->waiters)
			PUSH(&unwanted, member);
	while (unwanted.count)
		for (const uint64_t *id = edges + unwanted.items[--unwanted.count]->first_edge; *id;
		     id++)
			if ((other = find_member(&list->members, *id)) && !--other->waiters)
				PUSH(&unwanted, other);
	free(unwanted.items);
	FOR_EACH(member, &list->members)
		if (member->waiters && member->first_edge)
			single_out(list, member->id);
}

static void follow_growth(struct listed_group *group, int64_t now_us)
{
	struct growth *growth = &group->facts.growth;
	int64_t count = group->facts.count;
	group->departures += MAX(group->last_count - group->stayed, 0);
	bool has_paused = count <= group->last_count && now_us - growth->last_us > GROWTH_PAUSE_US;
	if (!growth->start_us || has_paused ||
	    4 * group->departures > count - growth->first_count) {
		*growth = (struct growth){ now_us, now_us, count };
		group->departures = 0;
	} else if (count > group->last_count) {
		growth->last_us = now_us;
		growth->rises++;
	}
}

static void remove_group(struct task_list *list, struct listed_group *group)
{
	task_group_clear(&group->facts);
	free(group->computation);
	free(group->frames.items);
	map_remove(&list->groups, group);
}

void task_list_read(struct task_list *list, struct host *host, const struct task_source *sources,
		    size_t count)
{
	struct task_sink sink = { list, host,
				  .deadline_us =
					  clock_us(CLOCK_THREAD_CPUTIME_ID) + MOST_READING_US };
	PUSH(&sink.edges, 0);
	MAP_EACH(struct listed_group, group, &list->groups) {
		group->last_count = group->facts.count;
		group->facts.count = group->stayed = 0;
	}
	bool is_whole = true;
	for (sink.source = sources; sink.source < sources + count && !sink.is_spent;
	     sink.source++) {
		const struct provider *provider = sink.source->provider;
		AUTO(free) void *no_thread = host->thread = xcalloc(1, provider->thread_size);
		host->remote = remote_begin(host->target);
		is_whole &= provider->tasks(sink.source->self, host, &sink);
	}
	if (sink.is_spent)
		host_notice(host,
			    "There are more tasks than pmpd reads (%d, or what it can in 2 s), so "
			    "some are left out.",
			    TASKS_MOST);
	if (sink.has_too_many_groups)
		host_notice(host,
			    "Tasks are in more than %d different places, so some are left out.",
			    TASK_MOST_GROUPS);

	// A list that changed under the reader is no reason to forget how long its tasks have
	// waited.
	bool is_torn = !is_whole && !sink.is_spent && sink.members.count < list->members.count;
	if (sink.members.count)
		qsort(sink.members.items, sink.members.count, sizeof(struct listed_task), by_id);
	struct listed_tasks found = sink.members, missed = { 0 };
	FOR_EACH(member, &list->members)
		if (is_torn && !list->was_torn && !find_member(&found, member->id))
			PUSH(&missed, *member);
	list->was_torn = is_torn;
	FOR_EACH(member, &missed) {
		member->first_edge = 0;
		member->group->facts.count++;
		member->group->stayed++;
		PUSH(&found, *member);
	}
	if (missed.count)
		qsort(found.items, found.count, sizeof(struct listed_task), by_id);
	free(missed.items);
	free(list->members.items);
	list->members = found;

	size_t were_singled = list->singled.count;
	list->is_unsettled = false;
	map_clear(&list->singled);
	for (size_t i = 0; i < ARRAY_SIZE(list->holders); i++)
		single_out(list, list->holders[i]);
	single_out_cycles(list, sink.edges.items);
	MAP_EACH(struct listed_group, group, &list->groups) {
		if (!group->facts.count) {
			remove_group(list, group);
			continue;
		}
		if (group->wait == TASK_LOCK)
			single_out(list, group->facts.awaited[0]);
		// A provider may look for the descriptor only once the wait has lasted.
		list->is_unsettled |= group->wait == TASK_READ && group->fd < 0 &&
				      group->facts.observed_us == host->now_us;
		follow_growth(group, host->now_us);
	}
	list->is_unsettled |= list->singled.count > were_singled;
	task_list_confirm(list, host->now_us);
	free(sink.edges.items);
	free(sink.frames.items);
	capture_clear(&sink.capture);
}

void task_list_confirm(struct task_list *list, int64_t now_us)
{
	MAP_EACH(struct listed_group, group, &list->groups)
		group->facts.checked_us = now_us;
}

void task_list_backdate(struct task_list *list, int64_t still_us)
{
	FOR_EACH(member, &list->members) {
		if (member->observed_us <= still_us || member->start_us <= still_us)
			continue;
		member->start_us = still_us;
		struct task_group *facts = &member->group->facts;
		facts->start_us = MIN(facts->start_us, still_us);
	}
}

void task_list_clear(struct task_list *list)
{
	MAP_EACH(struct listed_group, group, &list->groups)
		remove_group(list, group);
	map_clear(&list->groups);
	map_clear(&list->singled);
	free(list->members.items);
	*list = (struct task_list){ 0 };
}
