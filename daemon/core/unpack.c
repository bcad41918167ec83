#include "daemon/core/unpack.h"
#include "common/alloc.h"
#include "common/sizes.h"
#include "daemon/elf/cursor.h"
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <lz4frame.h>
#include <lzma.h>
#include <sys/statvfs.h>
#include <zstd.h>

#define BLOCK_BYTES (64 * KIB)
#define SPARE_DISK_BYTES (256 * MIB) // Left for the rest of the machine.

// One of these is in use.
struct decoder {
	ZSTD_DCtx *zstd;
	LZ4F_dctx *lz4;
	lzma_stream xz;
};

static bool decoder_start(struct decoder *decoder, int fd)
{
	char magic[4];
	if (pread(fd, magic, sizeof magic, 0) != sizeof magic)
		return false;
	if (!memcmp(magic, "\x28\xb5\x2f\xfd", 4))
		return (decoder->zstd = ZSTD_createDCtx());
	if (!memcmp(magic, "\x04\x22\x4d\x18", 4))
		return !LZ4F_createDecompressionContext(&decoder->lz4, LZ4F_VERSION);
	return !memcmp(magic, "\xfd\x37\x7a\x58", 4) &&
	       lzma_stream_decoder(&decoder->xz, GIB, LZMA_CONCATENATED) == LZMA_OK;
}

static void decoder_end_auto(struct decoder *decoder)
{
	ZSTD_freeDCtx(decoder->zstd);
	LZ4F_freeDecompressionContext(decoder->lz4);
	lzma_end(&decoder->xz);
}

// Makes up to a block from what `in` has. Marks `in` as failed if that is corrupt.
static size_t decode(struct decoder *decoder, struct cursor *in, uint8_t *out)
{
	size_t used = cursor_left(in), made = BLOCK_BYTES;
	if (decoder->zstd) {
		ZSTD_inBuffer from = { in->at, used };
		ZSTD_outBuffer to = { out, made };
		in->failed = ZSTD_isError(ZSTD_decompressStream(decoder->zstd, &to, &from));
		used = from.pos;
		made = to.pos;
	} else if (decoder->lz4) {
		in->failed = LZ4F_isError(
			LZ4F_decompress(decoder->lz4, out, &made, in->at, &used, NULL));
	} else {
		lzma_stream *xz = &decoder->xz;
		xz->next_in = in->at;
		xz->avail_in = used;
		xz->next_out = out;
		xz->avail_out = made;
		lzma_ret result = lzma_code(xz, LZMA_RUN);
		in->failed = result != LZMA_OK && result != LZMA_BUF_ERROR;
		used -= xz->avail_in;
		made -= xz->avail_out;
	}
	cursor_take(in, used);
	return made;
}

// Most of a core is zeros, which are left as holes.
static bool store(int fd, const uint8_t *bytes, size_t size, off_t offset)
{
	struct statvfs disk;
	if (!size || (!*bytes && !memcmp(bytes, bytes + 1, size - 1)))
		return true;
	errno = ENOSPC;
	return !fstatvfs(fd, &disk) &&
	       (!disk.f_blocks || disk.f_bavail * disk.f_frsize > SPARE_DISK_BYTES) &&
	       pwrite(fd, bytes, size, offset) == (ssize_t)size;
}

static struct error *no_room(void)
{
	return error_remedy(error_errno(errno, "unpack it in a temporary file"),
			    "Set TMPDIR to a folder that you can write, with room for it.");
}

struct error *unpack_prepare(int fd, int *plain)
{
	AUTO(decoder_end) struct decoder decoder = { 0 };
	if (!decoder_start(&decoder, fd))
		return NULL;
	const char *folder = getenv("TMPDIR");
	AUTO(free)
	char *path = xasprintf("%s/pmp-core-XXXXXX", folder && *folder ? folder : "/var/tmp");
	*plain = mkostemp(path, O_CLOEXEC);
	return *plain < 0 || unlink(path) ? no_room() : NULL;
}

struct error *unpack(int fd, int plain)
{
	AUTO(decoder_end) struct decoder decoder = { 0 };
	decoder_start(&decoder, fd);
	AUTO(free) uint8_t *packed = xmalloc(BLOCK_BYTES), *block = xmalloc(BLOCK_BYTES);
	off_t size = 0;
	for (ssize_t got; (got = read(fd, packed, BLOCK_BYTES)) > 0;) {
		struct cursor in = cursor_over(packed, got);
		for (size_t made = 1; made || cursor_left(&in); size += (off_t)made) {
			made = decode(&decoder, &in, block);
			if (in.failed)
				return error_new("its compression is corrupt");
			if (!size && made >= SELFMAG && memcmp(block, ELFMAG, SELFMAG) != 0)
				return error_new("it is compressed, but is not a core file");
			if (!store(plain, block, made, size))
				return no_room();
		}
	}
	return ftruncate(plain, size) ? no_room() : NULL;
}
