#include "daemon/arch/instructions.h"
#include <string.h>

static bool is_rex(uint8_t byte)
{
	return (byte & 0xf0) == 0x40;
}

static int32_t read_int32(const uint8_t *bytes)
{
	int32_t value;
	memcpy(&value, bytes, sizeof value);
	return value;
}

// The length of a ModRM byte with its SIB byte and displacement.
static size_t operand_length(const uint8_t *modrm, size_t size)
{
	unsigned mode = *modrm >> 6, base = *modrm & 7;
	if (mode == 3)
		return 1;
	size_t length = base == 4 ? 2 : 1;
	if (base == 4 && size > 1)
		base = modrm[1] & 7;
	return length + (mode == 1 ? 1 : mode == 2 || base == 5 ? 4 : 0);
}

// What follows each opcode. m: ModRM. b, w, z: an immediate of 1, 2, or 2 or 4 bytes. B, Z: ModRM
// and immediate. v: an immediate of up to 8 bytes. o: an address. e: enter. t, T: ModRM, and an
// immediate if it is a test. p: a prefix. x: an escape. -: nothing.
static const char one_byte_forms[] = "mmmmbz--mmmmbz-xmmmmbz--mmmmbz--"
				     "mmmmbzp-mmmmbzp-mmmmbzp-mmmmbzp-"
				     "pppppppppppppppp----------------"
				     "--xmppppzZbB----bbbbbbbbbbbbbbbb"
				     "BZ-Bmmmmmmmmmmmm----------------"
				     "oooo----bz------bbbbbbbbvvvvvvvv"
				     "BBw-xxBZe-w--b--mmmm----mmmmmmmm"
				     "bbbbbbbbzz-b----p-pp--tT------mm";
static const char two_byte_forms[] = "mmmm---------m--mmmmmmmmmmmmmmmm"
				     "mmmm----mmmmmmmm----------------"
				     "mmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmm"
				     "mmmmmmmmmmmmmmmmBBBBmmm-mm--mmmm"
				     "zzzzzzzzzzzzzzzzmmmmmmmmmmmmmmmm"
				     "---mBm-----mBmmmmmmmmmmmmmBmmmmm"
				     "mmBmBBBm--------mmmmmmmmmmmmmmmm"
				     "mmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmm";

// Steps over an escape (0f, VEX or EVEX) and the opcode after it.
static char escaped_form(const uint8_t *code, size_t *at)
{
	uint8_t escape = code[(*at)++], next = code[*at];
	unsigned map = 1;
	if (escape == 0x0f && (next == 0x38 || next == 0x3a)) {
		map = next == 0x38 ? 2 : 3;
		*at += 1;
	} else if (escape != 0x0f) {
		map = escape == 0xc5 ? 1 : next & 7;
		*at += escape == 0xc5 ? 1 : escape == 0xc4 ? 2 : 3;
	}
	uint8_t opcode = code[(*at)++];
	return (char)(map == 1 ? two_byte_forms[opcode] : map == 3 ? 'B' : 'm');
}

size_t instructions_length(const uint8_t *bytes, size_t size)
{
	uint8_t code[32] = { 0 };
	memcpy(code, bytes, size < 15 ? size : 15);
	size_t at = 0, word = 4;
	bool wide = false;
	for (; one_byte_forms[code[at]] == 'p'; at++) {
		word = code[at] == 0x66 ? 2 : word;
		wide = is_rex(code[at]) && (code[at] & 8);
	}
	word = wide ? 4 : word;
	char form = one_byte_forms[code[at]];
	if (form == 'x')
		form = escaped_form(code, &at);
	else
		at++;
	if ((form == 't' || form == 'T') && (code[at] & 0x30))
		form = 'm';
	if (strchr("mBZtT", form))
		at += operand_length(code + at, 2);
	if (form == 'o' || (form == 'v' && wide))
		return at + 8;
	if (form == 'w' || form == 'e')
		return at + (form == 'w' ? 2 : 3);
	return at + (strchr("bBt", form) ? 1 : strchr("zZTv", form) ? word : 0);
}

