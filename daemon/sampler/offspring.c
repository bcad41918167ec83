// A task is sampled only if it outlives the timer's period, so that has to be far shorter than a
// tick. To keep the cost down for both sides the timers pause after a tick in which they gave
// enough, and only a few samples are unwound.
#include "daemon/sampler/offspring.h"
#include "daemon/capture/inherited.h"
#include "daemon/sampler/family.h"
#include "daemon/target/departed.h"
#include <stdio.h>
#include <sys/param.h>

enum {
	ROUND_TICKS = 3,
	SAMPLES_PER_ROUND = 6,
	SAMPLES_PER_LIFE = 4,
	SHORTEST_PERIOD_US = 250,
	LONGEST_PERIOD_US = 2000,
	MOST_CHILDREN = 4096,
	MOST_GENERATIONS = 64,
};

// What one exec gave a process, and the children that it forks.
struct exec {
	int references;
	char name[16];
	struct space space; // It owns the target.
	bool is_excluded;
	bool has_new_code;
};

struct child {
	pid_t parent_pid;
	struct exec *exec; // NULL while it runs the program of the process that is watched.
};

struct pick {
	const struct task_event *sample;
	struct exec *exec;
	struct tally *tally;
};

struct offspring {
	struct visits *visits;
	struct tick *tick;
	struct inherited *inherited;
	struct map children; // By pid.
	int ticks; // Into this round.
	size_t picked; // In this round.
};

static struct exec *exec_ref(struct exec *exec)
{
	if (exec)
		exec->references++;
	return exec;
}

static void exec_unref(struct exec *exec)
{
	if (!exec || --exec->references)
		return;
	space_clear(&exec->space);
	target_close(exec->space.target);
	free(exec);
}

static void forget(struct offspring *offspring, struct child *child)
{
	exec_unref(child->exec);
	map_remove(&offspring->children, child);
}

static void forget_all(struct offspring *offspring)
{
	MAP_EACH(struct child, child, &offspring->children)
		forget(offspring, child);
	map_clear(&offspring->children);
}

struct offspring *offspring_open(struct visits *visits)
{
	pid_t tids[64];
	struct inherited *inherited =
		inherited_open(tids, visits_list_active(visits, tids, ARRAY_SIZE(tids)));
	if (!inherited)
		return NULL;
	struct offspring *offspring = NEW(struct offspring);
	*offspring = (struct offspring){ visits, &visits->group->tick, inherited };
	return offspring;
}

void offspring_close(struct offspring *offspring)
{
	if (!offspring)
		return;
	inherited_close(offspring->inherited);
	forget_all(offspring);
	free(offspring);
}

static void add_child(struct offspring *offspring, const struct task_event *start)
{
	if (offspring->children.count == MOST_CHILDREN) // Their exits must have been lost.
		forget_all(offspring);
	const struct child *parent = MAP_FIND(&offspring->children, start->parent_pid);
	if (parent || start->parent_pid == offspring->tick->identity->pid)
		*MAP_ADD(&offspring->children, start->pid, struct child) =
			(struct child){ start->parent_pid, parent ? exec_ref(parent->exec) : NULL };
}

static void follow(struct offspring *offspring, const struct task_event *event)
{
	struct child *child = MAP_FIND(&offspring->children, event->pid);
	bool is_process = event->pid == event->tid;
	if (child && is_process && (event->kind == TASK_STARTED || event->kind == TASK_EXITED))
		forget(offspring, TAKE(child));
	if (is_process && event->kind == TASK_STARTED) {
		add_child(offspring, event);
	} else if (child && event->kind == TASK_EXECUTED) {
		exec_unref(child->exec);
		child->exec = NEW(struct exec);
		*child->exec = (struct exec){
			.references = 1,
			.space.target = departed_open(offspring->tick->program->target),
		};
		snprintf(child->exec->name, sizeof child->exec->name, "%s", event->text);
		child->exec->is_excluded = identity_is_excluded(
			&(struct identity){ .pid = event->pid, .name = child->exec->name },
			event->pid);
	} else if (child && child->exec && event->kind == TASK_MAPPED) {
		departed_map(child->exec->space.target, &event->mapping);
		child->exec->has_new_code = true;
	}
}

// A child that is watched records its own time, and that of its children.
static bool is_left_to_us(const struct offspring *offspring, pid_t pid)
{
	for (int i = 0; i < MOST_GENERATIONS && pid != offspring->tick->identity->pid; i++) {
		const struct child *child = MAP_FIND(&offspring->children, pid);
		if (family_has(pid) || (child && child->exec && child->exec->is_excluded))
			return false;
		if (!child)
			break;
		pid = child->parent_pid;
	}
	return true;
}

