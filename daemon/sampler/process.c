#include "daemon/sampler/process.h"
#include "common/log.h"
#include "common/text.h"
#include "daemon/capture/event.h"
#include "daemon/capture/kernel.h"
#include "daemon/sampler/short_lived.h"
#include "daemon/sampler/task_watch.h"
#include "daemon/select/census.h"
#include "daemon/target/access.h"
#include <ctype.h>
#include <errno.h>
#include <sys/param.h>

#define EARLIER_LASTS_US (2 * SECOND_US)
#define LONGEST_LULL_US MINUTE_US
enum {
	MOST_IDLE_BUFFER = 64 << 10,
	// Time with no stack is explained once it is one sample in 20, of enough to tell.
	NOTABLE_SHARE = 20,
	ENOUGH_STACKLESS = 5,
};

struct process {
	pid_t pid;
	uint64_t start_ticks;
	struct group group;
	struct visits visits;
	struct short_lived short_lived;
	struct task_watch tasks;
	struct resolver *resolver;
	int64_t watched_us; // Since when, in this run; 0 while it is not being watched.
	bool exited;

	int64_t checked_us; // Its title and freezer are checked once a second.
	char *title, *freezer;
	bool explained_stackless;
};

// Learns which program the process is running.
static struct error *identify(struct process *process, const struct process_options *options)
{
	struct proc_stat stat;
	pid_t tid;
	struct error *err = access_check(process->group.directory, process->pid, &tid, &stat);
	if (err)
		return err;
	struct tick *tick = &process->group.tick;
	AUTO(identity_unref)
	struct identity *identity =
		identity_read(process->pid, process->start_ticks, tid, &stat, options->titles);
	if (identity_is_excluded(identity, tid))
		return error_coded(ESRCH, "every target is excluded");
	identity_unref(tick->identity);
	tick->identity = TAKE(identity);
	free(TAKE(process->title));
	short_lived_rest(&process->short_lived);
	process->group.is_interpreted = false;
	program_free(tick->program);
	tick->program = program_new(target_open_live(tick->identity, tid));
	return NULL;
}

struct error *process_open(pid_t pid, const struct process_options *options,
			   const struct process_services *services, struct process **out)
{
	AUTO(process_free) struct process *process = NEW(struct process);
	*process = (struct process){
		.pid = pid,
		.resolver = services->resolver,
		.group = { .tick.batch = batch_new(&(struct run){ 0 }, 0),
			   .directory = -1,
			   .waits = waits_new(services->resolver, pid),
			   .changes = { services->describer },
			   .peers = { resolver_peers(services->resolver), pid },
			   .foresee = services->foresee,
			   .argument = services->argument },
	};
	visits_init(&process->visits, &process->group, pid);
	short_lived_init(&process->short_lived, &process->visits, pid);
	struct error *err = access_open(pid, &process->group.directory, &process->start_ticks);
	if (!err)
		err = identify(process, options);
	// Another tracer is in the way only if running threads have to be stopped.
	if (!err && options->route != ROUTE_NO_STOP) {
		err = access_check_untraced(pid, pid);
		if (err && options->route == ROUTE_AUTO && event_timers_allowed())
			error_free(TAKE(err));
	}
	if (err)
		return err;
	process->freezer = state_find_freezer(pid);
	*out = TAKE(process);
	return NULL;
}

void process_free(struct process *process)
{
	if (!process)
		return;
	struct group *group = &process->group;
	short_lived_clear(&process->short_lived);
	visits_clear(&process->visits);
	task_watch_clear(&process->tasks);
	changes_clear(&group->changes);
	timings_clear(&group->timings);
	earlier_threads_clear(&group->earlier);
	waits_free(group->waits);
	peers_clear(&group->peers);
	program_free(group->tick.program);
	capture_clear(&group->tick.capture);
	batch_free(group->tick.batch);
	identity_unref(group->tick.identity);
	close_auto(&group->directory);
	free(process->title);
	free(process->freezer);
	free(process);
}

void process_recall(struct process *process, struct recorder *recorder)
{
	recorder_recall(recorder, process->group.tick.identity, &process->group.earlier);
}

struct watch_record process_watch(const struct process *process)
{
	const struct tick *tick = &process->group.tick;
	return (struct watch_record){ tick->identity, process->watched_us, tick->now_us,
				      process->exited || process->group.new_image };
}

static void add_wait(void *argument, const struct wait_record *record)
{
	const struct tick *tick = argument;
	struct thread_key thread = { tick->identity, record->tid, record->start_ticks };
	batch_add_ends(tick->batch, &(struct ends_record){ thread, record->seen, record->end_us });
}

