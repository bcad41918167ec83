// Inflating libc's debug file is most of the time a first dump takes. libdeflate does it in a third
// of the time of zlib, which libelf uses.
#include "daemon/elf/inflate.h"
#include <elf.h>
#include <endian.h>
#include <libdeflate.h>
#include <zstd.h>

#ifndef ELFCOMPRESS_ZSTD
#define ELFCOMPRESS_ZSTD 2
#endif

static bool inflate_zlib(struct cursor packed, void *out, size_t size)
{
	struct libdeflate_decompressor *decompressor = libdeflate_alloc_decompressor();
	if (!decompressor)
		return false;
	enum libdeflate_result result = libdeflate_zlib_decompress(
		decompressor, packed.at, cursor_left(&packed), out, size, NULL);
	libdeflate_free_decompressor(decompressor);
	return result == LIBDEFLATE_SUCCESS;
}

static bool inflate_zstd(struct cursor packed, void *out, size_t size)
{
	return ZSTD_decompress(out, size, packed.at, cursor_left(&packed)) == size;
}

bool inflate_exactly(struct cursor packed, void *out, size_t size)
{
	bool is_zstd = cursor_element(packed, 0, 4) == ZSTD_MAGICNUMBER;
	return (is_zstd ? inflate_zstd : inflate_zlib)(packed, out, size);
}

struct error *inflate_section(struct cursor *bytes, uint64_t most_bytes)
{
	struct cursor packed = *bytes;
	unsigned type = (unsigned)cursor_uint(&packed, sizeof(Elf64_Word));
	uint64_t size;
	if (!memcmp(&type, "ZLIB", sizeof type)) { // The format of 2010.
		type = ELFCOMPRESS_ZLIB;
		size = be64toh(cursor_uint(&packed, sizeof size));
	} else {
		packed = *bytes;
		size = cursor_element(cursor_split(&packed, sizeof(Elf64_Chdr)), 1, sizeof size);
	}
	if (type != ELFCOMPRESS_ZLIB && type != ELFCOMPRESS_ZSTD)
		return error_new("unknown compression type %u", type);
	AUTO(free) void *plain = size < most_bytes ? malloc(size + 1) : NULL;
	if (!plain)
		return error_new("it is too large");
	if (!inflate_exactly(packed, plain, size))
		return error_new("it is corrupt");
	*bytes = cursor_over(TAKE(plain), size);
	return NULL;
}
