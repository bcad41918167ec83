#include "daemon/unwind/calls.h"
#include "daemon/unwind/code.h"

struct call_instruction calls_find(const struct space *space, uint64_t return_address)
{
	uint8_t bytes[LONGEST_CALL];
	if (!space_read_code(space, return_address - sizeof bytes, bytes, sizeof bytes))
		return (struct call_instruction){ 0 };
	return instructions_call_before(bytes);
}

static bool jumps_to(struct code *code, uint64_t from, uint64_t target)
{
	uint64_t start, end;
	size_t size;
	if (!code_function(code, from, &start, &end))
		return false;
	AUTO(free) uint8_t *bytes = code_read_function(code, end - 1, &size);
	return bytes && instructions_jump_to(bytes, size, (int64_t)(target - start));
}

enum call_fit calls_check(const struct space *space, uint64_t return_address, uint64_t callee_pc)
{
	struct call_instruction call = calls_find(space, return_address);
	if (!call.direct)
		return call.length ? CALL_POSSIBLE : CALL_NONE;
	uint64_t target = return_address + call.displacement, start, end;
	uint8_t bytes[LONGEST_CALL];
	if (space_read_code(space, target, bytes, sizeof bytes) && instructions_are_stub(bytes))
		return CALL_POSSIBLE;
	const struct mapping *callee = space_find(space, callee_pc);
	struct code *code = callee ? callee->module->code : NULL;
	if (!code || !code_function(code, callee_pc - callee->bias, &start, &end))
		return CALL_POSSIBLE;
	target -= callee->bias;
	return target == start || jumps_to(code, target, start) ? CALL_CERTAIN : CALL_ELSEWHERE;
}

uint64_t calls_address(const struct space *space, uint64_t return_address)
{
	struct call_instruction call = calls_find(space, return_address);
	const struct mapping *mapping = space_find(space, return_address - 1);
	if (!call.length || !mapping)
		return 0;
	if (call.direct && !call.maybe_prefixed)
		return return_address - call.length;
	// A breakpoint in the middle of an instruction would never fire, and that would look like
	// a call that never returns. So decode the function from its start to make sure.
	size_t size = 0;
	AUTO(free) uint8_t *code = NULL;
	if (mapping->module->code)
		code = code_read_function(mapping->module->code, return_address - 1 - mapping->bias,
					  &size);
	if (!mapping->module->code && call.likely_prefixed)
		return return_address - call.length - 1; // Generated code has no known start.
	if (!code)
		return call.direct || !call.maybe_prefixed ? return_address - call.length : 0;
	for (size_t length = call.length; length <= LONGEST_CALL && length <= size; length++)
		if (instructions_start_at(code, size - length))
			return return_address - length;
	return 0;
}
