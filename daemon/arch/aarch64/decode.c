// What an A64 instruction does to PC, the stack and the registers that hold constants. The classes
// and fields are those of the Arm ARM's chapter C4, "A64 Instruction Set Encoding".
#include "daemon/arch/instructions.h"
#include <string.h>

enum {
	WORD = 8,
	LENGTH = 4,
	ZERO = 31, // As an operand, in the fields where it does not mean SP.
	PAGE_BITS = 12,
};

struct decoding {
	uint32_t word;
	uint64_t address;
	struct decoder *decoder;
	struct instruction out;
};

static bool is(const struct decoding *it, uint32_t mask, uint32_t value)
{
	return (it->word & mask) == value;
}

static uint32_t field(const struct decoding *it, unsigned lowest, unsigned width)
{
	return it->word >> lowest & ((1U << width) - 1);
}

static int64_t signed_field(const struct decoding *it, unsigned lowest, unsigned width)
{
	int64_t sign = INT64_C(1) << (width - 1);
	return (field(it, lowest, width) ^ sign) - sign;
}

static uint64_t relative(const struct decoding *it, unsigned lowest, unsigned width)
{
	return it->address + signed_field(it, lowest, width) * LENGTH;
}

static bool constant(const struct decoding *it, unsigned number, uint64_t *out)
{
	*out = it->decoder->constants.value[number];
	return registers_have(&it->decoder->constants, number);
}

static void overwrite(struct decoding *it, unsigned number)
{
	it->decoder->constants.known &= ~(UINT64_C(1) << number);
	it->decoder->loaded_from.known &= ~(UINT64_C(1) << number);
}

// The top bit of the instruction says whether the destination has 64 bits or 32.
static void set_result(struct decoding *it, bool is_known, uint64_t value)
{
	unsigned to = field(it, 0, 5);
	overwrite(it, to);
	if (is_known && to != ZERO)
		registers_set(&it->decoder->constants, to,
			      field(it, 31, 1) ? value : (uint32_t)value);
}

// An addition or subtraction, in one of the forms that may name SP.
static void add(struct decoding *it, bool is_known, uint64_t amount)
{
	unsigned to = field(it, 0, 5), from = field(it, 5, 5);
	bool sets_flags = field(it, 29, 1);
	amount = field(it, 30, 1) ? -amount : amount;
	if (to == REGISTER_SP && !sets_flags) {
		if (from == REGISTER_SP && is_known && amount + INT32_MAX < UINT32_MAX)
			it->out.sp_change = (int64_t)amount;
		else
			it->out.sp_effect = from == REGISTER_FP ? SP_FROM_FP : SP_COMPUTED;
	} else if (to == REGISTER_FP && from == REGISTER_SP && is_known) {
		it->out.sets_fp = true;
		it->out.fp_offset = (int32_t)amount;
	}
	uint64_t base;
	is_known &= constant(it, from, &base);
	if (is_known && !sets_flags && base >> PAGE_BITS && field(it, 31, 1))
		it->out.variable = it->out.accessed = base + amount;
	set_result(it, is_known, base + amount);
}

static void move_wide(struct decoding *it)
{
	unsigned shift = 16 * field(it, 21, 2);
	uint64_t part = (uint64_t)field(it, 5, 16) << shift, old;
	bool is_known = constant(it, field(it, 0, 5), &old);
	if (field(it, 29, 1)) // MOVK
		set_result(it, is_known, (old & ~(UINT64_C(0xffff) << shift)) | part);
	else
		set_result(it, true, field(it, 30, 1) ? part : ~part);
}

static void compute_with_immediate(struct decoding *it)
{
	if (is(it, 0x1f000000, 0x10000000)) { // ADR, ADRP
		uint64_t offset = signed_field(it, 5, 19) * 4 + field(it, 29, 2);
		uint64_t value = ((it->address >> PAGE_BITS) + offset) << PAGE_BITS;
		if (!field(it, 31, 1))
			value = it->out.variable = it->out.accessed = it->address + offset;
		overwrite(it, field(it, 0, 5));
		if (field(it, 0, 5) != ZERO)
			registers_set(&it->decoder->constants, field(it, 0, 5), value);
	} else if (is(it, 0x1f800000, 0x11000000)) {
		add(it, true, field(it, 10, 12) << (field(it, 22, 1) ? 12 : 0));
	} else if (is(it, 0x1f800000, 0x12800000)) {
		move_wide(it);
	} else if (is(it, 0xfffffc00, 0x93407c00)) { // SXTW
		uint64_t value;
		bool is_known = constant(it, field(it, 5, 5), &value);
		set_result(it, is_known, (int32_t)value);
	} else {
		if (is(it, 0x7f80001f, 0x1200001f)) // AND, to realign SP.
			it->out.sp_effect = SP_COMPUTED;
		set_result(it, false, 0);
	}
}

