// `pmpd core`: records a core file as one snapshot, for `pmp dump CORE` and `pmp stuck CORE`.
#include "common/log.h"
#include "common/map.h"
#include "daemon/commands/commands.h"
#include "daemon/locals/transcript.h"
#include "daemon/record/recorder.h"
#include "daemon/runtimes/carriers.h"
#include "daemon/sandbox/launcher.h"
#include "daemon/snapshot/snapshot.h"
#include "daemon/symbols/file_source.h"
#include "daemon/waits/futex.h"
#include <errno.h>
#include <stdio.h>
#include <sys/param.h>
#include <sys/resource.h>

struct reading {
	struct core *core;
	struct program *program;
	struct batch *batch;
	struct map tids; // By inner id.
	struct map carriers; // The same. They own their stacks.
	struct map warned; // The problems that have been told.
};

static void warn_about(struct reading *reading, const struct core_binary *binary)
{
	const char *problem = binary ? binary->problem : NULL;
	if (!problem || map_find(&reading->warned, problem, strlen(problem)))
		return;
	map_add(&reading->warned, problem, strlen(problem), 1);
	struct error *err = error_new("%s, so stacks end there, with no name", problem);
	const char *option = binary == reading->core->program ? "--exe FILE" : "--sysroot DIR";
	log_error(binary->code.count
			  ? error_remedy(err, "Point %s at a copy of what was running.", option)
			  : err);
}

static void add_answer(struct reading *reading, const struct thread_key *key, struct answer *answer)
{
	int64_t at_us = reading->batch->start_us;
	batch_add_ends(reading->batch, &(struct ends_record){ *key, { answer, at_us, at_us } });
}

static void add_runtime_holder(struct reading *reading, const struct thread_key *key,
			       struct snapshot *snapshot, const struct proc_syscall *call)
{
	struct runtime_lock lock;
	if (!snapshot_find_holder(reading->program, snapshot, call, reading->batch->start_us,
				  &lock))
		return;
	const pid_t *tid = MAP_FIND(&reading->tids, lock.holder);
	AUTO(answer_unref) struct answer *answer = answer_new();
	answer_add(answer, &(struct end){ lock.kind, lock.flags, *lock.name ? lock.name : NULL,
					  tid ? key->process->pid : 0, tid ? *tid : 0,
					  key->process->name });
	add_answer(reading, key, answer);
}

static void add_holder(struct reading *reading, const struct thread_key *key,
		       struct snapshot *snapshot, const struct proc_syscall *call)
{
	const struct space *space = &reading->program->space;
	struct futex_wait wait;
	if (!futex_read(call, space, &wait)) {
		add_runtime_holder(reading, key, snapshot, call);
		return;
	}
	const pid_t *tid = MAP_FIND(&reading->tids, wait.owner);
	struct end holder = { 0 };
	// The owner of a shared lock may be another process, and a join of one who has gone is
	// over.
	if (tid)
		holder = (struct end){ .pid = key->process->pid,
				       .tid = *tid,
				       .holder_name = key->process->name };
	else if (wait.owner && !wait.shared && wait.kind != END_THREAD)
		holder.flags = END_HOLDER_GONE;
	AUTO(answer_unref) struct answer *answer = answer_new();
	answer->variable = futex_variable(&wait, space);
	futex_add_end(&wait, holder, answer);
	add_answer(reading, key, answer);
}

// A thread that has overflowed its stack has SP somewhere below it.
static void copy_stack(struct capture *capture, struct target *target,
		       const struct capture_plan *plan)
{
	capture_copy(capture, target, plan);
	uint64_t sp = capture->registers.value[REGISTER_SP], page = getpagesize();
	for (uint64_t at = (sp / page + 1) * page; !capture->ranges[0].size && at - sp < MIB;
	     at += page)
		range_read(&capture->ranges[0], target, at, plan->bytes);
}

static void add_thread(struct reading *reading, const struct core_thread *thread)
{
	struct program *program = reading->program;
	const struct proc_syscall *call = thread->call.number < 0 ? NULL : &thread->call;
	int64_t at_us = reading->batch->start_us;
	struct capture capture = { thread->saved.general };
	// A call through a wild pointer is unwound as one through a null pointer is.
	if (!space_find(&program->space, thread->call.pc))
		capture.registers.value[REGISTER_PC] = 0;
	struct capture_plan plan = { CAPTURE_USUAL_BYTES };
	struct snapshot snapshot = { thread->tid };
	// A crafted stack could lead from one other stack to the next for ever.
	for (int tries = 0; tries < 8; tries++) {
		copy_stack(&capture, program->target, &plan);
		snapshot_take(program, &snapshot, &(struct moment){ &capture, call, .still = true },
			      NULL, at_us);
		if (!trace_adjust_plan(&snapshot.trace, &capture, &plan))
			break;
	}
	transcript_add(&(struct sighting){ program, &snapshot, &capture, true, at_us });
	FOR_EACH(frame, &snapshot.trace.frames)
		warn_about(reading, core_binary_at(reading->core, frame->pc));

	// A core does not have the names of threads, but a runtime may.
	struct thread_record record = { { reading->core->identity, thread->tid },
					.stack = snapshot.stack,
					.at_us = at_us };
	snprintf(record.name, sizeof record.name, "%s",
		 *snapshot.view.name ? snapshot.view.name : reading->core->identity->name);
	if (call) {
		record.state.kind = STATE_SLEEPING;
		state_name_syscall(call->number, NULL, &record.state);
		snprintf(record.state.object, sizeof record.state.object, "%s",
			 futex_object(call, &program->space));
		add_holder(reading, &record.thread, &snapshot, call);
	}
	batch_add_thread(reading->batch, &record);
	if (!MAP_FIND(&reading->carriers, thread->inner_id)) {
		const struct frames *frames = &snapshot.view.frames;
		*MAP_ADD(&reading->carriers, thread->inner_id, struct carrier) =
			(struct carrier){ thread->tid, stack_ref(snapshot.stack),
					  frames->count ? frames->items[frames->count - 1].sp : 0,
					  call };
	}
	snapshot_clear(&snapshot);
	capture_clear(&capture);
}

