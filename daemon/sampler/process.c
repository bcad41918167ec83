#include "daemon/sampler/process.h"
#include "common/log.h"
#include "common/text.h"
#include "daemon/sampler/account.h"
#include "daemon/sampler/visits.h"
#include "daemon/target/access.h"
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/param.h>
#include <utlist.h>

#define MEMORIES_LAST_US (2 * SECOND_US)
enum {
	MOST_IDLE_BUFFER = 64 << 10
};

static struct error *gone(pid_t pid, const char *how)
{
	struct error *err = error_new("%s: %d", how, pid);
	err->code = ESRCH;
	return error_remedy(err, "Look up the PID with `ps ax`, or give the program's name.");
}

static struct error *out_of_descriptors(pid_t pid)
{
	struct error *err = error_new("cannot watch process %d: too many open files", pid);
	err->code = EMFILE;
	return error_remedy(
		err, "Raise pmpd's hard limit (ulimit -Hn, LimitNOFILE=), or narrow the targets.");
}

static struct error *check_task(const struct process *process, pid_t tid)
{
	struct task task;
	task_init(&task, process->directory, process->pid, tid);
	struct error *err = access_check(&task);
	task_close(&task);
	return err;
}

// Learns which program the process is running.
static struct error *identify(struct process *process)
{
	struct proc_stat stat;
	pid_t tid = task_find_live(process->directory, &stat);
	if (tid < 0)
		return out_of_descriptors(process->pid);
	if (!tid)
		return gone(process->pid, "no such process, or it has exited (a zombie)");
	if (stat.is_kernel)
		return error_remedy(
			error_new("%d (%s) is a kernel thread", process->pid, stat.name),
			"It has no user stack. Read /proc/%d/stack, or use perf.", process->pid);
	struct error *err = check_task(process, tid);
	if (err)
		return err;
	struct identity *identity = identity_read(process->pid, process->start_ticks, tid, &stat,
						  process->session->titles);
	identity_unref(process->identity);
	process->identity = identity;
	free(TAKE(process->title));
	program_free(process->program);
	process->program = program_new(target_open_live(identity, tid));
	return NULL;
}

