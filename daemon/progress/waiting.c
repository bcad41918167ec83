// How long a thread has been in one wait.
//
// A thread that is found in the same place after it has run may have been served and come back, or
// woken by a signal or a timeout for nothing. A breakpoint on the system call's result tells which.
#include "common/text.h"
#include "daemon/arch/syscalls.h"
#include "daemon/progress/step.h"
#include <errno.h>
#include <linux/futex.h>
#include <signal.h>
#include <sys/syscall.h>

static bool only_passes_time(long number)
{
	return number == SYS_nanosleep || number == SYS_clock_nanosleep || number == SYS_pause ||
	       number == SYS_rt_sigsuspend;
}

// Other signals tell a program to end. A runtime that catches SIGSEGV catches these whether or not
// the program has a use for them.
static bool takes_commands(uint32_t caught)
{
	return caught & (1U << (SIGHUP - 1) | 1U << (SIGUSR1 - 1) | 1U << (SIGUSR2 - 1)) &&
	       !(caught & 1U << (SIGSEGV - 1));
}

static unsigned wakers_of(const struct observation *seen)
{
	const struct proc_syscall *call = seen->call;
	enum syscall_wait wait = syscall_wait(call->number);
	// Only a sleep or a futex with a timeout, or a poll, goes on like this after a stop.
	if (wait == WAIT_RESTARTED)
		return WAKER_THREAD | WAKER_TIMER | WAKER_OUTSIDE;
	if (call->number == SYS_nanosleep || call->number == SYS_clock_nanosleep ||
	    (wait == WAIT_SELECT && !(int)call->arguments[0] && call->arguments[4]))
		return WAKER_TIMER;
	if (call->number == SYS_ppoll && call->arguments[2])
		return WAKER_TIMER | WAKER_OUTSIDE;
	unsigned handler = takes_commands(seen->caught_signals) ? WAKER_HANDLER : 0;
	if (wait == WAIT_EPOLL)
		return WAKER_OUTSIDE | handler | ((int)call->arguments[3] == -1 ? 0 : WAKER_TIMER);
	if (wait != WAIT_FUTEX)
		return WAKER_OUTSIDE;
	// It is the kernel that ends a join, so that futex is not a private one.
	bool is_private =
		call->arguments[1] & FUTEX_PRIVATE_FLAG || text_equal(seen->state.object, "thread");
	return WAKER_THREAD | (call->arguments[3] ? WAKER_TIMER : 0) |
	       (is_private ? 0 : WAKER_OUTSIDE) | handler;
}

bool waiting_collect(struct waiting *waiting, const struct look *look)
{
	if (!look->fired[BREAKPOINT_WAKE])
		return false;
	int64_t result = look->fired[BREAKPOINT_WAKE]->value;
	bool nothing = result == -ETIMEDOUT || result == -EAGAIN || result == -ETIME ||
		       (!result && syscall_is(waiting->probed_syscall, SYSCALL_POLLS));
	waiting->wake = result == -EINTR ? WAKE_BY_SIGNAL
			: nothing        ? WAKE_FOR_NOTHING
					 : WAKE_FOR_WORK;
	return waiting->wake == WAKE_FOR_WORK;
}

static void end(struct waiting *waiting, struct look *look)
{
	look_ends(look, waiting->fact.start_us);
	stack_unref(waiting->fact.stack);
	waiting->fact = (struct wait_fact){ 0 };
}

static enum wake last_wake(const struct waiting *waiting, const struct stack *stack)
{
	return waiting->probed && waiting->probed->hash == stack->hash ? waiting->wake
								       : WAKE_UNKNOWN;
}

static bool has_worked(const struct waiting *waiting, const struct look *look)
{
	if (look->fetched_work)
		return true;
	// Many programs pass a signal on to themselves through a pipe or a signalfd.
	if (look->moved_data && last_wake(waiting, waiting->fact.stack) != WAKE_BY_SIGNAL)
		return true;
	int64_t cpu_ns = (int64_t)(look->seen->counts.cpu_ns - waiting->cpu_ns);
	int64_t elapsed_ns = MIN(look->now_us - waiting->seen_us, SECOND_US) * 1000;
	return cpu_ns > MAX(WAKE_CPU_NS, elapsed_ns / 100 * WAKE_CPU_PERCENT);
}

