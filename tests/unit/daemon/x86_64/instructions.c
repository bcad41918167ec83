#include "daemon/arch/instructions.h"
#include "daemon/arch/syscalls.h"
#include "daemon/unwind/frame_pointer.h"
#include "tests/unit/unit.h"

#define CODE(text) (const uint8_t *)(text), sizeof(text) - 1
#define PROLOGUE "\x55\x48\x89\xe5" // push %rbp; mov %rsp,%rbp
#define CALL "\xe8\x10\x00\x00\x00"

static void calls_are_decoded_backwards(void **state)
{
	static const struct {
		const char *bytes;
		unsigned length;
		bool direct;
	} cases[] = {
		{ "\x90\x90\x90" CALL, 5, true },
		{ "\x90\x90\x90\x90\x90\x90\xff\xd0", 2, false }, // call *%rax
		{ "\x90\x90\x90\x90\x90\xff\x53\x08", 3, false }, // call *8(%rbx)
		{ "\x90\x90\xff\x15\x00\x10\x00\x00", 6, false }, // call *0x1000(%rip)
		{ "\x90\xff\x14\xc5\x00\x10\x00\x00", 7, false }, // call *0x1000(,%rax,8)
		{ "\x90\x90\x90\x90\x90\x90\xff\xe0", 0, false }, // jmp *%rax
	};
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		uint8_t code[IDIOM_BYTES] = { 0 };
		memcpy(code + IDIOM_BYTES - 8, cases[i].bytes, 8);
		struct call_instruction call = instructions_call_before(code, 0x1000);
		assert_int_equal(call.length, cases[i].length);
		assert_int_equal(call.target, cases[i].direct ? 0x1010 : 0);
	}
}

// The lengths are objdump's.
static void instructions_newer_than_the_decoder_have_their_length(void **state)
{
	static const struct {
		const char *bytes;
		unsigned length;
	} cases[] = {
		{ "\xc5\xfb\x93\xc0", 4 }, // kmovd %k0,%eax
		{ "\xc4\xe1\xfb\x92\xcb", 5 }, // kmovq %rbx,%k1
		{ "\x62\xb2\x75\x20\x26\xd1", 6 }, // vptestmb
		{ "\x62\xf3\x7d\x20\x3f\x47\x01\x00", 8 }, // vpcmpeqb 0x20(%rdi)
		{ "\xf3\x48\x0f\x1e\xc8", 5 }, // rdsspq %rax
		{ "\x0f\x01\xee", 3 }, // rdpkru
	};
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		const uint8_t *code = (const uint8_t *)cases[i].bytes;
		assert_int_equal(instructions_decode(code, cases[i].length, 0).length,
				 cases[i].length);
		assert_int_equal(instructions_decode(code, cases[i].length - 1, 0).length, 0);
	}
}

static void prologue_gives_the_frame_size(void **state)
{
	// push %r15; mov $1,%r15d; push %rbx; sub $0x28,%rsp; a call; then an argument is pushed.
	assert_int_equal(frame_pointer_distance(CODE(PROLOGUE "\x41\x57\x41\xbf\x01\x00\x00\x00\x53"
							      "\x48\x83\xec\x28" CALL "\x50" CALL)),
			 56);
	assert_int_equal(frame_pointer_distance(CODE(PROLOGUE CALL)), 0);
	// Two arguments are pushed for the call that is under way.
	assert_int_equal(frame_pointer_distance(CODE(PROLOGUE "\x53" CALL "\x50\x50\xe8")), 24);
	// The push of the frame pointer is no argument, even in the first call.
	assert_int_equal(frame_pointer_distance(CODE(PROLOGUE "\x53\xe8")), 8);
}

static void earlier_epilogues_leave_the_frame_size_alone(void **state)
{
	// push %rbx; a call; then lea -8(%rbp),%rsp; mov %rbp,%rsp; leave; ret.
	assert_int_equal(frame_pointer_distance(CODE(
				 PROLOGUE "\x53" CALL "\x48\x8d\x65\xf8\x48\x89\xec\xc9\xc3" CALL)),
			 8);
}

static void computed_frame_has_no_size(void **state)
{
	assert_int_equal(frame_pointer_distance(CODE(PROLOGUE CALL "\x48\x29\xc4" CALL)), -1);
	assert_int_equal(frame_pointer_distance(CODE(PROLOGUE "\x48\x83\xe4\xe0" CALL)), -1);
	assert_int_equal(frame_pointer_distance(CODE("\x53" CALL)), -1);
}

static void system_call_number_comes_from_the_code_before_it(void **state)
{
	long number;
	assert_true(instructions_end_in_syscall(CODE("\xb8\x2c\x00\x00\x00\x0f\x05"), &number));
	assert_int_equal(number, 44);
	assert_true(instructions_end_in_syscall(CODE("\x48\x89\xf8\x0f\x05"), &number));
	assert_int_equal(number, -1);
	assert_false(instructions_end_in_syscall(CODE(CALL), &number));
	assert_true(instructions_end_in_syscall(CODE("\x48\x8b\x44\x24\x10\x0f\x05"), &number));
	assert_int_equal(number, SYSCALL_GIVEN);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(calls_are_decoded_backwards),
		cmocka_unit_test(instructions_newer_than_the_decoder_have_their_length),
		cmocka_unit_test(prologue_gives_the_frame_size),
		cmocka_unit_test(earlier_epilogues_leave_the_frame_size_alone),
		cmocka_unit_test(computed_frame_has_no_size),
		cmocka_unit_test(system_call_number_comes_from_the_code_before_it),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
