// What the kinds of perf event have in common. Private to this folder.
#pragma once
#include "daemon/target/capture.h"
#include <linux/perf_event.h>

struct event {
	int fd;
	struct perf_event_mmap_page *ring; // NULL if it has none of its own.
	size_t ring_bytes;
	struct perf_event_attr attr;
	struct event *follower; // It starts and stops with this one, and writes to its ring.
};

struct sample_head {
	struct perf_event_header header;
	uint64_t abi;
	uint64_t registers[REGISTER_COUNT];
	uint64_t stack_bytes;
};

// It starts disabled, with a ring of at least `ring_bytes`, a power of two. A `cpu` of -1 is any.
// NULL, with errno set, on failure.
struct event *ring_open(struct perf_event_attr *attr, pid_t tid, int cpu, size_t ring_bytes);
int ring_open_descriptor(struct perf_event_attr *attr, pid_t tid, int cpu);
bool ring_open_follower(struct event *leader, struct perf_event_attr *attr, pid_t tid);
void ring_close(struct event *event); // Accepts NULL, and keeps errno.
DEFINE_AUTO(struct event *, ring_close)
// Asks for registers and stack, and returns the size of a ring that holds one such sample.
size_t ring_request_capture(struct perf_event_attr *attr, size_t stack_bytes);
// The same for `count` samples, each with just so much stack, which is a multiple of 8.
size_t ring_request_captures(struct perf_event_attr *attr, size_t stack_bytes, size_t count);
// The memory that this user's rings may lock.
size_t ring_allowance(void);

void ring_copy(const struct event *event, uint64_t position, void *out, size_t size);
// Reads the part of a sample that begins with the registers' ABI. False if it has no registers.
bool ring_read_capture(const struct event *event, uint64_t position, struct capture *out);
