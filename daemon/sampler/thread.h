// What the sampler keeps about a thread and a process. Private to this folder.
#pragma once
#include "daemon/capture/event.h"
#include "daemon/capture/route.h"
#include "daemon/record/recorder.h"
#include "daemon/sampler/observer.h"
#include "daemon/snapshot/snapshot.h"
#include "daemon/waits/waits.h"
#include <uthash.h>

// What every process shares.
struct session {
	enum route route;
	bool titles;
	struct recorder *recorder;
	struct batch *batch; // Changes whenever the turn is given up.
	int64_t counters[COUNTER_COUNT];
	struct resolver *resolver;
};

struct thread {
	struct task task;
	uint64_t start_ticks; // Plus one: 0 until it has been looked at.
	char name[64];
	struct process *process;
	UT_hash_handle hh; // By tid.
	struct thread *prev, *next; // In the process's `active` or `resting` list.
	bool resting;
	int64_t visited_tick;
	int64_t active_us; // When it was last seen to have run.
	struct proc_schedstat counts;

	// The newest capture.
	struct snapshot snapshot;
	struct stack *stack; // NULL before the first.
	struct state state;
	struct proc_syscall call; // If it was not running.
	int64_t captured_us;
	int64_t slept_us; // Until when it slept in a system call, as far as is known.
	bool asleep; // It is still in that sleep, as far as is known.
	bool changed; // Since the last batch.

	// Each instant of its time goes into exactly one sample or span.
	int64_t accounted_us;
	int64_t accounted_tick;
	uint64_t accounted_cpu_ns;
	int64_t owed_wall_us; // Spent running, and waiting for a capture to say where.
	double queued_share; // Of the time that it is runnable, how much it waits for a CPU.
	bool in_span; // Since accounted_us.

	struct observer observer;

	struct capture_plan plan;
	struct event *timer;
	int64_t timer_armed_us; // 0 unless a capture is on its way.
	uint64_t burst_ns; // How long it lately ran each time it had a CPU.
	uint64_t unswitched_ns; // CPU time since it was last seen to switch.
	bool timer_is_costly; // It switches so often that an open timer slows it.
	bool bustling; // It switched thousands of times a second since the look before.
	int64_t stops; // By ptrace.
	int64_t sleeps; // Voluntary switches other than those, when last read.
	int64_t transfer_us; // When it was last seen in a call that a stop would cut short.
	int64_t needs_ptrace_us; // Until then, perf does not copy enough of its stack.
};

struct process {
	pid_t pid;
	uint64_t start_ticks;
	struct identity *identity;
	struct session *session;
	UT_hash_handle hh; // By pid.
	int directory; // /proc/PID/task
	struct program *program;
	struct earlier_threads
		earlier; // From an earlier pmpd, until its threads have been looked at.
	struct thread *threads; // By tid.
	struct thread *active, *resting;
	struct waits *waits;
	struct capture capture; // Buffers; each process has its own because reads may block.

	double rate_hz, credit;
	int64_t tick; // Counts its own.
	unsigned looked_at; // Threads whose stacks could not be kept, in this tick.
	int64_t now_us, previous_us; // A tick stands for the time between these.
	int64_t watched_us; // Since when, in this run; 0 while it is not being watched.

	// How much of its CPU clock the threads' own counters explain.
	clockid_t clock;
	bool has_clock;
	int64_t explained_ns, unexplained_ns;
	bool unread; // A shortage kept some of those from being read in this tick.
	int64_t rescan_us; // When a resting thread last turned out to have run.

	int64_t chores_us; // What is done only once a second.
	char *title, *freezer;
	bool newly_resting; // Some thread has joined that list without being in a batch.
	bool frozen;
	bool ran; // Since the last chores.
	bool busy; // A sampling thread is in the middle of it.
	bool removed, exited, leader_exited;
	bool new_image;
	bool warned_denied, warned_ptrace, warned_threads;
};

static inline struct thread_key thread_key(const struct thread *thread)
{
	return (struct thread_key){ thread->process->identity, thread->task.tid,
				    thread->start_ticks - 1 };
}

static inline void thread_count(const struct thread *thread, enum counter counter)
{
	thread->process->session->counters[counter]++;
}

static inline void thread_observe_wait(const struct thread *thread)
{
	struct wait_thread seen = { thread->task.tid, thread->start_ticks - 1,
				    thread->asleep ? &thread->call : NULL, &thread->state,
				    thread->stack ? thread->stack->hash : 0 };
	waits_observe(thread->process->waits, &seen, thread->process->now_us);
}

// Looks at the thread for this tick. False if it has exited.
bool thread_tick(struct thread *thread);
// Waits a moment for a capture that is on its way, at the end of a watch.
void thread_settle(struct thread *thread);
// Takes a snapshot from the process's capture buffer. False if it had better be dropped. Sets *more
// if a second capture, by the thread's adjusted plan, would give more frames.
bool thread_snapshot(struct thread *thread, const struct moment *moment, bool *more);
// Makes that the thread's newest stack. Without one, it has only an interpreter's frames.
// `call` is NULL unless the thread is asleep. `route` is counted, unless it is COUNTER_COUNT.
void thread_adopt(struct thread *thread, bool has_trace, const struct proc_syscall *call,
		  enum counter route);
