// All that the symbol worker parses. The input is a module, and after it perhaps a second ELF file
// that is handed over whenever any is asked for.
#include "daemon/elf/image.h"
#include "daemon/symbols/binary.h"
#include "tests/fuzz/fuzz.h"

enum {
	ADDRESSES = 128,
	STRIDE = 7
};

static int second_file = -1;

static int open_second(enum file_place place, unsigned nth, const char *path)
{
	return nth || second_file < 0 ? FILE_NONE : dup(second_file);
}

static void name_addresses(int fd, uint64_t entry)
{
	AUTO(free) char *build_id = image_identify_file(fd);
	struct binary_identity identity = { build_id ? build_id : "", "/app", .use_dwarf = true };
	AUTO(binary_close) struct binary *binary = binary_open(&identity, dup(fd), open_second);
	AUTO(symbols_free) struct symbols *symbols = NEW(struct symbols);
	for (size_t i = 0; i < ADDRESSES; i++)
		binary_lookup(binary, entry + (i - ADDRESSES / 4) * STRIDE, i, symbols);
	if (symbols->count < ADDRESSES)
		abort();
	for (size_t i = 0; i < ADDRESSES; i += 3) {
		AUTO_MESSAGE struct message scope = MESSAGE(MESSAGE_SCOPE);
		binary_describe(
			binary,
			(struct scope_question){ entry + (i - ADDRESSES / 4) * STRIDE, i % 2 },
			&scope);
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const char magic[] = ELFMAG "\2\1\1";
	Elf64_Ehdr header;
	if (size < sizeof header)
		return 0;
	memcpy(&header, data, sizeof header);
	const uint8_t *second = memmem(data + 1, size - 1, magic, strlen(magic));
	AUTO(close) int module = fuzz_file(data, size);
	second_file = second ? fuzz_file(second, size - (second - data)) : -1;
	name_addresses(module, header.e_entry);
	close_auto(&second_file);
	return 0;
}
