#include "daemon/capture/task_events.h"
#include "daemon/capture/ring.h"
#include <limits.h>
#include <string.h>
#include <sys/param.h>
#include <sys/sysmacros.h>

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

// False for a record that is of no interest.
static bool read_record(const struct event *ring, uint64_t position, size_t size,
			struct task_event *out)
{
	struct record record = { 0 };
	size_t sample_bytes = sizeof record.header + sizeof record.sample;
	ring_copy(ring, position, &record, MIN(size, sizeof record));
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

void task_events_read(struct task_events *events, const struct event *ring, uint64_t end)
{
	struct perf_event_header header;
	for (uint64_t at = ring->ring->data_tail; at < end; at += header.size) {
		struct task_event event;
		ring_copy(ring, at, &header, sizeof header);
		if (header.size < sizeof header || header.size > end - at)
			return;
		if (read_record(ring, at, header.size, &event))
			PUSH(events, event);
	}
}

bool task_event_capture(const struct task_event *sample, struct capture *out)
{
	return ring_read_capture(sample->ring, sample->position, out);
}

void task_events_empty(struct task_events *events)
{
	FOR_EACH(event, events)
		free(event->text);
	events->count = 0;
}
