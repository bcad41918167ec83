// Our reading of unwind tables against libdw's, on the libraries that this test has loaded.
#include "daemon/unwind/cfi.h"
#include "daemon/unwind/code.h"
#include "tests/unit/unit.h"
#include <dlfcn.h>
#include <dwarf.h>
#include <elfutils/libdw.h>
#include <fcntl.h>
#include <link.h>
#include <pthread.h>

enum {
	STRIDE = 37
};

static void compare_rule(const struct site *site, Dwarf_Frame *frame)
{
	Dwarf_Op room[3], *ops;
	size_t count;
	bool is_signal_frame;
	int return_column = dwarf_frame_info(frame, NULL, NULL, &is_signal_frame);
	assert_int_equal(site->is_signal_frame, is_signal_frame);
	assert_int_equal(dwarf_frame_cfa(frame, &ops, &count), 0);
	if (count == 1 && ops->atom == DW_OP_bregx) {
		assert_int_equal(site->rule.cfa_register, ops->number);
		assert_int_equal(site->rule.cfa_offset, ops->number2);
	} else {
		assert_int_equal(site->rule.cfa_register, CFA_BY_EXPRESSION);
	}
	for (int i = 0; i < REGISTER_COUNT; i++) {
		int column = i == REGISTER_PC ? return_column : i;
		assert_int_equal(dwarf_frame_register(frame, column, room, &ops, &count), 0);
		bool is_saved = ops == room && count && ops->atom == DW_OP_call_frame_cfa &&
				ops[count - 1].atom != DW_OP_stack_value;
		assert_int_equal(site->rule.kind[i] == RULE_SAVED, is_saved);
		if (is_saved)
			assert_int_equal(site->rule.value[i], count > 1 ? ops[1].number : 0);
	}
}

static int compare_library(struct dl_phdr_info *library, size_t size, void *compared)
{
	AUTO(close) int fd = *library->dlpi_name == '/' ? open(library->dlpi_name, O_RDONLY) : -1;
	if (fd < 0)
		return 0;
	struct code *code = code_open(fd);
	Elf *elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
	Dwarf_CFI *table = dwarf_getcfi_elf(elf);
	Elf64_Shdr text;
	assert_true(image_section(code_image(code), ".text", &text));
	for (uint64_t at = text.sh_addr; at < text.sh_addr + text.sh_size; at += STRIDE) {
		AUTO(free) Dwarf_Frame *frame = NULL;
		struct site site = code_site(code, at);
		assert_int_equal(site.in_table, !dwarf_cfi_addrframe(table, at, &frame));
		if (site.in_table)
			compare_rule(&site, frame);
		*(size_t *)compared += site.in_table;
	}
	dwarf_cfi_end(table);
	elf_end(elf);
	code_free(code);
	return 0;
}

static void rules_are_those_that_libdw_finds(void **state)
{
	size_t compared = 0;
	elf_version(EV_CURRENT);
	dl_iterate_phdr(compare_library, &compared);
	assert_true(compared > 20000);
}

struct race {
	struct code *shared;
	Elf64_Shdr text;
	int fd;
};

// Returns NULL if the shared cache, which the others are filling and replacing, agrees with its
// own.
static void *look_up_all(void *argument)
{
	struct race *race = argument;
	struct code *own = code_open(race->fd);
	bool same = true;
	for (uint64_t at = 0; at < race->text.sh_size; at += STRIDE) {
		struct site a = code_site(race->shared, race->text.sh_addr + at);
		struct site b = code_site(own, race->text.sh_addr + at);
		same &= a.address == b.address && a.rule.cfa_offset == b.rule.cfa_offset &&
			!memcmp(a.rule.value, b.rule.value, sizeof a.rule.value);
	}
	code_free(own);
	return same ? NULL : race;
}

static void threads_may_share_a_module(void **state)
{
	Dl_info library;
	assert_true(dladdr(dlsym(RTLD_DEFAULT, "getpid"), &library));
	AUTO(close) int fd = open(library.dli_fname, O_RDONLY);
	struct race race = { code_open(fd), .fd = fd };
	assert_true(image_section(code_image(race.shared), ".text", &race.text));
	pthread_t threads[4];
	for (size_t i = 0; i < ARRAY_SIZE(threads); i++)
		assert_int_equal(pthread_create(&threads[i], NULL, look_up_all, &race), 0);
	for (size_t i = 0; i < ARRAY_SIZE(threads); i++) {
		void *failure;
		pthread_join(threads[i], &failure);
		assert_null(failure);
	}
	code_free(race.shared);
}

static bool read_doubled(void *context, uint64_t address, uint64_t *out)
{
	*out = 2 * address;
	return true;
}

static bool evaluate(const char *code, uint64_t pc, uint64_t *out)
{
	struct registers registers = { 0 };
	registers_set(&registers, 7, 1000); // The examples are from x86-64: rsp and rip.
	registers_set(&registers, 16, pc);
	return cfi_evaluate(cursor_over(code, 1 + code[0]),
			    &(struct expression_frame){ &registers, read_doubled }, NULL, out);
}

static void expressions_of_linkers_and_assembly_are_evaluated(void **state)
{
	// A PLT entry has pushed a word by its eleventh byte.
	const char *plt = "\x0b\x77\x08\x80\x00\x3f\x1a\x3b\x2a\x33\x24\x22";
	uint64_t value;
	assert_true(evaluate(plt, 0x1026, &value));
	assert_int_equal(value, 1008);
	assert_true(evaluate(plt, 0x102b, &value));
	assert_int_equal(value, 1016);
	assert_true(evaluate("\x05\x77\x78\x06\x23\x08", 0, &value)); // *(sp - 8) + 8
	assert_int_equal(value, 1992);
	assert_true(evaluate("\x05\x77\x00\x09\xe0\x1a", 0, &value)); // sp & -32
	assert_int_equal(value, 992);
	assert_false(evaluate("\x02\x76\x00", 0, &value)); // A register that is not known.
	assert_false(evaluate("\x02\x30\x22", 0, &value)); // A sum of one.
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(rules_are_those_that_libdw_finds),
		cmocka_unit_test(threads_may_share_a_module),
		cmocka_unit_test(expressions_of_linkers_and_assembly_are_evaluated),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
