// What the unwinder reads from a module. This runs inside pmpd, where a crash would cost more.
#include "daemon/elf/dynamic.h"
#include "daemon/unwind/cfi.h"
#include "daemon/unwind/code.h"
#include "daemon/unwind/frame_pointer.h"
#include "tests/fuzz/fuzz.h"

enum {
	ADDRESSES = 24,
	STRIDE = 35
};

static bool read_anything(void *context, uint64_t address, uint64_t *out)
{
	*out = address;
	return address % 3;
}

static void look_at(struct code *code, uint64_t address)
{
	struct site site = code_way_out(code, address, address % 2);
	struct expression_frame frame = { &(struct registers){ .known = address }, read_anything };
	uint64_t value;
	if (site.rule.cfa_register == CFA_BY_EXPRESSION)
		cfi_evaluate(cursor_from(code_expressions(code), site.rule.cfa_offset), &frame,
			     NULL, &value);
	size_t size = 0;
	AUTO(free) uint8_t *bytes = code_read_function(code, address, &size);
	if (bytes)
		frame_pointer_distance(bytes, size);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO(close) int fd = fuzz_file(data, size);
	struct code *code = code_open(fd);
	if (!code)
		return 0;
	free(image_identify(code_image(code)));
	dynamic_find(code_image(code), "main", &(Elf64_Sym){ 0 });
	Elf64_Ehdr header;
	memcpy(&header, data, sizeof header);
	for (size_t i = 0; i < ADDRESSES; i++)
		look_at(code, header.e_entry + (i - ADDRESSES / 4) * STRIDE);
	code_free(code);
	return 0;
}