static void compute_with_registers(struct decoding *it)
{
	uint64_t value;
	bool is_known = constant(it, field(it, 16, 5), &value);
	if (field(it, 16, 5) == ZERO) {
		is_known = true;
		value = 0;
	}
	if (is(it, 0x1fe00000, 0x0b200000)) // ADD, SUB (extended register)
		add(it, is_known && field(it, 13, 2) == 3, value << field(it, 10, 3));
	else if (!is(it, 0x1fe00000, 0x1a400000)) // CCMP has no destination.
		set_result(it, is_known && is(it, 0x7fe0ffe0, 0x2a0003e0), value); // MOV
}

static bool is_for_stubs(unsigned number)
{
	return number == 16 || number == 17;
}

static void branch(struct decoding *it)
{
	struct instruction *out = &it->out;
	struct decoder *decoder = it->decoder;
	if (is(it, 0x7c000000, 0x14000000)) { // B, BL
		out->flow = field(it, 31, 1) ? FLOW_CALL : FLOW_JUMP;
		out->target = relative(it, 0, 26);
	} else if (is(it, 0xff000000, 0x54000000) || is(it, 0x7c000000, 0x34000000)) {
		out->flow = FLOW_BRANCH; // B.cond, CBZ, TBZ
		out->target = relative(it, 5, is(it, 0x7e000000, 0x36000000) ? 14 : 19);
	} else if (is(it, 0xfe9f0000, 0xd61f0000)) { // BR, BLR, RET, and those that authenticate.
		static const enum flow flows[] = { FLOW_JUMP, FLOW_CALL, FLOW_RETURN, FLOW_TRAP };
		unsigned through = field(it, 5, 5);
		out->flow = flows[field(it, 21, 2)];
		if (out->flow != FLOW_RETURN && registers_have(&decoder->loaded_from, through))
			out->slot = decoder->loaded_from.value[through];
		else if (out->flow == FLOW_JUMP && is_for_stubs(through) &&
			 registers_have(&decoder->constants, through))
			out->target = decoder->constants.value[through]; // A veneer.
	} else if (is(it, 0xff000000, 0xd4000000)) {
		out->flow = is(it, 0xffe0001f, 0xd4000001) ? FLOW_SYSCALL : FLOW_TRAP;
		overwrite(it, REGISTER_RESULT);
	} else if (is(it, 0xffe00000, 0xd5200000)) { // MRS
		overwrite(it, field(it, 0, 5));
	}
	if (out->flow == FLOW_CALL) {
		decoder->constants.known &= REGISTERS_CALLEE_SAVED;
		decoder->loaded_from.known &= REGISTERS_CALLEE_SAVED;
	}
}

struct transfer {
	bool loads, stores;
	bool is_vector;
	unsigned count, size; // Of the registers.
	int64_t offset, base_change;
	unsigned index, scale; // If `scale` is not 0.
};

static struct transfer pair_transfer(const struct decoding *it)
{
	bool is_vector = field(it, 26, 1), loads = field(it, 22, 1);
	unsigned size = 4U << (is_vector ? field(it, 30, 2) : field(it, 31, 1));
	int64_t offset = signed_field(it, 15, 7) * size;
	bool moves_base = field(it, 23, 1), is_after = field(it, 23, 2) == 1;
	return (struct transfer){
		loads, !loads, is_vector, 2, size, is_after ? 0 : offset, moves_base ? offset : 0
	};
}

static struct transfer single_transfer(const struct decoding *it)
{
	bool is_vector = field(it, 26, 1);
	unsigned size = 1U << (field(it, 30, 2) + (is_vector && field(it, 23, 1) ? 4 : 0));
	bool loads = field(it, 22, is_vector ? 1 : 2);
	struct transfer transfer = { loads, !loads, is_vector, 1, size };
	if (field(it, 24, 1)) {
		transfer.offset = (int64_t)field(it, 10, 12) * size;
	} else if (!field(it, 21, 1)) {
		transfer.offset = field(it, 10, 2) == 1 ? 0 : signed_field(it, 12, 9);
		transfer.base_change = field(it, 10, 1) ? signed_field(it, 12, 9) : 0;
	} else if (field(it, 10, 2) == 2) {
		transfer.index = field(it, 16, 5);
		transfer.scale = transfer.index == ZERO ? 0 : field(it, 12, 1) ? size : 1;
	} else { // An atomic operation, LDAPR or LDRAA.
		transfer.loads = true;
		transfer.stores = !field(it, 10, 2) && field(it, 12, 4) != 0xc;
	}
	if (!is_vector && size == WORD && field(it, 22, 2) == 2 && !transfer.stores)
		transfer.count = 0; // PRFM
	return transfer;
}

static void note_spill(const struct decoding *it, const struct transfer *transfer,
		       struct spill *out)
{
	*out = (struct spill){ .offset = (int32_t)transfer->offset };
	uint64_t kept = REGISTERS_CALLEE_SAVED | UINT64_C(1) << REGISTER_LINK;
	for (unsigned i = 0; i < transfer->count; i++)
		if (kept >> field(it, 10 * i, 5) & 1)
			out->registers[out->count++] = field(it, 10 * i, 5);
		else if (!i)
			out->offset += WORD;
}

