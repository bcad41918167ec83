// The records of a perf ring. A target chooses the names and the paths in them. The input is put
// across the ring's end.
#include "daemon/capture/event.h"
#include "daemon/capture/ring.h"
#include "daemon/capture/task_events.h"
#include "tests/fuzz/fuzz.h"
#include <sys/param.h>

enum {
	RING_BYTES = 8 << 10,
	FIRST_POSITION = 3 * RING_BYTES - 64,
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO(free) void *pages = xcalloc(getpagesize() + RING_BYTES, 1);
	struct event ring = { -1, pages, RING_BYTES };
	size = MIN(size, RING_BYTES);
	for (size_t i = 0; i < size; i++)
		((uint8_t *)pages)[getpagesize() + (FIRST_POSITION + i) % RING_BYTES] = data[i];
	ring.ring->data_tail = FIRST_POSITION;
	ring.ring->data_head = FIRST_POSITION + size;

	struct task_events events = { 0 };
	struct capture capture = { 0 };
	task_events_read(&events, &ring, ring.ring->data_head);
	FOR_EACH(event, &events) {
		if (event->kind == TASK_SAMPLED)
			task_event_capture(event, &capture);
		if (event->kind == TASK_MAPPED && strlen(event->mapping.path) > size)
			abort();
	}
	task_events_empty(&events);
	free(events.items);
	while (event_collect(&ring, &capture)) {
	}
	capture_clear(&capture);
	return 0;
}
