// The encodings are those of GNU as.
#include "daemon/arch/instructions.h"
#include "daemon/arch/syscalls.h"
#include "daemon/unwind/frame_pointer.h"
#include "daemon/unwind/way_out.h"
#include "tests/unit/unit.h"
#include <sys/param.h>

#define CODE(...)                                                                                  \
	(const uint8_t *)(const uint32_t[]){ __VA_ARGS__ }, sizeof((uint32_t[]){ __VA_ARGS__ })

enum {
	START = 0x10000,
	ADRP_X0 = (int)0xb0000000, // Of the page after its own.
	ADRP_X16 = (int)0xb0000010,
	PAGE = START + 0x1000,
	BL = (int)0x94000010, // bl .+64
	RET = (int)0xd65f03c0, // ret
	SVC = (int)0xd4000001, // svc #0
	PUSH_RECORD = (int)0xa9bd7bfd, // stp x29, x30, [sp, #-48]!
	POP_RECORD = (int)0xa8c37bfd, // ldp x29, x30, [sp], #48
	SET_FP = (int)0x910003fd, // mov x29, sp
	SIGN = (int)0xd503233f, // paciasp
	LOAD_SLOT = (int)0xf9400e11, // ldr x17, [x16, #24]
	ADD_SLOT = (int)0x91006210, // add x16, x16, #24
	JUMP_X17 = (int)0xd61f0220, // br x17
	NOP = (int)0xd503201f, // nop
};

static struct instruction last_of(const uint8_t *code, size_t size)
{
	struct decoder decoder = { 0 };
	struct instruction last = { 0 };
	for (size_t at = 0; at < size; at += last.length)
		last = instructions_decode_next(&decoder, code + at, size - at, START + at);
	return last;
}

static void branches_have_their_flow_and_target(void **state)
{
	static const struct {
		uint32_t word;
		enum flow flow;
		int distance;
	} cases[] = {
		{ BL, FLOW_CALL, 64 },
		{ 0x17fffffe, FLOW_JUMP, -8 }, // b .-8
		{ 0x54ffff81, FLOW_BRANCH, -16 }, // b.ne .-16
		{ 0xb4000103, FLOW_BRANCH, 32 }, // cbz x3, .+32
		{ 0xb7ffffe3, FLOW_BRANCH, -4 }, // tbnz x3, #63, .-4
		{ 0xd63f0020, FLOW_CALL }, // blr x1
		{ 0xd73f0822, FLOW_CALL }, // blraa x1, x2
		{ 0xd65f0bff, FLOW_RETURN }, // retaa
		{ SVC, FLOW_SYSCALL },
		{ 0xd4207d00, FLOW_TRAP }, // brk #1000
		{ 0xd503245f, FLOW_NEXT }, // bti c
	};
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct instruction it = last_of(CODE(cases[i].word));
		assert_int_equal(it.flow, cases[i].flow);
		assert_int_equal(it.target, cases[i].distance ? START + cases[i].distance : 0);
	}
}

static void an_address_is_built_in_steps(void **state)
{
	const uint32_t anchor = 0x91010001; // add x1, x0, #0x40
	const uint32_t load = 0xb9400822; // ldr w2, [x1, #8]
	const uint32_t store = 0xb9000822; // str w2, [x1, #8]
	const uint32_t overwrite = 0xa94004a0; // ldp x0, x1, [x5]
	assert_int_equal(last_of(CODE(ADRP_X0, anchor)).variable, PAGE + 0x40);
	assert_int_equal(last_of(CODE(ADRP_X0, anchor, load)).variable, PAGE + 0x48);
	assert_int_equal(last_of(CODE(ADRP_X0, anchor, store)).accessed, PAGE + 0x48);
	assert_int_equal(last_of(CODE(ADRP_X0, anchor, store)).variable, 0);
	assert_int_equal(last_of(CODE(ADRP_X0, anchor, overwrite, load)).variable, 0);
	assert_int_equal(last_of(CODE(ADRP_X0, anchor, BL, load)).variable, 0);
}

static void stores_have_their_operand(void **state)
{
	static const struct {
		uint32_t word;
		struct operand stored;
	} cases[] = {
		{ 0xf8237841, { 8, 2, 3, 8 } }, // str x1, [x2, x3, lsl #3]
		{ 0x781fe041, { 2, 2, REGISTER_COUNT, 0, -2 } }, // sturh w1, [x2, #-2]
		{ 0xad010480, { 32, 4, REGISTER_COUNT, 0, 32 } }, // stp q0, q1, [x4, #32]
		{ 0xb8e00041, { 4, 2, REGISTER_COUNT } }, // ldaddal w0, w1, [x2]
		{ 0xc803fc41, { 8, 2, REGISTER_COUNT } }, // stlxr w3, x1, [x2]
		{ 0xe5434040, { 4, 2, 3, 4 } }, // st1w {z0.s}, p0, [x2, x3, lsl #2]
		{ 0xe5e0e040, { 8, 2, REGISTER_COUNT } }, // st1d {z0.d}, p0, [x2]
		{ 0xe5804040 }, // str z0, [x2]
		{ 0xf8bfc041 }, // ldapr x1, [x2]
	};
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct operand found = last_of(CODE(cases[i].word)).stored, right = cases[i].stored;
		assert_int_equal(found.size, right.size);
		assert_memory_equal(&found.base, &right.base, 3);
		assert_int_equal(found.offset, right.offset);
		assert_int_equal(last_of(CODE(cases[i].word)).is_exclusive,
				 cases[i].word == 0xc803fc41);
	}
}

