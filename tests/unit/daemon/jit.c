#include "common/alloc.h"
#include "daemon/arch/registers.h"
#include "daemon/runtimes/jit/names.h"
#include "daemon/runtimes/jit/object.h"
#include "tests/unit/unit.h"

static void assert_named(const char *name, const char *function, const char *file, int line)
{
	AUTO(label_unref) struct label *label = jit_label(name, NULL, 0);
	assert_string_equal(label->function, function);
	assert_string_equal(label->file ? label->file : "", file);
	assert_int_equal(label->line, line);
}

static void every_tier_of_a_v8_function_has_one_name(void **state)
{
	assert_named("JS:~render /srv/app.js:12:7", "render", "/srv/app.js", 12);
	assert_named("JS:*render file:///srv/app.js:12:7", "render", "/srv/app.js", 12);
	assert_named("LazyCompile:*render /srv/app.js:12", "render", "/srv/app.js", 12);
	assert_named("JS:^get size /my app/a.js:1:2", "get size", "/my app/a.js", 1);
	assert_named("JS:~ node:internal/timers:5:1", "(anonymous)", "node:internal/timers", 5);
	assert_named("JS:", "(anonymous)", "", 0);
}

struct sample_object {
	Elf64_Ehdr header;
	uint8_t code[16];
	uint64_t debug;
	Elf64_Sym symbols[2];
	Elf64_Rela change;
	Elf64_Shdr sections[5];
};

#define PART(member)                                                                               \
	.sh_offset = offsetof(struct sample_object, member),                                       \
	.sh_size = sizeof((struct sample_object *)0)->member

static const struct sample_object sample = {
	.header = { { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64 },
		    ET_REL,
		    ARCH_ELF_MACHINE,
		    .e_shoff = offsetof(struct sample_object, sections),
		    .e_shnum = 5 },
	.symbols[1] = { .st_shndx = 1, .st_value = 2 },
	.change = { 0, ELF64_R_INFO(1, ARCH_RELOCATION_64), 3 },
	.sections = { [1] = { PART(code), .sh_flags = SHF_ALLOC | SHF_EXECINSTR,
			      .sh_addr = 0x7000 },
		      { PART(debug) },
		      { PART(symbols), .sh_type = SHT_SYMTAB },
		      { PART(change), .sh_type = SHT_RELA, .sh_link = 3, .sh_info = 2 } },
};

static void debug_information_is_linked_to_the_codes_offset(void **state)
{
	struct sample_object object = sample;
	assert_true(jit_object_link((uint8_t *)&object, sizeof object));
	assert_int_equal(object.debug, offsetof(struct sample_object, code) + 2 + 3);
}

static void a_damaged_object_is_never_written_past_its_end(void **state)
{
	static const uint8_t damages[] = { 0, 1, 7, 0x80, 0xff }, zeros[1024];
	for (size_t i = 0; i < sizeof sample * ARRAY_SIZE(damages); i++) {
		struct {
			struct sample_object object;
			uint8_t after[sizeof zeros];
		} room = { sample };
		((uint8_t *)&room)[i % sizeof sample] = damages[i / sizeof sample];
		jit_object_link((uint8_t *)&room, sizeof sample);
		assert_memory_equal(room.after, zeros, sizeof zeros);
	}
}

// Linking this would take 10^10 steps.
static void an_object_whose_tables_overlap_is_refused(void **state)
{
	enum {
		SECTIONS = 60000,
		SIZE = sizeof(Elf64_Ehdr) + SECTIONS * sizeof(Elf64_Shdr)
	};
	AUTO(free) Elf64_Ehdr *header = xcalloc(1, SIZE);
	*header = sample.header;
	header->e_shoff = sizeof *header;
	header->e_shnum = SECTIONS;
	for (size_t i = 0; i < SECTIONS; i++)
		((Elf64_Shdr *)(header + 1))[i] =
			(Elf64_Shdr){ .sh_type = SHT_RELA, .sh_size = SIZE };
	assert_false(jit_object_link((uint8_t *)header, SIZE));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_tier_of_a_v8_function_has_one_name),
		cmocka_unit_test(debug_information_is_linked_to_the_codes_offset),
		cmocka_unit_test(a_damaged_object_is_never_written_past_its_end),
		cmocka_unit_test(an_object_whose_tables_overlap_is_refused),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
