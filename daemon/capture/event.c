#include "daemon/capture/event.h"
#include "common/background.h"
#include "common/clock.h"
#include "daemon/arch/instructions.h"
#include "daemon/arch/syscalls.h"
#include "daemon/capture/kernel.h"
#include "daemon/capture/ring.h"
#include "daemon/target/procfs.h"
#include <errno.h>
#include <linux/hw_breakpoint.h>
#include <poll.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/param.h>

enum {
	MOST_PASSES = 48, // Between two reads of a return watch. Each costs the thread a trap.
	MOST_BREAKPOINT_BYTES = 48 << 20, // In all of their rings.
	CLOSE_SAMPLES = 160,
	CLOSE_PERIOD_NS = 15000, // Much less, and the interrupts leave the thread no time to run.
};

static bool allowed, kernel_allowed, timers_unsafe;
// Breakpoints leave half of the locked memory to timers. With 64 KB pages each takes 128 KB.
static size_t breakpoint_allowance;
static atomic_size_t breakpoint_bytes;

// While any thread in the system has an event, every context switch goes through perf's hooks. The
// kernel patches them out a second after the last one closes, and to patch them in again it waits
// for every CPU. So an event on ourselves bridges short pauses, and only those.
static atomic_int anchor = -1;
static _Atomic int64_t used_us;
#define ANCHOR_LASTS_US (5 * SECOND_US)

static int open_dummy(bool exclude_kernel)
{
	struct perf_event_attr attr = { .type = PERF_TYPE_SOFTWARE,
					.config = PERF_COUNT_SW_DUMMY,
					.exclude_kernel = exclude_kernel };
	return ring_open_descriptor(&attr, getpid(), -1);
}

static void try_events(void)
{
	anchor = open_dummy(false);
	kernel_allowed = anchor >= 0;
	if (anchor < 0)
		anchor = open_dummy(true);
	allowed = anchor >= 0;
	timers_unsafe = kernel_timers_are_unsafe();
	breakpoint_allowance = MIN(ring_allowance() / 2, MOST_BREAKPOINT_BYTES);
	used_us = clock_us(CLOCK_MONOTONIC);
}

bool events_allowed(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	pthread_once(&once, try_events);
	return allowed;
}

bool event_timers_allowed(void)
{
	return events_allowed() && !timers_unsafe;
}

bool event_timers_see_kernel(void)
{
	return event_timers_allowed() && kernel_allowed;
}

static void *prepare(void *unused)
{
	events_allowed();
	return NULL;
}

void events_prepare(void)
{
	pthread_t thread;
	AUTO(error_free) struct error *err = background_start("pmpd-perf", prepare, NULL, &thread);
	if (!err)
		pthread_detach(thread);
}

static void set_anchor(int fd)
{
	int old = atomic_exchange(&anchor, fd);
	close_auto(&old);
}

void events_tidy(void)
{
	if (used_us && clock_us(CLOCK_MONOTONIC) - used_us > ANCHOR_LASTS_US)
		set_anchor(-1);
}

static size_t breakpoint_size(const struct event *event)
{
	bool counts = event && event->ring && event->attr.type == PERF_TYPE_BREAKPOINT;
	return counts ? getpagesize() + event->ring_bytes : 0;
}

bool event_breakpoints_are_half_used(void)
{
	return breakpoint_bytes >= breakpoint_allowance / 2;
}

void event_close(struct event *event)
{
	breakpoint_bytes -= breakpoint_size(event);
	ring_close(event);
}

// The kernel disables an event once it has taken all that it was allowed.
static bool allow_samples(struct event *event, size_t count)
{
	return ioctl(event->fd, PERF_EVENT_IOC_REFRESH, count) == 0;
}

// The kernel disables a spent timer only after it has shown us the sample. That would undo a
// rearming that came in between, so we disable it first.
bool event_rearm(struct event *timer, uint64_t delay_ns, size_t stack_bytes)
{
	if (MIN(stack_bytes, EVENT_MOST_BYTES) > timer->attr.sample_stack_user ||
	    ioctl(timer->fd, PERF_EVENT_IOC_DISABLE, 0) ||
	    (delay_ns != timer->attr.sample_period &&
	     ioctl(timer->fd, PERF_EVENT_IOC_PERIOD, &delay_ns)))
		return false;
	timer->attr.sample_period = delay_ns;
	return allow_samples(timer, 1);
}

// Takes over `event`, which may be NULL.
static struct event *arm(struct event *event, size_t samples)
{
	if (!event)
		return NULL;
	used_us = clock_us(CLOCK_MONOTONIC);
	if (anchor < 0)
		set_anchor(open_dummy(true));
	breakpoint_bytes += breakpoint_size(event);
	if (!allow_samples(event, samples))
		event_close(TAKE(event));
	return event;
}

