// The pieces of generated code that a file lists. A later piece replaces what it overlaps.
//
// Only their places are kept. Most are never sampled, so names stay in the file until one is.
#pragma once
#include "common/map.h"
#include "daemon/runtimes/jit/side_file.h"

struct piece {
	uint64_t start;
	uint64_t moved_from; // Or 0. If set, the piece that was there says what it is.
	uint32_t size;
	uint32_t record, lines; // Offsets in the file; `lines` may be 0.
};

struct listing {
	struct side_file file;
	// Adds the pieces from the `size` bytes that are next in the file, and returns how far to
	// move on. That may be further than `size`, and is 0 if no whole record is there.
	size_t (*scan)(struct listing *listing, const uint8_t *bytes, size_t size);
	// A new label for an address in a piece, or NULL.
	struct label *(*describe)(const struct listing *listing, const struct piece *piece,
				  uint64_t address);
	uint32_t pending_lines; // For `scan`, from one call to the next.

	VEC(struct piece) pieces;
	bool behind; // There is more to read than one tick has time for.
	struct map answers; // By address.
	struct module *module;
};

// These two fit struct provider, with a listing as `self`.
enum expansion listing_expand(void *self, struct host *host, const struct frame *frame,
			      struct frames *out);
void listing_free(void *self);

// Ignores a piece that is empty or absurdly large. `at` counts from the bytes given to `scan`.
void listing_add(struct listing *listing, struct piece piece, uint64_t size, size_t at);
