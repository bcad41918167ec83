#include "daemon/target/capture.h"
#include "common/alloc.h"
#include <string.h>

void range_resize(struct range *range, size_t size)
{
	if (size > range->capacity || !range->bytes) {
		range->bytes = xreallocarray(range->bytes, size + 1, 1);
		range->capacity = size;
	}
	range->size = size;
}

void range_read(struct range *range, struct target *target, uint64_t start, size_t size)
{
	range_resize(range, size);
	range->start = start;
	range->size = target_read(target, start, range->bytes, size);
	range->reaches_end = range->size < size;
}

void capture_copy(struct capture *capture, struct target *target, const struct capture_plan *plan)
{
	range_read(&capture->ranges[0], target, capture->registers.value[REGISTER_SP], plan->bytes);
	capture->ranges[1].size = 0;
	if (plan->second_start)
		range_read(&capture->ranges[1], target, plan->second_start, plan->bytes);
}

void capture_rehearse(struct capture *capture, struct target *target,
		      const struct capture_plan *plan, uint64_t sp)
{
	size_t had[] = { capture->ranges[0].capacity, capture->ranges[1].capacity };
	capture->registers.value[REGISTER_SP] = sp;
	capture_copy(capture, target, plan);
	for (size_t i = 0; i < ARRAY_SIZE(had); i++)
		if (capture->ranges[i].capacity > had[i])
			memset(capture->ranges[i].bytes, 0, capture->ranges[i].capacity);
}

uint8_t *capture_reserve(struct capture *capture, size_t size)
{
	range_resize(&capture->ranges[0], size);
	capture->ranges[0].start = capture->registers.value[REGISTER_SP];
	capture->ranges[1].size = 0;
	capture->ranges[0].reaches_end = capture->ranges[1].reaches_end = false;
	return capture->ranges[0].bytes;
}

void capture_clear(struct capture *capture)
{
	for (size_t i = 0; i < ARRAY_SIZE(capture->ranges); i++)
		free(capture->ranges[i].bytes);
	*capture = (struct capture){ 0 };
}

const uint8_t *capture_bytes(const struct capture *capture, uint64_t address, size_t size)
{
	for (size_t i = 0; i < ARRAY_SIZE(capture->ranges); i++) {
		const struct range *range = &capture->ranges[i];
		// Written so that nothing overflows: an unwind table may ask for any address.
		if (range->size && size <= range->size &&
		    address - range->start <= range->size - size)
			return range->bytes + (address - range->start);
	}
	return NULL;
}

bool capture_word(const struct capture *capture, uint64_t address, uint64_t *out)
{
	const uint8_t *bytes = capture_bytes(capture, address, sizeof *out);
	if (bytes)
		memcpy(out, bytes, sizeof *out);
	return bytes;
}
