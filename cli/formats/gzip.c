#include "cli/formats/gzip.h"
#include "common/alloc.h"
#define ZLIB_CONST
#include <zlib.h>

enum {
	WINDOW_BITS_WITH_HEADER = 15 + 16,
	MEMORY_LEVEL = 8,
};

char *gzip_compress(const void *bytes, size_t size, int level, size_t *packed_size)
{
	z_stream stream = { .next_in = bytes, .avail_in = size };
	if (deflateInit2(&stream, level, Z_DEFLATED, WINDOW_BITS_WITH_HEADER, MEMORY_LEVEL,
			 Z_DEFAULT_STRATEGY))
		abort(); // Out of memory.
	stream.avail_out = deflateBound(&stream, size);
	char *packed = xmalloc(stream.avail_out);
	stream.next_out = (Bytef *)packed;
	deflate(&stream, Z_FINISH);
	deflateEnd(&stream);
	*packed_size = stream.total_out;
	return packed;
}
