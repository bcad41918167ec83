// What the kinds of perf event have in common. Private to this folder.
#pragma once
#include "daemon/target/capture.h"
#include <linux/perf_event.h>

enum {
	PAGE = 4096
};

struct event {
	int fd;
	struct perf_event_mmap_page *ring; // NULL if it has none of its own.
	size_t ring_bytes;
	struct perf_event_attr attr;
};

struct sample_head {
	struct perf_event_header header;
	uint64_t abi;
	uint64_t registers[REGISTER_COUNT];
	uint64_t stack_bytes;
};

// It starts disabled. A `cpu` of -1 is any. NULL, with errno set, on failure.
struct event *ring_open(struct perf_event_attr *attr, pid_t tid, int cpu, size_t ring_bytes);
int ring_open_descriptor(struct perf_event_attr *attr, pid_t tid, int cpu);
void ring_close(struct event *event); // Accepts NULL, and keeps errno.
DEFINE_AUTO(struct event *, ring_close)
// Asks for registers and stack, and returns the size of a ring that holds one such sample.
size_t ring_request_capture(struct perf_event_attr *attr, size_t stack_bytes);
// The same for `count` samples, each with just so much stack, which is a multiple of 8.
size_t ring_request_captures(struct perf_event_attr *attr, size_t stack_bytes, size_t count);

void ring_copy(const struct event *event, uint64_t position, void *out, size_t size);
// Reads the part of a sample that begins with the registers' ABI. False if it has no registers.
bool ring_read_capture(const struct event *event, uint64_t position, struct capture *out);