static void add_tasks(struct reading *reading)
{
	struct runtimes *runtimes = reading->program->runtimes;
	struct task_list *list = runtimes_tasks(runtimes);
	runtimes_read_tasks(runtimes, reading->batch->start_us);
	if (list->is_unsettled)
		runtimes_read_tasks(runtimes, reading->batch->start_us);
	transcript_add_tasks(reading->program, reading->batch->start_us);
	carriers_apply(list, reading->program->target, &reading->carriers);
	batch_add_tasks(reading->batch, reading->core->identity, list, &(struct task_list){ 0 });
	for (const char *notice; (notice = runtimes_take_notice(runtimes));)
		batch_add_notice(reading->batch, reading->core->identity, notice);
	MAP_EACH(struct carrier, carrier, &reading->carriers)
		stack_unref(carrier->stack);
	map_clear(&reading->carriers);
}

static struct batch *read_all(struct core *core, const char *path)
{
	int64_t now_us = clock_us(CLOCK_MONOTONIC);
	struct run run = { now_us, MIN(core->written_us, clock_us(CLOCK_REALTIME)), DEFAULT_RATE_HZ,
			   "core", "core" };
	AUTO(program_free) struct program *program = program_new(core_target(core));
	struct reading reading = { core, program, batch_new(&run, now_us) };
	struct batch *batch = reading.batch;
	batch->end_us = now_us + 1;
	batch->ends_run = true;
	batch_add_watch(batch, &(struct watch_record){ core->identity, now_us, batch->end_us });
	if (core->size < core->full_size)
		log_notice("%s was cut short, at %s of %s, so stacks and locks may be missing",
			   path, size_format((int64_t)core->size).text,
			   size_format((int64_t)MIN(core->full_size, INT64_MAX)).text);
	if (core->signal) {
		AUTO(free)
		char *text = xasprintf("ended by signal %d (%s) in thread %d", core->signal,
				       strsignal(core->signal), core->threads.items->tid);
		batch_add_notice(batch, core->identity, text);
	}
	warn_about(&reading, core->program);
	FOR_EACH(thread, &core->threads)
		if (!MAP_FIND(&reading.tids, thread->inner_id))
			*MAP_ADD(&reading.tids, thread->inner_id, pid_t) = thread->tid;
	FOR_EACH(thread, &core->threads)
		add_thread(&reading, thread);
	add_tasks(&reading);
	map_clear(&reading.tids);
	map_clear(&reading.warned);
	return batch;
}

static struct error *record(struct core *core, const struct settings *settings)
{
	AUTO(free)
	char *in_root = xasprintf("%s" SYSTEM_DEBUG_DIRECTORY, settings->core.sysroot ?: "");
	const struct recorder_options options = {
		.path = settings->database,
		.symbols.debug_dirs =
			settings->core.sysroot ? (const char *const[]){ in_root, NULL } : NULL,
		.retention.keep_us = clock_us(CLOCK_REALTIME), // However old the core is.
	};
	struct recorder *recorder;
	struct error *err = recorder_open(&options, &recorder);
	if (err)
		return err;
	if (settings->locals)
		transcript_enable(false);
	recorder_submit(recorder, read_all(core, settings->core.path));
	AUTO(target_close) struct target *memory = core_target(core);
	log_error(transcript_print(recorder_describer(recorder), memory));
	return recorder_close(recorder);
}

struct error *cmd_core(struct invocation *invocation)
{
	struct settings *settings = invocation->settings;
	settings->core.whole_command = settings->whole_commands;
	if (settings->core.sysroot && access(settings->core.sysroot, X_OK))
		return error_errno(errno, "--sysroot %s", settings->core.sysroot);
	// Recording would delete from a database what is older than it is meant to keep.
	if (!access(settings->database, F_OK))
		return error_usage("%s exists, and a core needs a database of its own",
				   settings->database);
	struct rlimit files;
	getrlimit(RLIMIT_NOFILE, &files);
	setrlimit(RLIMIT_NOFILE, &(struct rlimit){ files.rlim_max, files.rlim_max });
	AUTO(core_close) struct core *core = NULL;
	struct error *err = core_open(settings->core.path, &core);
	if (err)
		return error_wrap(err, "%s", settings->core.path);
	launcher_start(&(struct launcher_options){ settings->database });
	launcher_confine();
	err = error_wrap(core_load(core, &settings->core), "%s", settings->core.path);
	err = err ? err : record(core, settings);
	return err;
}