static struct error *open_directory(struct process *process)
{
	char path[32], text[4096];
	snprintf(path, sizeof path, "/proc/%d", process->pid);
	AUTO(close) int top = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
	if (top < 0 && errno == EMFILE)
		return out_of_descriptors(process->pid);
	if (top < 0 && errno != ENOENT)
		return error_errno(errno, "open %s", path);
	struct proc_stat stat;
	if (proc_read_at(top, "stat", text, sizeof text) <= 0 || !proc_parse_stat(text, &stat))
		return gone(process->pid, "no such process");
	process->start_ticks = stat.start_ticks;
	proc_read_at(top, "status", text, sizeof text);
	pid_t leader = (pid_t)proc_parse_field(text, "Tgid");
	if (leader > 0 && leader != process->pid)
		return error_remedy(error_new("%d is a thread of process %d", process->pid, leader),
				    "Watch %d, and pick the thread with `pmp top --tid %d`.",
				    leader, process->pid);
	process->directory = openat(top, "task", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (process->directory < 0)
		return error_errno(errno, "open %s/task", path);
	return proc_may_keep(process->directory) ? NULL : out_of_descriptors(process->pid);
}

// Another tracer is in the way only if running threads have to be stopped.
static struct error *check_stoppable(const struct session *session, pid_t pid)
{
	if (session->route == ROUTE_NO_STOP)
		return NULL;
	AUTO(error_free) struct error *err = access_check_untraced(pid, pid);
	if (err && (session->route == ROUTE_PTRACE || !event_timers_allowed()))
		return TAKE(err);
	return NULL;
}

struct error *process_open(struct session *session, pid_t pid, struct process **out)
{
	AUTO(process_free) struct process *process = NEW(struct process);
	*process = (struct process){ .pid = pid, .session = session, .directory = -1, .credit = 1 };
	struct error *err = open_directory(process);
	if (!err)
		err = identify(process);
	if (!err)
		err = check_stoppable(session, pid);
	if (err)
		return err;
	process->waits = waits_new(session->resolver, pid);
	process->has_clock = !clock_getcpuclockid(pid, &process->clock);
	process->freezer = state_find_freezer(pid);
	*out = TAKE(process);
	return NULL;
}

void process_free(struct process *process)
{
	if (!process)
		return;
	visits_forget(process);
	program_free(process->program);
	capture_clear(&process->capture);
	identity_unref(process->identity);
	waits_free(process->waits);
	close_auto(&process->directory);
	free(process->title);
	free(process->freezer);
	free(process);
}

static void start_watch(struct process *process)
{
	process->watched_us = process->previous_us = process->now_us;
	process->ran = process->newly_resting = true;
	for (struct thread *thread = process->threads; thread; thread = thread->hh.next) {
		account_start(thread);
		thread_observe_wait(thread);
	}
	batch_add_watch(process->session->batch,
			&(struct watch_record){ process->identity, process->watched_us });
}

static void add_ends(void *context, const struct wait_record *record)
{
	const struct process *process = context;
	struct thread_key key = { process->identity, record->tid, record->start_ticks };
	batch_add_ends(process->session->batch,
		       &(struct ends_record){ key, record->seen, record->end_us });
}

void process_end_watch(struct process *process)
{
	if (!process->watched_us)
		return;
	bool over = process->exited || process->new_image;
	for (struct thread *thread = process->threads; thread; thread = thread->hh.next)
		account_close(thread, over ? process->now_us : 0);
	waits_clear(process->waits, process->now_us);
	waits_flush(process->waits, add_ends, process);
	batch_add_watch(process->session->batch,
			&(struct watch_record){ process->identity, process->watched_us,
						process->now_us, over });
	process->watched_us = 0;
}

static void follow_exec(struct process *process)
{
	process_end_watch(process);
	visits_forget(process);
	process->new_image = false;
	struct error *err = identify(process);
	// After a shortage the old identity stays, so the next tick notices the exec again.
	process->exited = err && !proc_is_shortage(err->code);
	if (process->exited && err->code != ESRCH)
		log_error(error_wrap(TAKE(err), "cannot follow an exec"));
	error_free(err);
}

static void note_title(struct process *process)
{
	AUTO(free) char *title = identity_read_command(process->threads->task.tid);
	if (!title || text_equal(title, process->title))
		return;
	batch_add_title(process->session->batch, process->identity, process->now_us, title);
	free(process->title);
	process->title = TAKE(title);
}

// Returns whether every thread has to be looked at again.
static bool do_chores(struct process *process)
{
	process->chores_us = process->now_us;
	if (process->now_us - process->watched_us > MEMORIES_LAST_US)
		earlier_threads_clear(&process->earlier);
	if (process->ran && process->threads && process->session->titles)
		note_title(process);
	if (process->capture.ranges[0].capacity > MOST_IDLE_BUFFER || !process->ran)
		capture_clear(&process->capture);
	process->ran = !process->threads;
	if (!process->freezer || state_is_frozen(process->freezer) == process->frozen)
		return false;
	process->frozen = !process->frozen;
	process->newly_resting = true; // Freezing can change a sleeper without running it.
	for (struct thread *thread = process->threads; thread; thread = thread->hh.next)
		account_wake(thread);
	return true;
}

void process_tick(struct process *process, int64_t now_us)
{
	process->previous_us = process->now_us;
	process->now_us = now_us;
	process->tick++;
	bool all = !process->watched_us;
	if (all)
		start_watch(process);
	if (now_us - process->chores_us >= SECOND_US || process->tick == 2)
		all |= do_chores(process);
	visits_make(process, all);
	if (process->watched_us)
		waits_tick(process->waits, &process->program->space, now_us);
	process->session->counters[COUNTER_KEPT] +=
		HASH_COUNT(process->threads) -
		MIN(process->looked_at, HASH_COUNT(process->threads));
	process->looked_at = 0;
	if (process->new_image)
		follow_exec(process);
	else if (!process->threads && !task_find_live(process->directory, &(struct proc_stat){ 0 }))
		process->exited = true;
}

void process_flush(struct process *process)
{
	if (!process->watched_us)
		return;
	visits_flush(process);
	waits_flush(process->waits, add_ends, process);
}

void process_settle(struct process *process)
{
	struct thread *thread;
	DL_FOREACH(process->active, thread)
		thread_settle(thread);
	process->exited = !task_find_live(process->directory, &(struct proc_stat){ 0 });
}
