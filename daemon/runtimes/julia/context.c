#include "daemon/runtimes/julia/context.h"

enum {
	SCRAMBLED = 0x80,
	UNUSED = REGISTER_COUNT,
};

// From jmpbuf-offsets.h and pointer_guard.h in glibc's sysdeps.
static const struct format {
	int machine;
	size_t guard_offset; // In a thread's descriptor; or 0 if the dynamic linker has it.
	unsigned rotation;
	size_t count;
	uint8_t registers[14];
} formats[] = {
	// clang-format off
	{ EM_X86_64, 0x30, 17, 8,
	  { 3, SCRAMBLED | REGISTER_FP, 12, 13, 14, 15,
	    SCRAMBLED | REGISTER_SP, SCRAMBLED | REGISTER_PC } },
	{ EM_AARCH64, 0, 0, 14,
	  { 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, REGISTER_FP,
	    SCRAMBLED | REGISTER_PC, UNUSED, SCRAMBLED | REGISTER_SP } },
	// clang-format on
};

static const struct format *own_format(void)
{
	const struct format *format = formats;
	while (format->machine != ARCH_ELF_MACHINE)
		format++;
	return format;
}

uint64_t julia_context_guard(const struct host *host, uint64_t pthread)
{
	size_t offset = own_format()->guard_offset;
	if (offset)
		return remote_word(host->remote, pthread + offset);
	const char *name = "__pointer_chk_guard";
	const struct mapping *linker = host_find_exporter(host, "ld-*", name);
	return linker ? remote_word(host->remote, host_find_variable(host, linker, name)) : 0;
}

struct registers julia_context_read(struct remote *remote, uint64_t jmp_buf, uint64_t guard)
{
	const struct format *format = own_format();
	struct registers registers = { 0 };
	for (size_t i = 0; i < format->count; i++) {
		unsigned number = format->registers[i] & ~SCRAMBLED;
		uint64_t value = remote_word(remote, jmp_buf + i * sizeof value);
		if (format->registers[i] & SCRAMBLED)
			value = (value >> format->rotation | value << (-format->rotation & 63)) ^
				guard;
		if (number < REGISTER_COUNT)
			registers_set(&registers, number, value);
	}
	return registers;
}