struct event *event_timer(pid_t tid, uint64_t delay_ns, size_t stack_bytes)
{
	if (!event_timers_allowed()) {
		errno = ENOTSUP;
		return NULL;
	}
	struct perf_event_attr attr = {
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_TASK_CLOCK,
		.sample_period = delay_ns,
		.exclude_kernel = !kernel_allowed,
	};
	return arm(ring_open(&attr, tid, -1, ring_request_capture(&attr, stack_bytes)), 1);
}

struct event *event_close_look(pid_t tid)
{
	if (!event_timers_see_kernel()) {
		errno = ENOTSUP;
		return NULL;
	}
	struct perf_event_attr attr = { .type = PERF_TYPE_SOFTWARE,
					.config = PERF_COUNT_SW_TASK_CLOCK,
					.sample_period = CLOSE_PERIOD_NS };
	size_t ring_bytes = ring_request_captures(&attr, sizeof(uint64_t), CLOSE_SAMPLES);
	return arm(ring_open(&attr, tid, -1, ring_bytes), CLOSE_SAMPLES);
}

// Only ever on execution: an armed data watchpoint slows the thread's string instructions 18-fold.
static struct perf_event_attr breakpoint_at(uint64_t address)
{
	return (struct perf_event_attr){
		.type = PERF_TYPE_BREAKPOINT,
		.bp_type = HW_BREAKPOINT_X,
		.bp_addr = address,
		.bp_len = KERNEL_BREAKPOINT_BYTES,
		.sample_period = 1,
		.exclude_kernel = 1,
	};
}

// A step over a system call ends in SIGTRAP, which kills the process. One over a trap is mixed up
// with the step of whoever put that there, a uprobe or a debugger.
static bool may_break_at(pid_t tid, uint64_t address)
{
	if (!KERNEL_STEPS_OVER_BREAKPOINTS)
		return true;
	uint8_t code[ARCH_LONGEST_INSTRUCTION];
	size_t size = proc_read_memory(tid, address, code, sizeof code);
	struct instruction there = instructions_decode(code, size, address);
	errno = EFAULT;
	return there.length && address % there.length == 0 && there.flow != FLOW_SYSCALL &&
	       there.flow != FLOW_TRAP;
}

static struct event *open_breakpoint(struct perf_event_attr *attr, pid_t tid, size_t ring_bytes)
{
	errno = ENOMEM;
	if (ring_bytes && events_allowed() && breakpoint_bytes >= breakpoint_allowance)
		return NULL;
	return may_break_at(tid, attr->bp_addr) ? ring_open(attr, tid, -1, ring_bytes) : NULL;
}

struct event *event_breakpoint(pid_t tid, uint64_t address, size_t stack_bytes)
{
	struct perf_event_attr attr = breakpoint_at(address);
	return arm(open_breakpoint(&attr, tid, ring_request_capture(&attr, stack_bytes)), 1);
}

struct event *event_passes(pid_t tid, uint64_t address, size_t stack_bytes, size_t count)
{
	struct perf_event_attr attr = breakpoint_at(address);
	size_t ring_bytes = ring_request_captures(&attr, stack_bytes, count);
	return arm(open_breakpoint(&attr, tid, ring_bytes), count);
}

// The two start at the same instant, or a busy loop would use up the passes of the first.
struct event *event_syscalls(pid_t tid, uint64_t entry, uint64_t address, size_t stack_bytes,
			     size_t count)
{
	if (!entry)
		return event_passes(tid, address, stack_bytes, count);
	struct perf_event_attr end = breakpoint_at(address);
	struct perf_event_attr start = breakpoint_at(entry);
	ring_request_captures(&start, 0, count);
	// There is room for an entry beside each end.
	size_t ring_bytes =
		ring_request_captures(&end, stack_bytes + sizeof(struct sample_head), count);
	end.sample_stack_user = stack_bytes;
	AUTO(ring_close) struct event *event = open_breakpoint(&end, tid, ring_bytes);
	if (!event || !may_break_at(tid, entry) || !ring_open_follower(event, &start, tid) ||
	    !allow_samples(event->follower, count))
		return NULL;
	return arm(TAKE(event), count);
}

static bool move(struct event *event, pid_t tid, uint64_t address)
{
	event->attr.bp_addr = address;
	event->attr.disabled = 0;
	return may_break_at(tid, address) &&
	       ioctl(event->fd, PERF_EVENT_IOC_MODIFY_ATTRIBUTES, &event->attr) == 0;
}

