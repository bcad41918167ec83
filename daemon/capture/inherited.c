// The kernel lets an inherited event have a ring only if it is for one CPU. Samples and the other
// records have separate rings, so that those for samples can be small and fill up.
#include "daemon/capture/inherited.h"
#include "daemon/capture/event.h"
#include "daemon/capture/ring.h"
#include <limits.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <sys/sysmacros.h>
#include <time.h>

enum {
	STACK_BYTES = 15 << 10,
	SAMPLES_RING_BYTES = 128 << 10,
	CHANGES_RING_BYTES = 64 << 10,
	FIRST_PERIOD_NS = 1000000,
	MOST_OPEN = 8, // Their rings are locked memory, which the other timers need too.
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

// The kernel's records, as far as they are read. Each ends with the time, but for a sample.
struct record {
	struct perf_event_header header;
	union {
		struct {
			uint32_t pid, tid;
			uint64_t time_ns;
		} sample;
		struct {
			uint32_t pid, parent_pid, tid, parent_tid;
		} task;
		struct {
			uint32_t pid, tid;
			char name[16];
		} comm;
		struct {
			uint32_t pid, tid;
			uint64_t start, length, offset;
			uint32_t major, minor;
			uint64_t inode, generation;
			uint32_t protection, flags;
			char path[PATH_MAX];
		} mmap;
	};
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
		if (source->event->period)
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

// False for a record that is of no interest.
static bool read_record(const struct event *ring, uint64_t position, size_t size,
			struct task_event *out)
{
	struct record record;
	size_t sample_bytes = sizeof record.header + sizeof record.sample;
	ring_copy(ring, position, &record, ring->period ? sample_bytes : MIN(size, sizeof record));
	*out = (struct task_event){ .pid = (pid_t)record.sample.pid,
				    .tid = (pid_t)record.sample.tid };
	ring_copy(ring, position + size - sizeof out->time_ns, &out->time_ns, sizeof out->time_ns);
	switch (record.header.type) {
	case PERF_RECORD_SAMPLE:
		out->kind = TASK_SAMPLED;
		out->time_ns = record.sample.time_ns;
		out->ring = ring;
		out->position = position + sample_bytes;
		return true;
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		out->kind = record.header.type == PERF_RECORD_FORK ? TASK_STARTED : TASK_EXITED;
		out->tid = (pid_t)record.task.tid;
		out->parent_pid = (pid_t)record.task.parent_pid;
		return true;
	case PERF_RECORD_COMM:
		if (!(record.header.misc & PERF_RECORD_MISC_COMM_EXEC))
			return false;
		out->kind = TASK_EXECUTED;
		out->text = xstrndup(record.comm.name, sizeof record.comm.name);
		return true;
	case PERF_RECORD_MMAP2:
		out->kind = TASK_MAPPED;
		out->text = xstrndup(record.mmap.path, sizeof record.mmap.path);
		out->mapping = (struct map_line){
			.start = record.mmap.start,
			.end = record.mmap.start + record.mmap.length,
			.offset = record.mmap.offset,
			.device = makedev(record.mmap.major, record.mmap.minor),
			.inode = record.mmap.inode,
			.readable = true,
			.executable = true,
			.path = strcmp(out->text, "//anon") ? out->text : "",
		};
		return true;
	default:
		return false;
	}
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
		struct perf_event_header header;
		for (uint64_t at = ring->ring->data_tail; at < source->read_to; at += header.size) {
			struct task_event event;
			ring_copy(ring, at, &header, sizeof header);
			if (read_record(ring, at, header.size, &event))
				PUSH(&inherited->events, event);
		}
	}
	SORT(&inherited->events, by_time);
	return &inherited->events;
}

bool inherited_capture(const struct task_event *sample, struct capture *out)
{
	return ring_read_capture(sample->ring, sample->position, out);
}

void inherited_release(struct inherited *inherited)
{
	FOR_EACH(event, &inherited->events)
		free(event->text);
	inherited->events.count = 0;
	FOR_EACH(source, &inherited->sources)
		if (source->event->ring)
			__atomic_store_n(&source->event->ring->data_tail, source->read_to,
					 __ATOMIC_RELEASE);
}
