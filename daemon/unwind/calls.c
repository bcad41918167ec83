#include "daemon/unwind/calls.h"
#include "daemon/unwind/code.h"

struct call_instruction calls_find(const struct space *space, uint64_t return_address)
{
	uint8_t bytes[IDIOM_BYTES] = { 0 };
	// Generated code may begin with a call, and have nothing mapped before it.
	for (size_t size = sizeof bytes; size >= sizeof bytes / 2; size /= 2)
		if (space_read_code(space, return_address - size, bytes + sizeof bytes - size,
				    size))
			return instructions_call_before(bytes, return_address);
	return (struct call_instruction){ 0 };
}

bool calls_into_handler(const struct space *space, uint64_t return_address)
{
	const struct mapping *mapping = space_find(space, return_address - 1);
	return mapping && mapping->module->code &&
	       code_site(mapping->module->code, return_address - 1 - mapping->bias).is_signal_frame;
}

bool calls_after_syscall(const struct space *space, const struct registers *registers)
{
	uint8_t code[4];
	long number;
	return registers_may_follow_syscall(registers) &&
	       space_read_code(space, registers->value[REGISTER_PC] - sizeof code, code,
			       sizeof code) &&
	       instructions_end_in_syscall(code, sizeof code, &number);
}

static bool jumps_to(struct code *code, uint64_t from, uint64_t target)
{
	uint64_t start, end;
	if (!code_function(code, from, &start, &end))
		return false;
	struct site site = code_site(code, from);
	if (site.tail_call == target)
		return site.tail_call_found;
	site.tail_call = target;
	site.tail_call_found = false;
	size_t size;
	AUTO(free) uint8_t *bytes = code_read_function(code, end - 1, &size);
	struct instruction next = { .length = 1 };
	for (size_t at = 0; bytes && next.length && !site.tail_call_found; at += next.length) {
		next = instructions_decode(bytes + at, size - at, start + at);
		site.tail_call_found = next.flow != FLOW_CALL && next.target == target;
	}
	code_remember(code, &site);
	return site.tail_call_found;
}

enum call_fit calls_check(const struct space *space, uint64_t return_address, uint64_t callee_pc)
{
	struct call_instruction call = calls_find(space, return_address);
	if (!call.target)
		return call.length ? CALL_POSSIBLE : CALL_NONE;
	uint8_t bytes[IDIOM_BYTES];
	if (space_read_code(space, call.target, bytes, sizeof bytes) &&
	    instructions_stub_slot(bytes, sizeof bytes, call.target))
		return CALL_POSSIBLE;
	const struct mapping *callee = space_find(space, callee_pc);
	struct code *code = callee ? callee->module->code : NULL;
	uint64_t start, end;
	if (!code || !code_function(code, callee_pc - callee->bias, &start, &end))
		return CALL_POSSIBLE;
	uint64_t target = call.target - callee->bias;
	return target == start || jumps_to(code, target, start) ? CALL_CERTAIN : CALL_ELSEWHERE;
}

// A breakpoint in the middle of an instruction would never fire, and that would look like a call
// that never returns. So decode the function from its start, which in an interpreter's takes
// milliseconds. False if its start is unknown.
static bool check_call(struct code *code, uint64_t last_byte, size_t *length)
{
	struct site site = code_site(code, last_byte);
	size_t size = 0;
	AUTO(free)
	uint8_t *bytes = site.call_checked ? NULL : code_read_function(code, last_byte, &size);
	if (bytes) {
		struct instruction last = { .length = 1 };
		for (size_t at = 0; at < size && last.length; at += last.length)
			last = instructions_decode(bytes + at, size - at, 0);
		site.call_checked = true;
		site.call_length = last.flow == FLOW_CALL ? last.length : 0;
		code_remember(code, &site);
	}
	*length = site.call_length;
	return site.call_checked;
}

uint64_t calls_address(const struct space *space, uint64_t return_address)
{
	struct call_instruction call = calls_find(space, return_address);
	const struct mapping *mapping = space_find(space, return_address - 1);
	if (!call.length || !mapping)
		return 0;
	size_t length;
	if (call.start == START_CERTAIN || !mapping->module->code ||
	    !check_call(mapping->module->code, return_address - 1 - mapping->bias, &length))
		length = call.start == START_DOUBTFUL ? 0 : call.length;
	return length ? return_address - length : 0;
}
