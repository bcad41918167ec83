#include "daemon/capture/ring.h"
#include "common/alloc.h"
#include "daemon/target/access.h"
#include "daemon/target/procfs.h"
#include <errno.h>
#include <linux/capability.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/syscall.h>

enum {
	SAMPLE_OVERHEAD = 512,
	SMALLEST_RING_BYTES = 4 << 10, // Where pages are larger, the rest goes unused.
	LARGEST_RING_BYTES = 64 << 10, // For one sample, whose size is a 16-bit number.
};

static int open_in_group(struct perf_event_attr *attr, pid_t tid, int cpu, int leader)
{
	attr->size = sizeof *attr;
	attr->disabled = 1;
	attr->exclude_hv = 1;
	return (int)syscall(SYS_perf_event_open, attr, tid, cpu, leader, PERF_FLAG_FD_CLOEXEC);
}

int ring_open_descriptor(struct perf_event_attr *attr, pid_t tid, int cpu)
{
	return open_in_group(attr, tid, cpu, -1);
}

void ring_close(struct event *event)
{
	if (!event)
		return;
	int saved = errno;
	ring_close(event->follower);
	if (event->ring)
		munmap(event->ring, getpagesize() + event->ring_bytes);
	close_auto(&event->fd);
	free(event);
	errno = saved;
}

size_t ring_request_capture(struct perf_event_attr *attr, size_t stack_bytes)
{
	size_t ring_bytes = SMALLEST_RING_BYTES;
	while (ring_bytes - SAMPLE_OVERHEAD <
	       MIN(stack_bytes, LARGEST_RING_BYTES - SAMPLE_OVERHEAD))
		ring_bytes *= 2;
	attr->sample_type = PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
	attr->wakeup_events = 1;
	attr->sample_regs_user = registers_perf_mask();
	attr->sample_stack_user = ring_bytes - SAMPLE_OVERHEAD;
	return ring_bytes;
}

size_t ring_request_captures(struct perf_event_attr *attr, size_t stack_bytes, size_t count)
{
	size_t ring_bytes = ring_request_capture(attr, 0);
	// A sample's stack is followed by how much of that is filled.
	while (ring_bytes <= count * (sizeof(struct sample_head) + stack_bytes + sizeof(uint64_t)))
		ring_bytes *= 2;
	attr->wakeup_events = count;
	attr->sample_stack_user = stack_bytes;
	return ring_bytes;
}

struct event *ring_open(struct perf_event_attr *attr, pid_t tid, int cpu, size_t ring_bytes)
{
	AUTO(ring_close) struct event *event = NEW(struct event);
	event->fd = ring_open_descriptor(attr, tid, cpu);
	event->attr = *attr;
	if (event->fd < 0 || !proc_may_keep(event->fd))
		return NULL;
	if (ring_bytes) {
		ring_bytes = MAX(ring_bytes, (size_t)getpagesize());
		void *ring = mmap(NULL, getpagesize() + ring_bytes, PROT_READ | PROT_WRITE,
				  MAP_SHARED, event->fd, 0);
		if (ring == MAP_FAILED)
			return NULL;
		event->ring = ring;
		event->ring_bytes = ring_bytes;
	}
	return TAKE(event);
}

bool ring_open_follower(struct event *leader, struct perf_event_attr *attr, pid_t tid)
{
	struct event *event = leader->follower = NEW(struct event);
	event->fd = open_in_group(attr, tid, -1, leader->fd);
	event->attr = *attr;
	return event->fd >= 0 && proc_may_keep(event->fd) &&
	       !ioctl(event->fd, PERF_EVENT_IOC_SET_OUTPUT, leader->fd);
}

size_t ring_allowance(void)
{
	struct rlimit limit;
	if (access_has_capability(CAP_IPC_LOCK) || getrlimit(RLIMIT_MEMLOCK, &limit) ||
	    limit.rlim_cur == RLIM_INFINITY)
		return SIZE_MAX;
	long each_cpu_kb = proc_read_sysctl("kernel/perf_event_mlock_kb");
	return limit.rlim_cur + (each_cpu_kb << 10) * sysconf(_SC_NPROCESSORS_ONLN);
}

void ring_copy(const struct event *event, uint64_t position, void *out, size_t size)
{
	const uint8_t *data = (const uint8_t *)event->ring + getpagesize();
	size_t offset = position % event->ring_bytes, first = MIN(size, event->ring_bytes - offset);
	memcpy(mempcpy(out, data + offset, first), data, size - first);
}

bool ring_read_capture(const struct event *event, uint64_t position, struct capture *out)
{
	struct sample_head head;
	const size_t size = sizeof head - sizeof head.header;
	ring_copy(event, position, (uint8_t *)&head + sizeof head.header, size);
	if (head.abi != PERF_SAMPLE_REGS_ABI_64 || head.stack_bytes > event->ring_bytes)
		return false;
	registers_from_perf(head.registers, &out->registers);
	out->hidden_hash = 0;
	uint64_t stack = position + size, filled = 0;
	if (head.stack_bytes)
		ring_copy(event, stack + head.stack_bytes, &filled, sizeof filled);
	filled = MIN(filled, head.stack_bytes);
	// The kernel's copy also ends at a page that is mapped but was never touched, so a short
	// one does not show that the stack ends there.
	ring_copy(event, stack, capture_reserve(out, filled), filled);
	return true;
}