bool instructions_start_at(const uint8_t *code, size_t offset)
{
	size_t at = 0;
	while (at < offset)
		at += instructions_length(code + at, offset - at);
	return at == offset;
}

struct call_instruction instructions_call_before(const uint8_t bytes[LONGEST_CALL])
{
	const uint8_t *end = bytes + LONGEST_CALL;
	int32_t displacement = read_int32(end - 4);
	// The bytes of a short indirect call would make an absurd displacement.
	if (end[-5] == 0xe8 && displacement > -(1 << 29) && displacement < 1 << 29)
		return (struct call_instruction){ 5, end[-6] == 0x67 || end[-6] == 0x48, true,
						  displacement };
	for (unsigned length = 2; length < LONGEST_CALL; length++) {
		const uint8_t *call = end - length;
		if (call[0] == 0xff && (call[1] & 0x38) == 0x10 &&
		    1 + operand_length(call + 1, length - 1) == length)
			return (struct call_instruction){ length,
							  is_rex(call[-1]) || call[-1] == 0x3e,
							  .likely_prefixed = call[-1] == 0x41 };
	}
	return (struct call_instruction){ .length = end[-5] == 0xe8 ? 5 : 0 };
}

bool instructions_are_stub(const uint8_t code[LONGEST_CALL])
{
	size_t at = memcmp(code, "\xf3\x0f\x1e\xfa", 4) ? 0 : 4; // endbr64
	at += code[at] == 0xf2; // bnd
	return (code[at] == 0xff && code[at + 1] == 0x25) ||
	       (code[at] == 0x41 && code[at + 1] == 0xbb); // mold's begin by loading an index.
}

int instructions_edge_offset(const uint8_t code[LONGEST_CALL], bool after_call)
{
	static const struct {
		const char *bytes;
		int offset;
		bool may_follow_call; // Or else more of a function's frame would be left than this.
	} edges[] = {
		{ "\x55\x48\x89\xe5", 0 }, // push %rbp; mov %rsp,%rbp
		{ "\x55\x48\x8b\xec", 0 }, // The same, as HotSpot spells it.
		{ "\x48\x89\xe5", 8 },
		{ "\x48\x8b\xec", 8 },
		{ "\xc3", 0 }, // ret
		{ "\xc2", 0 },
		{ "\x49\x3b\xa7", 0 }, // HotSpot's poll before it returns.
		{ "\x48\x83\xc4\x08\xc3", 8, true }, // The end of CPython's stub for perf.
	};
	for (size_t i = 0; i < ARRAY_SIZE(edges); i++)
		if (!memcmp(code, edges[i].bytes, strlen(edges[i].bytes)) &&
		    (!after_call || edges[i].may_follow_call))
			return edges[i].offset;
	return -1;
}

uint64_t instructions_far_jump(const uint8_t *code, size_t size, uint64_t address)
{
	bool conditional = size > 1 && code[0] == 0x0f && (code[1] & 0xf0) == 0x80;
	size_t length = conditional ? 6 : 5;
	if (size < length || (!conditional && code[0] != 0xe9))
		return 0;
	return address + length + read_int32(code + length - 4);
}

bool instructions_jump_to(const uint8_t *code, size_t size, int64_t offset)
{
	for (size_t at = 0, length; at < size; at += length) {
		const uint8_t *op = code + at;
		length = instructions_length(op, size - at);
		if (length > size - at)
			break;
		int64_t distance = offset - (int64_t)(at + length);
		if (op[0] == 0xeb && (int8_t)op[1] == distance)
			return true;
		bool near = op[0] == 0xe9 || (op[0] == 0x0f && (op[1] & 0xf0) == 0x80);
		if (near && read_int32(op + length - 4) == distance)
			return true;
	}
	return false;
}