static void add_variables(void *argument, const struct variables_fact *fact)
{
	const struct tick *tick = argument;
	batch_add_variables(tick->batch, tick->identity, fact);
}

static void end_watch(struct process *process)
{
	struct group *group = &process->group;
	struct watch_record watch = process_watch(process);
	visits_end_watch(&process->visits, watch.exited);
	short_lived_flush(&process->short_lived, true);
	task_watch_flush(&process->tasks, &group->tick);
	task_watch_clear(&process->tasks);
	changes_flush(&group->changes, true, add_variables, &group->tick);
	changes_clear(&group->changes);
	timings_end(&group->timings, &group->tick);
	waits_clear(group->waits, group->tick.now_us);
	peers_clear(&group->peers);
	waits_flush(group->waits, add_wait, &group->tick);
	batch_add_watch(group->tick.batch, &watch);
	process->watched_us = 0;
}

static void follow_exec(struct process *process, const struct process_options *options)
{
	end_watch(process);
	visits_clear(&process->visits);
	earlier_threads_clear(&process->group.earlier);
	process->group.new_image = false;
	struct error *err = identify(process, options);
	// After a shortage the old identity stays, so the next tick notices the exec again.
	process->exited = err && !proc_is_shortage(err->code);
	if (process->exited && err->code != ESRCH)
		log_error(error_wrap(TAKE(err), "cannot follow an exec"));
	error_free(err);
}

// Returns whether every thread has to be looked at again.
static bool check_process(struct process *process, const struct process_options *options)
{
	struct group *group = &process->group;
	bool has_threads = process->visits.members.count;
	process->checked_us = group->tick.now_us;
	if (process->checked_us - process->watched_us > EARLIER_LASTS_US)
		earlier_threads_clear(&group->earlier);
	bool may_have_new_title = group->ran && has_threads && options->titles;
	AUTO(free)
	char *title =
		may_have_new_title ? identity_read_command(group->tick.program->target->tid) : NULL;
	if (title && !text_equal(title, process->title)) {
		batch_add_title(group->tick.batch, group->tick.identity, group->tick.now_us, title);
		free(process->title);
		process->title = TAKE(title);
	}
	if (group->tick.capture.ranges[0].capacity > MOST_IDLE_BUFFER || !group->ran)
		capture_clear(&group->tick.capture);
	group->ran = !has_threads;
	if (!process->freezer || state_is_frozen(process->freezer) == group->frozen)
		return false;
	group->frozen = !group->frozen;
	visits_doubt_sleeps(&process->visits); // Freezing can change a sleeper without running it.
	return true;
}

static bool is_alive(const struct process *process)
{
	struct proc_stat stat = { 0 };
	return task_find_live(process->group.directory, &stat) &&
	       (!stat.is_kernel ||
		proc_read_kernel_wait(process->pid) == process->group.tick.identity->image);
}

void process_tick(struct process *process, const struct tick_request *request)
{
	struct tick *tick = &process->group.tick;
	tick->number++;
	tick->previous_us = tick->now_us;
	tick->now_us = request->now_us;
	tick->rate_hz = request->rate_hz;
	tick->route = request->options.route;
	tick->counters = request->counters;
	bool all = !process->watched_us;
	if (all) {
		process->watched_us = tick->previous_us = tick->now_us;
		process->group.ran = true;
		visits_start_watch(&process->visits);
		batch_add_watch(tick->batch,
				&(struct watch_record){ tick->identity, tick->now_us });
	}
	if (tick->now_us - process->checked_us >= SECOND_US || tick->number == 2)
		all |= check_process(process, &request->options);
	visits_make(&process->visits, all);
	if (tick->number == 1 && !process->group.new_image)
		visits_note_missing(&process->visits);
	if (process->group.ran)
		census_target_ran_us = tick->now_us;
	process->short_lived.counts_children = request->counts_children;
	short_lived_tick(&process->short_lived, !process->visits.members.count);
	waits_tick(process->group.waits, tick->program, tick->now_us);
	changes_tick(&process->group.changes, tick->program->target, tick->now_us);
	if (process->group.new_image)
		follow_exec(process, &request->options);
	else if (!process->visits.members.count)
		process->exited = !is_alive(process);
	else
		task_watch_tick(&process->tasks, &process->visits, process->resolver, false);
	peers_expire(&process->group.peers, tick->now_us);
}

