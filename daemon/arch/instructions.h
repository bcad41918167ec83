// The little that pmpd reads out of machine code. Any thread may call these.
#pragma once
#include "daemon/arch/rule.h"

enum flow {
	FLOW_NEXT,
	FLOW_CALL,
	FLOW_JUMP,
	FLOW_BRANCH, // It may jump.
	FLOW_RETURN,
	FLOW_SYSCALL,
	FLOW_TRAP, // Or padding: nothing runs after it.
};

enum sp_effect {
	SP_ADDS, // `sp_change`, which is mostly 0.
	SP_FROM_FP, // An epilogue.
	SP_COMPUTED, // alloca, a realignment, or a loop that probes a large frame.
};

// Memory at `offset`, plus the base register, plus the index register times `scale`.
struct operand {
	uint8_t size; // 0 if there is no such operand.
	uint8_t base, index; // REGISTER_COUNT for none.
	uint8_t scale;
	uint64_t offset;
};

// Registers that a function keeps for its caller, in the words that begin so far above SP.
struct spill {
	uint8_t count, registers[2];
	int32_t offset;
};

struct instruction {
	unsigned length; // 0 if the bytes are no instruction.
	enum flow flow;
	uint64_t target; // Where it leads, if it says so itself.
	uint64_t slot; // Or where that is stored, if the address is fixed.
	uint64_t variable; // The fixed address that it loads from or takes, if any.
	uint64_t accessed; // The same, or one that it writes to or compares.
	struct operand stored; // What it writes to, unless that is relative to the thread pointer.
	bool is_exclusive; // That store fails if a trap has come since its load.
	enum sp_effect sp_effect;
	int64_t sp_change;
	bool sets_fp; // To SP plus `fp_offset`, as a prologue does.
	int32_t fp_offset;
	struct spill saves, restores; // SP is as it was before. `saves` may leave out a push.
};

// What earlier instructions have left in the registers. All zero knows nothing.
struct decoder {
	struct registers constants;
	struct registers loaded_from; // The fixed address that each was read from.
};

// The instruction at the start of `code`, which is at `address`. This takes half a microsecond.
struct instruction instructions_decode(const uint8_t *code, size_t size, uint64_t address);
// The same, for each instruction of a function in turn. aarch64 builds an address or a large number
// in steps, so `slot`, `variable`, `accessed` and a large `sp_change` need this. Past a jump,
// the registers are taken to be as they were before it.
struct instruction instructions_decode_next(struct decoder *decoder, const uint8_t *code,
					    size_t size, uint64_t address);

// The rest knows the idioms of compilers, linkers and JITs.

enum {
	IDIOM_BYTES = 16
};

// Where instructions differ in length, decoding backwards may leave the start in doubt.
enum call_start {
	START_DOUBTFUL,
	START_LIKELY,
	START_CERTAIN,
};

struct call_instruction {
	unsigned length; // 0 if there is no call.
	enum call_start start;
	uint64_t target; // 0 if it goes through a pointer.
};

// The call that ends where `code` ends, which is at `return_address`.
struct call_instruction instructions_call_before(const uint8_t code[IDIOM_BYTES],
						 uint64_t return_address);
// If `code` only jumps on through a pointer, as a PLT entry does: where that is stored. Or 0.
uint64_t instructions_stub_slot(const uint8_t *code, size_t size, uint64_t address);
// The size of the entry that begins the rest of a PLT. It is never 0.
size_t instructions_stub_size(const uint8_t *code, size_t size);
// Where `code` leads if it begins with a jump that can reach another function; or 0.
uint64_t instructions_far_jump(const uint8_t *code, size_t size, uint64_t address);
// How many bytes are sure to hold no call, return or unconditional jump. It is quick.
size_t instructions_skip_to_transfer(const uint8_t *code, size_t size);
// Whether this is what a signal handler returns to.
bool instructions_end_signal(const uint8_t code[IDIOM_BYTES]);
// The function to which `code`, which follows a call, hands the result straight on; or 0.
uint64_t instructions_pass_result_to(const uint8_t code[IDIOM_BYTES], uint64_t address);
// Whether `code`, which follows a call, is the instruction that ends a program's entry point.
bool instructions_end_entry_point(const uint8_t code[IDIOM_BYTES]);
// Whether generated code is at the edge of a function, where the frame pointer is still or again
// the caller's. If so, sets *out.
bool instructions_at_edge(const uint8_t code[IDIOM_BYTES], bool after_call, struct rule *out);

// Whether `code` ends with a system call. *number is -1 if the code does not show which, or
// SYSCALL_GIVEN if it shows that the C library's wrappers pass that in.
bool instructions_end_in_syscall(const uint8_t *code, size_t size, long *number);
// How far before that end a breakpoint can see the call begin.
size_t instructions_syscall_entry(const uint8_t *code, size_t size);
// Moves *offset on to the end of the next one whose number it does show. False if there is none.
bool instructions_find_syscall(const uint8_t *code, size_t size, long *number, size_t *offset);