static bool is_being_probed(const struct look *look)
{
	const struct breakpoint *probe = breakpoints_find(look->breakpoints, BREAKPOINT_WAKE);
	return probe && probe->address == look->seen->call->pc;
}

static bool is_same_wait(const struct waiting *waiting, const struct look *look)
{
	const struct observation *seen = look->seen;
	if (seen->state.kind != waiting->state.kind ||
	    seen->stack->hash != waiting->fact.stack->hash)
		return false;
	// A wait for a block device wakes every minute, to keep the hung task detector quiet.
	if (seen->state.kind == STATE_DISK)
		return text_equal(seen->state.wchan, waiting->state.wchan) &&
		       look->now_us - waiting->fact.observed_us >= LONG_DISK_WAIT_US;
	if (seen->state.kind != STATE_SLEEPING || only_passes_time(seen->call->number))
		return true;
	// A large transfer wakes without returning, to move a part of its data.
	bool transfers = syscall_is_large_transfer(seen->call->number, seen->call->arguments);
	if (is_being_probed(look))
		return !transfers;
	if (last_wake(waiting, seen->stack) != WAKE_UNKNOWN)
		return waiting->wake != WAKE_FOR_WORK;
	return !transfers &&
	       (look->breakpoints->refused_us || look->now_us - waiting->seen_us >= LONG_SLEEP_US);
}

// A thread that stays asleep gets no other look, so a new place is probed as soon as may be.
static void probe(struct waiting *waiting, struct look *look, bool revisited)
{
	const struct observation *seen = look->seen;
	int64_t interval_us = revisited ? waiting->probe_interval_us : FIRST_WAKE_PROBE_US;
	if (is_being_probed(look) || look->now_us - waiting->probed_us < interval_us ||
	    seen->call->number < 0 || only_passes_time(seen->call->number) ||
	    !breakpoints_set(look, (struct breakpoint){ BREAKPOINT_WAKE, seen->call->pc }))
		return;
	if (last_wake(waiting, seen->stack) == WAKE_UNKNOWN) {
		stack_unref(waiting->probed);
		waiting->probed = stack_ref(seen->stack);
		waiting->wake = WAKE_UNKNOWN;
	}
	waiting->probed_syscall = seen->call->number;
	waiting->probe_interval_us = MAX(2 * waiting->probe_interval_us, FIRST_WAKE_PROBE_US);
	waiting->probe_interval_us = MIN(waiting->probe_interval_us, LONGEST_WAKE_PROBE_US);
	waiting->probed_us = look->now_us;
}

void waiting_update(struct waiting *waiting, struct look *look, bool revisited)
{
	const struct observation *seen = look->seen;
	struct wait_fact *fact = &waiting->fact;
	if (fact->stack && has_worked(waiting, look))
		end(waiting, look);
	if (look->wants_cpu)
		return;
	if (fact->stack && !is_same_wait(waiting, look))
		end(waiting, look);
	int64_t asleep_us = seen->asleep_us ? MIN(seen->asleep_us, look->now_us) : look->now_us;
	if (fact->stack) {
		fact->wakes++;
	} else {
		*fact = (struct wait_fact){ .start_us = asleep_us,
					    .met_us = look->last->at_us ? 0 : look->now_us,
					    .wakers = wakers_of(seen),
					    .stack = stack_ref(seen->stack),
					    .state = &waiting->state };
		waiting->state = seen->state;
	}
	fact->observed_us = asleep_us;
	waiting->seen_us = look->now_us;
	waiting->cpu_ns = seen->counts.cpu_ns;
	// One that was asleep from the first may be among thousands that never wake.
	bool wakes = look->last->at_us || (seen->earlier && seen->earlier->facts.wait.wakes);
	if (wakes && seen->state.kind == STATE_SLEEPING)
		probe(waiting, look, revisited);
}
