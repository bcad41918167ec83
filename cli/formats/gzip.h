#pragma once
#include "common/macros.h"

// `size` bytes in gzip's format, at one of zlib's levels. The caller frees them.
char *gzip_compress(const void *bytes, size_t size, int level, size_t *packed_size);