void process_settle(struct process *process, const struct tick_request *request)
{
	if (!process->watched_us)
		return;
	process->group.tick.counters = request->counters;
	visits_settle(&process->visits);
	process->exited = !is_alive(process);
	// Until it is reaped, it has its last counts.
	if (process->exited)
		process_tick(process, request);
	else
		short_lived_tick(&process->short_lived, true);
	if (!process->exited)
		task_watch_tick(&process->tasks, &process->visits, process->resolver, true);
}

static void explain_stackless(struct process *process, bool is_last_chance)
{
	const struct group *group = &process->group;
	if (process->explained_stackless || group->tick.route == ROUTE_PTRACE ||
	    group->stackless_samples < (is_last_chance ? 1 : ENOUGH_STACKLESS) ||
	    group->stackless_samples * NOTABLE_SHARE < group->samples || event_timers_see_kernel())
		return;
	process->explained_stackless = true;
	const char *cause =
		event_timers_allowed()
			? "Time in the kernel has no stack, because perf may not sample it."
			: "Perf is unavailable, so a running thread has no stack unless "
			  "it does nothing but compute.";
	// A name serves for the workers of a server alike, and for its next run.
	const char *own_name = group->tick.identity->name;
	bool is_plain = isalpha((unsigned char)*own_name);
	for (const char *c = own_name; *c; c++)
		is_plain &= isalnum((unsigned char)*c) || strchr("._-", *c);
	AUTO(free) char *name = is_plain ? xstrdup(own_name) : xasprintf("%d", process->pid);
	AUTO(free)
	char *text =
		geteuid() && !kernel_timers_are_unsafe()
			? xasprintf("%s To get it, run `sudo pmpd watch %s`.", cause, name)
			: xasprintf("%s To get it, at the risk of cutting a large write short, run "
				    "`pmpd watch --capture ptrace %s`.",
				    cause, name);
	batch_add_notice(group->tick.batch, group->tick.identity, text);
}

void process_flush(struct process *process, bool end, struct batch *batch)
{
	struct group *group = &process->group;
	explain_stackless(process, end);
	if (process->watched_us && end) {
		end_watch(process);
	} else if (process->watched_us) {
		visits_flush(&process->visits);
		changes_flush(&group->changes, false, add_variables, &group->tick);
		short_lived_flush(&process->short_lived, false);
		timings_flush(&group->timings, &group->tick, process->watched_us);
		task_watch_flush(&process->tasks, &group->tick);
		waits_flush(group->waits, add_wait, &group->tick);
	}
	batch_move(batch, group->tick.batch);
}

bool process_is_idle(const struct process *process, struct lull *out)
{
	const struct group *group = &process->group;
	int64_t now_us = group->tick.now_us;
	if (process->exited || !process->watched_us || group->has_offspring ||
	    !visits_are_idle(&process->visits, out))
		return false;
	out->parent_pid = group->tick.identity->parent_pid;
	// What it no longer needs is let go of, and its times are sent, at ticks that grow rarer.
	int64_t age_us = now_us - MAX(group->still_us, process->watched_us);
	bool is_polled = process->freezer || group->changes.stacks.count;
	int64_t longest_us = is_polled ? SECOND_US : MIN(SECOND_US + 2 * age_us, LONGEST_LULL_US);
	out->until_us =
		MIN(now_us + longest_us, MIN(waits_due_us(group->waits, now_us),
					     task_watch_due_us(&process->tasks, &group->tick)));
	return out->until_us > now_us;
}

void process_resume(struct process *process, int64_t still_us)
{
	process->group.tick.now_us = still_us;
}

void process_forget_watch(struct process *process)
{
	if (process->watched_us)
		end_watch(process);
	process->exited = false; // The next tick finds that out again, and records it.
	AUTO(batch_free) struct batch *stale = process->group.tick.batch;
	struct batch *batch = process->group.tick.batch = batch_new(&stale->run, 0);
	FOR_EACH(thread, &stale->threads)
		batch_add_thread(batch, thread);
	FOR_EACH(title, &stale->titles)
		batch_add_title(batch, title->process, title->at_us, title->text);
	FOR_EACH(notice, &stale->notices)
		batch_add_notice(batch, notice->process, notice->text);
}

size_t process_thread_count(const struct process *process)
{
	return process->visits.members.count;
}

bool process_awaits_look_up(const struct process *process)
{
	return waits_are_behind(process->group.waits, process->group.tick.now_us);
}

bool process_has_exited(const struct process *process)
{
	return process->exited;
}