// How many bytes a push, or adding a constant to rsp, takes from the stack.
static long stack_taken(const uint8_t *op, size_t length)
{
	if ((op[length - 1] & 0xf8) == 0x50 && (length == 1 || (length == 2 && op[0] == 0x41)))
		return 8;
	if (length < 4 || op[0] != 0x48 || (op[1] != 0x83 && op[1] != 0x81))
		return 0;
	long amount = op[1] == 0x83 ? (int8_t)op[3] : read_int32(op + 3);
	return op[2] == 0xec ? amount : op[2] == 0xc4 ? -amount : 0;
}

// alloca, a realignment, or a loop that probes a large frame.
static bool computes_sp(const uint8_t *op, size_t length)
{
	if (length < 3 || (op[0] & 0xf9) != 0x48)
		return false;
	bool to_rsp = (op[2] & 0xc7) == 0xc4;
	return (to_rsp && (op[1] == 0x29 || op[1] == 0x01 || op[1] == 0x39)) ||
	       (to_rsp && op[1] == 0x89 && op[2] != 0xec) ||
	       (op[2] == 0xe4 && (op[1] == 0x83 || op[1] == 0x81));
}

static bool transfers_control(const uint8_t *op, size_t length)
{
	if (is_rex(op[0]) && length > 1)
		op++, length--;
	return (op[0] & 0xf0) == 0x70 || op[0] == 0xe8 || op[0] == 0xe9 || op[0] == 0xeb ||
	       op[0] == 0xc3 || (length > 1 && op[0] == 0x0f && (op[1] & 0xf0) == 0x80) ||
	       (length > 1 && op[0] == 0xff && (op[1] & 0x38) >= 0x10 && (op[1] & 0x38) <= 0x28);
}

long instructions_frame_size(const uint8_t *code, size_t size)
{
	enum {
		BEFORE,
		PROLOGUE,
		BODY
	} part = BEFORE;
	long frame = -1;
	for (size_t at = 0, length; at < size; at += length) {
		const uint8_t *op = code + at;
		length = instructions_length(op, size - at);
		if (length > size - at)
			break;
		if (computes_sp(op, length))
			return -1;
		if (part == BEFORE && length == 3 && !memcmp(op, "\x48\x89\xe5", 3)) {
			part = PROLOGUE; // mov %rsp,%rbp
			frame = 0;
		} else if (part == PROLOGUE && transfers_control(op, length)) {
			part = BODY;
		} else if (part == PROLOGUE) {
			frame += stack_taken(op, length);
		}
	}
	return frame;
}

bool instructions_end_in_syscall(const uint8_t *code, size_t size, long *number)
{
	if (size < 2 || memcmp(code + size - 2, "\x0f\x05", 2) != 0)
		return false;
	*number = -1;
	for (size_t at = size - 2; at-- > 0 && *number < 0;) {
		size_t rest = size - 2 - at;
		if (!instructions_start_at(code + at, rest))
			continue;
		if (code[at] == 0xb8 && rest >= 5 && (uint32_t)read_int32(code + at + 1) < 1024)
			*number = read_int32(code + at + 1); // mov $N,%eax
		else if (code[at] == 0x31 && code[at + 1] == 0xc0)
			*number = 0; // xor %eax,%eax
	}
	return true;
}

bool instructions_find_syscall(const uint8_t *code, size_t size, long number, size_t *offset)
{
	enum {
		LONGEST_SETUP = 40
	};
	const uint8_t load[] = { 0xb8, number & 0xff, number >> 8 & 0xff, 0, 0 };
	for (const uint8_t *at; (at = memmem(code + *offset, size - *offset, load, sizeof load));) {
		size_t start = at - code;
		*offset = start + sizeof load;
		long found;
		for (size_t length = sizeof load + 2;
		     length < LONGEST_SETUP && start + length <= size; length++)
			if (instructions_end_in_syscall(at, length, &found) && found == number) {
				*offset = start + length;
				return true;
			}
	}
	return false;
}