static enum step decline(void *context, struct walk *walk, struct rule *rule)
{
	return STEP_DECLINED;
}

// The memory of another process is not read, so it has native frames only.
static struct stack *unwind_child(struct space *space, const struct capture *capture)
{
	// In the middle of an exec, the registers are still those of the old program.
	if (!space_find(space, capture->registers.value[REGISTER_PC]))
		return NULL;
	struct trace trace = { 0 };
	trace_unwind(&trace, space, (struct stepper){ decline }, capture);
	AUTO(free) struct place *places = xcalloc(trace.frames.count + 1, sizeof *places);
	for (size_t i = 0; i < trace.frames.count; i++)
		places[i] = trace.frames.items[i].place;
	struct stack *stack = stack_new(places, trace.frames.count, !trace.complete);
	free(trace.frames.items);
	return stack;
}

static struct stack *unwind_thread(struct tick *tick, pid_t tid)
{
	// It may be gone, so memory is read through a thread that is not.
	struct snapshot snapshot = { tick->program->target->tid, .runtimes.inner_tid = tid };
	snapshot_take(tick->program, &snapshot, &(struct moment){ &tick->capture }, NULL,
		      tick->now_us);
	struct stack *stack = TAKE(snapshot.stack);
	snapshot_clear(&snapshot);
	return stack;
}

static void add_pick(struct offspring *offspring, const struct pick *pick, double weight)
{
	struct tick *tick = offspring->tick;
	struct exec *exec = pick->exec;
	bool is_thread = pick->sample->pid == tick->identity->pid;
	if (exec && exec->has_new_code)
		exec->has_new_code = !space_refresh(&exec->space);
	AUTO(stack_unref) struct stack *stack = NULL;
	if (task_event_capture(pick->sample, &tick->capture))
		stack = is_thread ? unwind_thread(tick, pick->sample->tid)
				  : unwind_child(exec ? &exec->space : &tick->program->space,
						 &tick->capture);
	tally_add(pick->tally,
		  exec        ? exec->name
		  : is_thread ? ""
			      : tick->identity->name,
		  stack, weight);
	tick->counters[COUNTER_PERF]++;
}

// A period that varied little would keep finding each task at the same few points of its life.
static void begin_round(struct offspring *offspring, int64_t life_us)
{
	int64_t period_us =
		MAX(MIN(life_us / SAMPLES_PER_LIFE, LONGEST_PERIOD_US), SHORTEST_PERIOD_US);
	inherited_resume(offspring->inherited,
			 (uint64_t)((double)period_us * 1000 * (0.5 + drand48())));
	offspring->picked = 0;
}

size_t offspring_tick(struct offspring *offspring, struct tally *threads, struct tally *processes,
		      int64_t life_us)
{
	struct pick picks[SAMPLES_PER_ROUND];
	size_t room = SAMPLES_PER_ROUND - offspring->picked, seen = 0, started = 0;
	size_t sampled = 0; // Lasting tasks have the timers too, and pay for them.
	const struct task_events *events = inherited_read(offspring->inherited);
	FOR_EACH(event, events) {
		follow(offspring, event);
		started += event->kind == TASK_STARTED;
		sampled += event->kind == TASK_SAMPLED;
		bool is_thread = event->pid == offspring->tick->identity->pid;
		struct tally *tally = is_thread ? threads : processes;
		const struct child *child = MAP_FIND(&offspring->children, event->pid);
		if (event->kind != TASK_SAMPLED || !tally ||
		    (is_thread ? visits_account_for(offspring->visits, event->tid)
			       : !child || !is_left_to_us(offspring, event->pid)))
			continue;
		// Each has the same chance of being among the picks.
		size_t slot = seen < room ? seen : (size_t)random() % (seen + 1);
		if (slot < room && seen >= room)
			exec_unref(picks[slot].exec);
		if (slot < room)
			picks[slot] =
				(struct pick){ event, child ? exec_ref(child->exec) : NULL, tally };
		seen++;
	}
	size_t count = MIN(seen, room);
	for (size_t i = 0; i < count; i++) {
		add_pick(offspring, &picks[i], (double)seen / (double)count);
		exec_unref(picks[i].exec);
	}
	inherited_release(offspring->inherited);

	offspring->picked += count;
	if (offspring->ticks++ % ROUND_TICKS == 0)
		begin_round(offspring, life_us);
	else if (sampled >= room)
		inherited_pause(offspring->inherited);
	return started;
}
