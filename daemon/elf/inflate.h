// Compressed ELF sections and objects.
#pragma once
#include "common/error.h"
#include "daemon/elf/cursor.h"

// Replaces the contents of an SHF_COMPRESSED or .zdebug section with what they hold, in zlib or
// zstd. On success the caller frees bytes->at.
MUST_USE struct error *inflate_section(struct cursor *bytes, uint64_t most_bytes);
// Fills `out` from a zlib or zstd stream. False unless it holds exactly `size` bytes.
bool inflate_exactly(struct cursor packed, void *out, size_t size);
