// The decoders of instructions, which also meet data and code that a JIT is still writing.
#include "daemon/arch/instructions.h"
#include "daemon/unwind/frame_pointer.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	if (size < IDIOM_BYTES)
		return 0;
	const uint8_t *last = data + size - IDIOM_BYTES;
	struct rule rule;
	instructions_call_before(last, size);
	instructions_stub_slot(last, IDIOM_BYTES, size);
	if (!instructions_stub_size(data, size))
		abort();
	instructions_at_edge(last, size % 2, &rule);
	instructions_far_jump(data, size, UINT64_MAX);
	frame_pointer_distance(data, size);
	struct decoder decoder = { 0 };
	for (size_t at = 0; at < size; at++)
		if (instructions_decode_next(&decoder, data + at, size - at, at).length > size - at)
			abort();
	if (instructions_skip_to_transfer(data, size) > size)
		abort();
	instructions_end_in_syscall(data, size, &(long){ 0 });
	instructions_syscall_entry(data, size);
	for (size_t offset = 0; instructions_find_syscall(data, size, &(long){ 0 }, &offset);)
		if (offset > size)
			abort();
	return 0;
}