static void note_transfer(struct decoding *it, struct transfer transfer)
{
	struct instruction *out = &it->out;
	unsigned base = field(it, 5, 5);
	uint64_t address;
	if (constant(it, base, &address))
		out->accessed = address + transfer.offset;
	out->variable = transfer.loads ? out->accessed : 0;
	if (transfer.stores)
		out->stored = (struct operand){ transfer.count * transfer.size, base,
						transfer.scale ? transfer.index : REGISTER_COUNT,
						transfer.scale, transfer.offset };
	bool has_words = !transfer.is_vector && transfer.size == WORD && !transfer.scale;
	if (base == REGISTER_SP) {
		out->sp_change = transfer.base_change;
		if (has_words && transfer.loads != transfer.stores)
			note_spill(it, &transfer, transfer.loads ? &out->restores : &out->saves);
	}
	if (transfer.base_change)
		overwrite(it, base);
	if (!transfer.loads || transfer.is_vector)
		return;
	// What follows an epilogue is reached by a path on which the registers are as they were.
	for (unsigned i = 0; i < transfer.count && out->restores.count < transfer.count; i++)
		overwrite(it, field(it, 10 * i, 5));
	for (unsigned i = 0; i < transfer.count && out->variable && has_words; i++)
		registers_set(&it->decoder->loaded_from, field(it, 10 * i, 5),
			      out->variable + i * WORD);
}

static void load_or_store(struct decoding *it)
{
	bool is_vector = field(it, 26, 1), loads = field(it, 22, 1);
	unsigned size = 1U << field(it, 30, 2);
	if (is(it, 0x38000000, 0x38000000)) {
		note_transfer(it, single_transfer(it));
	} else if (is(it, 0x38000000, 0x28000000)) {
		note_transfer(it, pair_transfer(it));
	} else if (is(it, 0x3b000000, 0x18000000)) { // LDR (literal)
		it->out.variable = it->out.accessed = relative(it, 5, 19);
		if (!is_vector) {
			overwrite(it, field(it, 0, 5));
			registers_set(&it->decoder->loaded_from, field(it, 0, 5), it->out.variable);
		}
	} else if (is(it, 0x3f000000, 0x08000000)) { // Exclusive, ordered, and compare-and-swap.
		bool swaps = field(it, 23, 1) && field(it, 21, 1);
		note_transfer(
			it, (struct transfer){ loads && !swaps, !loads || swaps, false, 1, size });
		it->out.is_exclusive = !loads && !field(it, 23, 1);
		if (field(it, 16, 5) != ZERO)
			overwrite(it, field(it, 16, 5));
	} else if (is(it, 0xbe000000, 0x0c000000)) { // LD1, ST1 and the like: the first part.
		note_transfer(it, (struct transfer){ loads, !loads, true, 1,
						     field(it, 24, 1) ? 1 : WORD });
		if (field(it, 23, 1))
			overwrite(it, field(it, 5, 5));
	} else {
		overwrite(it, field(it, 0, 5));
	}
}

// SVE's ST1, at a register's offset or at none: the first element.
static void store_vector(struct decoding *it)
{
	unsigned size = 1U << field(it, 23, 2);
	bool has_index = is(it, 0xe000, 0x4000);
	if ((has_index || is(it, 0x1fe000, 0xe000)) && field(it, 21, 2) >= field(it, 23, 2))
		note_transfer(it, (struct transfer){ false, true, true, 1, size,
						     .index = field(it, 16, 5),
						     .scale = has_index ? size : 0 });
}

struct instruction instructions_decode_next(struct decoder *decoder, const uint8_t *code,
					    size_t size, uint64_t address)
{
	if (size < LENGTH)
		return (struct instruction){ 0 };
	struct decoding it = { .address = address, .decoder = decoder, .out.length = LENGTH };
	memcpy(&it.word, code, LENGTH);
	if (is(&it, 0x1c000000, 0x10000000))
		compute_with_immediate(&it);
	else if (is(&it, 0x1c000000, 0x14000000))
		branch(&it);
	else if (is(&it, 0x0a000000, 0x08000000))
		load_or_store(&it);
	else if (is(&it, 0x0e000000, 0x0a000000))
		compute_with_registers(&it);
	else if (is(&it, 0xfe000000, 0xe4000000))
		store_vector(&it);
	else if (is(&it, 0xffff0000, 0)) // UDF
		it.out.flow = FLOW_TRAP;
	else if (is(&it, 0xffa0f01f, 0x0420501f)) // ADDVL, ADDPL: room for SVE's registers.
		it.out.sp_effect = SP_COMPUTED;
	else if (is(&it, 0x5f20fc00, 0x1e200000) || is(&it, 0xbfe0ec00, 0x0e002c00))
		overwrite(&it, field(&it, 0, 5)); // From a vector register to a general one.
	return it.out;
}

struct instruction instructions_decode(const uint8_t *code, size_t size, uint64_t address)
{
	return instructions_decode_next(&(struct decoder){ 0 }, code, size, address);
}