bool event_move(struct event *syscalls, pid_t tid, uint64_t entry, uint64_t address)
{
	return (!entry || move(syscalls->follower, tid, entry)) && move(syscalls, tid, address) &&
	       !__atomic_load_n(&syscalls->ring->data_head, __ATOMIC_ACQUIRE);
}

struct event *event_tripwire(pid_t tid, uint64_t address)
{
	struct perf_event_attr attr = breakpoint_at(address);
	return arm(open_breakpoint(&attr, tid, 0), 1);
}

bool event_tripped(const struct event *tripwire)
{
	uint64_t count;
	return read(tripwire->fd, &count, sizeof count) != sizeof count || count;
}

__attribute__((noinline)) static void trip(void)
{
	__asm__ volatile("");
}

// Some hypervisors accept a breakpoint and never report it, and every call would seem endless.
const char *event_breakpoints_problem(void)
{
	static atomic_bool proven;
	if (proven)
		return NULL;
	struct event *tripwire = event_tripwire(gettid(), (uintptr_t)trip);
	if (!tripwire)
		return errno == ENOSPC ? "there are none to spare" : strerror(errno);
	trip();
	proven = event_tripped(tripwire);
	event_close(tripwire);
	return proven ? NULL : "they never fire";
}

struct event *event_return_watch(pid_t tid, uint64_t address)
{
	struct perf_event_attr attr = breakpoint_at(address);
	size_t ring_bytes = ring_request_captures(&attr, 0, MOST_PASSES);
	attr.sample_type = PERF_SAMPLE_REGS_USER;
	return arm(open_breakpoint(&attr, tid, ring_bytes), MOST_PASSES);
}

enum event_return event_returned(struct event *watch, uint64_t fp)
{
	const size_t size = offsetof(struct sample_head, stack_bytes);
	uint64_t start = watch->ring->data_tail;
	uint64_t end = __atomic_load_n(&watch->ring->data_head, __ATOMIC_ACQUIRE);
	if (start == end)
		return EVENT_NOT_RETURNED;
	for (uint64_t position = start; position < end; position += size) {
		struct sample_head pass;
		struct registers registers;
		ring_copy(watch, position, &pass, size);
		registers_from_perf(pass.registers, &registers);
		if (pass.header.size != size || registers.value[REGISTER_FP] >= fp)
			return EVENT_RETURNED;
	}
	__atomic_store_n(&watch->ring->data_tail, end, __ATOMIC_RELEASE);
	// If it ran out of passes before it was given these back, it has stopped for good.
	bool goes_on = allow_samples(watch, (end - start) / size);
	end = __atomic_load_n(&watch->ring->data_head, __ATOMIC_ACQUIRE);
	return goes_on && end - start < MOST_PASSES * size ? EVENT_NOT_RETURNED : EVENT_SWAMPED;
}

bool event_collect(struct event *event, struct capture *out)
{
	uint64_t end = __atomic_load_n(&event->ring->data_head, __ATOMIC_ACQUIRE);
	uint64_t position = event->ring->data_tail;
	struct perf_event_header header;
	for (; position < end; position += MAX(header.size, sizeof header)) {
		ring_copy(event, position, &header, sizeof header);
		if (header.type == PERF_RECORD_SAMPLE &&
		    ring_read_capture(event, position + sizeof header, out))
			break;
	}
	uint64_t next = position < end ? position + MAX(header.size, sizeof header) : end;
	__atomic_store_n(&event->ring->data_tail, next, __ATOMIC_RELEASE);
	return position < end;
}

// A timer that falls due in the kernel, and may not sample there, tries again a period later.
enum event_result event_collect_timer(struct event *timer, struct capture *out)
{
	if (!event_collect(timer, out))
		return EVENT_PENDING;
	uint64_t ran_ns = 0;
	if (!kernel_allowed && read(timer->fd, &ran_ns, sizeof ran_ns) < 0)
		return EVENT_LATE;
	return ran_ns < 2 * timer->attr.sample_period ? EVENT_ON_TIME : EVENT_LATE;
}

void event_wait(const struct event *event, int64_t timeout_us)
{
	struct pollfd ready = { event->fd, POLLIN };
	struct timespec timeout = clock_timespec(timeout_us);
	// The first wake-up may be left over from a sample that nobody waited for.
	for (int i = 0; i < 2; i++)
		if (__atomic_load_n(&event->ring->data_head, __ATOMIC_ACQUIRE) !=
			    event->ring->data_tail ||
		    ppoll(&ready, 1, &timeout, NULL) <= 0)
			return;
}
