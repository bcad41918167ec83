#include "daemon/runtimes/hotspot/shape.h"
#include "daemon/arch/instructions.h"
#include <sys/param.h>

enum {
	WORD = 8,
	LONGEST_PROLOGUE = 256,
	LONGEST_OSR_PROLOGUE = 24,
	LONGEST_RUN = 32 * ARCH_LONGEST_INSTRUCTION,
};

static bool has_link(struct spill spill)
{
	return spill.count == 2 && spill.registers[0] == REGISTER_FP;
}

static struct shape read_prologue(const struct vm *vm, uint64_t entry, size_t size)
{
	uint8_t code[LONGEST_PROLOGUE];
	struct decoder decoder = { 0 };
	struct instruction next = { .length = 1 };
	struct shape shape = shape_at_entry();
	remote_read(vm->remote, entry, code, size);
	for (size_t at = 0; at < size && next.length; at += next.length) {
		next = instructions_decode_next(&decoder, code + at, size - at, 0);
		// FP is pushed, or else stored just after the whole frame has been made.
		shape.has_link |=
			shape.size > CALL_BYTES || next.sp_change == -WORD || has_link(next.saves);
		shape.size -= next.sp_change;
	}
	return shape;
}

// A jump through a register may be that of a switch, or a far one.
static bool may_leave(const struct blob *blob, const struct instruction *jump)
{
	return jump->target ? jump->target < blob->code || jump->target >= blob->end
			    : ARCH_HAS_LINK;
}

// Up to the next call or jump.
static struct shape read_ahead(const struct vm *vm, const struct blob *blob, uint64_t pc)
{
	uint8_t code[EPILOGUE_BYTES + ARCH_LONGEST_INSTRUCTION];
	struct decoder decoder = { 0 };
	struct instruction next;
	int64_t popped = 0, most = 0;
	remote_read(vm->remote, pc, code, sizeof code);
	for (size_t at = 0; at < EPILOGUE_BYTES; at += next.length, popped += next.sp_change) {
		next = instructions_decode_next(&decoder, code + at, sizeof code - at, pc + at);
		if (has_link(next.restores))
			return (struct shape){ popped + next.restores.offset + LINK_BYTES, true,
					       SHAPE_CERTAIN };
		bool leaves = next.flow == FLOW_JUMP && pc < blob->stubs && may_leave(blob, &next);
		if (popped >= 0 && (next.flow == FLOW_RETURN || leaves))
			return (struct shape){ popped + CALL_BYTES, !ARCH_HAS_LINK && popped,
					       leaves ? SHAPE_MAY_LEAVE : SHAPE_CERTAIN };
		// Where the link is not restored in one piece, these pops could be an epilogue's.
		most = ARCH_HAS_LINK ? MAX(most, popped) : 0;
		if (!next.length || next.sp_effect != SP_ADDS || has_link(next.saves) ||
		    (next.flow != FLOW_NEXT && next.flow != FLOW_BRANCH))
			break;
	}
	return (struct shape){ blob->frame_size + most, true };
}

struct shape shape_at(const struct vm *vm, const struct blob *blob, uint64_t pc, bool interrupted)
{
	// C1 says only where its usual prologue ends, and not that which takes over a loop.
	uint64_t complete = blob->frame_complete >= blob->entry
				    ? blob->frame_complete
				    : blob->entry + LONGEST_OSR_PROLOGUE;
	if (interrupted && (pc == blob->entry || pc < MIN(blob->entry, blob->frame_complete)))
		return shape_at_entry();
	if (interrupted && pc < complete && pc - blob->entry <= LONGEST_PROLOGUE)
		return read_prologue(vm, blob->entry, pc - blob->entry);
	return read_ahead(vm, blob, pc);
}

struct shape shape_so_far(const struct vm *vm, uint64_t pc)
{
	uint8_t code[LONGEST_RUN];
	int64_t pushed = 0;
	remote_read(vm->remote, pc - sizeof code, code, sizeof code);
	for (size_t at = 0; at < sizeof code; at += ARCH_LONGEST_INSTRUCTION) {
		struct instruction next = instructions_decode(code + at, sizeof code - at, 0);
		bool runs_on = next.sp_effect == SP_ADDS &&
			       (next.flow == FLOW_NEXT || next.flow == FLOW_BRANCH);
		pushed = runs_on ? MAX(pushed - next.sp_change, 0) : 0;
	}
	return (struct shape){ pushed };
}