static void plt_entries_have_their_size_and_slot(void **state)
{
	const uint32_t landing = 0xd503245f; // bti c
	const uint32_t check = 0xd503219f; // autia1716
	assert_int_equal(
		instructions_stub_size(CODE(ADRP_X16, LOAD_SLOT, ADD_SLOT, JUMP_X17, ADRP_X16)),
		16);
	assert_int_equal(instructions_stub_size(CODE(ADRP_X16, LOAD_SLOT, ADD_SLOT, check, JUMP_X17,
						     NOP, landing)),
			 24);
	assert_int_equal(
		instructions_stub_slot(
			CODE(landing, ADRP_X16, LOAD_SLOT, ADD_SLOT, check, JUMP_X17), START),
		PAGE + 24);
	assert_int_equal(
		instructions_stub_slot(CODE(PUSH_RECORD, ADRP_X16, LOAD_SLOT, JUMP_X17), START), 0);
	const uint32_t veneer = 0xd61f0200; // br x16
	assert_int_equal(last_of(CODE(ADRP_X16, ADD_SLOT, veneer)).target, PAGE + 24);
}

static void prologue_gives_the_frame_size(void **state)
{
	const uint32_t fp_above = 0x910083fd; // add x29, sp, #32
	const uint32_t size = 0xd289c40c; // mov x12, #20000
	const uint32_t grow = 0xcb2c63ff; // sub sp, sp, x12
	const uint32_t vectors = 0x043f57df; // addvl sp, sp, #-2
	assert_int_equal(frame_pointer_distance(CODE(SIGN, PUSH_RECORD, SET_FP, BL)), 0);
	assert_int_equal(frame_pointer_distance(CODE(fp_above, size, grow, BL)), 20032);
	assert_int_equal(frame_pointer_distance(CODE(SET_FP, grow, BL)), -1);
	assert_int_equal(frame_pointer_distance(CODE(SET_FP, vectors, BL)), -1);
}

static bool read_words(const void *words, uint64_t address, void *buffer, size_t size)
{
	const struct cursor *code = words;
	memset(buffer, 0, size);
	if (address < cursor_left(code))
		memcpy(buffer, code->at + address, MIN(size, cursor_left(code) - address));
	return true;
}

static void the_way_out_says_where_the_return_address_is(void **state)
{
	struct cursor code = cursor_over(CODE(PUSH_RECORD, BL, POP_RECORD, RET));
	struct rule rule;
	assert_true(way_out_find(read_words, &code, 0, false, &rule));
	assert_int_equal(rule.cfa_offset, 0);
	assert_int_equal(rule.kind[REGISTER_PC], RULE_REGISTER);
	assert_true(way_out_find(read_words, &code, 8, true, &rule));
	assert_int_equal(rule.cfa_offset, 48);
	assert_int_equal(rule.kind[REGISTER_PC], RULE_SAVED);
	assert_int_equal(rule.value[REGISTER_PC], -40);
	// After a call that does not return comes another function.
	assert_false(way_out_find(read_words, &code, 0, true, &rule));
}

static void system_call_number_comes_from_the_code_before_it(void **state)
{
	const uint32_t known = 0xd2800c48; // mov x8, #98
	const uint32_t given = 0x2a0003e8; // mov w8, w0
	long number;
	assert_true(instructions_end_in_syscall(CODE(known, NOP, SVC), &number));
	assert_int_equal(number, 98);
	assert_true(instructions_end_in_syscall(CODE(known, given, SVC), &number));
	assert_int_equal(number, -1);
	assert_true(instructions_end_in_syscall(CODE(known, RET, SVC), &number));
	assert_int_equal(number, -1);
	assert_false(instructions_end_in_syscall(CODE(BL), &number));
	const uint32_t passed = 0xaa0603e8; // mov x8, x6
	const uint32_t skip = 0x35000047; // cbnz w7, .+8
	assert_true(instructions_end_in_syscall(CODE(passed, skip, BL, SVC), &number));
	assert_int_equal(number, SYSCALL_GIVEN);
	assert_int_equal(instructions_syscall_entry(CODE(passed, skip, BL, SVC)), 12);
	assert_int_equal(instructions_syscall_entry(CODE(passed, skip, NOP, SVC)), 8);
}

static void a_core_says_how_long_signatures_are(void **state)
{
	const uint64_t masks[] = { 0x007fff8000000000, 0x007fff8000000000 }; // 39-bit addresses.
	struct saved_registers saved = registers_from_core((elf_gregset_t){ 0 });
	assert_int_equal(arch_strip(0x5a2dffff12345678), 0xffff12345678);
	registers_add_note(&saved, NT_ARM_PAC_MASK, masks, sizeof masks);
	assert_int_equal(arch_strip(0x002d3cff12345678), 0x7f12345678);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(branches_have_their_flow_and_target),
		cmocka_unit_test(an_address_is_built_in_steps),
		cmocka_unit_test(stores_have_their_operand),
		cmocka_unit_test(plt_entries_have_their_size_and_slot),
		cmocka_unit_test(prologue_gives_the_frame_size),
		cmocka_unit_test(the_way_out_says_where_the_return_address_is),
		cmocka_unit_test(system_call_number_comes_from_the_code_before_it),
		cmocka_unit_test(a_core_says_how_long_signatures_are),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
