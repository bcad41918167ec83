// The kernel lets an inherited event have a ring only if it is for one CPU. Samples and the other
// records have separate rings, so that those for samples can be small and fill up.
#include "daemon/capture/inherited.h"
#include "daemon/capture/event.h"
#include "daemon/capture/ring.h"
#include <sys/ioctl.h>
#include <sys/param.h>
#include <time.h>

enum {
	STACK_BYTES = 15 << 10,
	SAMPLES_RING_BYTES = 128 << 10,
	CHANGES_RING_BYTES = 64 << 10,
	FIRST_PERIOD_NS = 1000000,
	MOST_OPEN = 8, // Their rings are locked memory, which the other timers need too.
	COPY_COST_US = 2, // Of one event, for a new task.
	MOST_THREADS = 32,
	MOST_TIMERS = 512, // Unless one thread needs more.
};

struct source {
	struct event *event;
	uint64_t read_to;
};

struct inherited {
	VEC(struct source) sources; // A CPU's ring is with the first event of its kind.
	struct task_events events;
};

static atomic_int open_count;

static struct perf_event_attr describe(bool is_timer)
{
	struct perf_event_attr attr = { .type = PERF_TYPE_SOFTWARE,
					.config = PERF_COUNT_SW_DUMMY,
					.inherit = 1,
					.exclude_kernel = !event_timers_see_kernel(),
					.use_clockid = 1,
					.clockid = CLOCK_MONOTONIC };
	if (is_timer) {
		ring_request_capture(&attr, STACK_BYTES);
		attr.config = PERF_COUNT_SW_TASK_CLOCK;
		attr.sample_period = FIRST_PERIOD_NS;
		attr.wakeup_events = 0;
	} else {
		attr.task = attr.comm = attr.comm_exec = attr.mmap = attr.mmap2 = 1;
		attr.sample_id_all = 1;
	}
	attr.sample_type |= PERF_SAMPLE_TID | PERF_SAMPLE_TIME;
	return attr;
}

static void open_on_cpu(struct inherited *inherited, bool is_timer, int cpu, const pid_t *tids,
			size_t count)
{
	size_t ring_bytes = is_timer ? SAMPLES_RING_BYTES : CHANGES_RING_BYTES;
	const struct event *first = NULL;
	for (size_t i = 0; i < count; i++) {
		struct perf_event_attr attr = describe(is_timer);
		AUTO(ring_close)
		struct event *event = ring_open(&attr, tids[i], cpu, first ? 0 : ring_bytes);
		// The thread may have exited, or the CPU be offline.
		if (!event || (first && ioctl(event->fd, PERF_EVENT_IOC_SET_OUTPUT, first->fd)))
			continue;
		if (!is_timer)
			ioctl(event->fd, PERF_EVENT_IOC_ENABLE, 0);
		first = first ?: event;
		PUSH(&inherited->sources, { TAKE(event) });
	}
}

struct inherited *inherited_open(const pid_t *tids, size_t count)
{
	if (!event_timers_allowed() || open_count >= MOST_OPEN)
		return NULL;
	open_count++;
	struct inherited *inherited = NEW(struct inherited);
	int cpus = (int)sysconf(_SC_NPROCESSORS_CONF);
	count = MIN(count, (size_t)MAX(1, MIN(MOST_TIMERS / cpus, MOST_THREADS)));
	// Samples are read first, so that all that led up to them is there by the time it is read.
	for (int cpu = 0; cpu < cpus; cpu++)
		open_on_cpu(inherited, true, cpu, tids, count);
	for (int cpu = 0; cpu < cpus; cpu++)
		open_on_cpu(inherited, false, cpu, tids, count);
	if (!inherited->sources.count)
		inherited_close(TAKE(inherited));
	return inherited;
}

void inherited_close(struct inherited *inherited)
{
	if (!inherited)
		return;
	FOR_EACH(source, &inherited->sources)
		ring_close(source->event);
	free(inherited->sources.items);
	free(inherited->events.items);
	free(inherited);
	open_count--;
}

static void tell_timers(struct inherited *inherited, unsigned long request, uint64_t *argument)
{
	FOR_EACH(source, &inherited->sources)
		if (source->event->attr.sample_period)
			ioctl(source->event->fd, request, argument);
}

void inherited_resume(struct inherited *inherited, uint64_t period_ns)
{
	tell_timers(inherited, PERF_EVENT_IOC_PERIOD, &period_ns);
	tell_timers(inherited, PERF_EVENT_IOC_ENABLE, NULL);
}

void inherited_pause(struct inherited *inherited)
{
	tell_timers(inherited, PERF_EVENT_IOC_DISABLE, NULL);
}

int64_t inherited_cost_us(void)
{
	return sysconf(_SC_NPROCESSORS_ONLN) * 2 * COPY_COST_US;
}

static int by_time(const void *left, const void *right)
{
	const struct task_event *a = left, *b = right;
	return (a->time_ns > b->time_ns) - (a->time_ns < b->time_ns);
}

const struct task_events *inherited_read(struct inherited *inherited)
{
	FOR_EACH(source, &inherited->sources) {
		const struct event *ring = source->event;
		if (!ring->ring)
			continue;
		source->read_to = __atomic_load_n(&ring->ring->data_head, __ATOMIC_ACQUIRE);
		task_events_read(&inherited->events, ring, source->read_to);
	}
	SORT(&inherited->events, by_time);
	return &inherited->events;
}

void inherited_release(struct inherited *inherited)
{
	task_events_empty(&inherited->events);
	FOR_EACH(source, &inherited->sources)
		if (source->event->ring)
			__atomic_store_n(&source->event->ring->data_tail, source->read_to,
					 __ATOMIC_RELEASE);
}
