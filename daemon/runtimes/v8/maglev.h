// In V8 13, Maglev's code has no table of positions. But each of its calls has a safepoint, which
// leads to a translation: the recipe for rebuilding interpreted frames, should the code be dropped.
#pragma once
#include "daemon/elf/cursor.h"

enum {
	MAGLEV_VERSION = 13,
	MAGLEV_SAFEPOINTS_HEADER = 16,
};

struct maglev_frame {
	int64_t bytecode_offset;
	int64_t function; // An index in the code's literals.
};

// The size of a safepoint table, given its header.
size_t maglev_safepoints_size(struct cursor header);
// The index of the translation for a return address, as an offset in the code. Or -1.
int64_t maglev_find_safepoint(struct cursor bytes, uint64_t offset);
// The frames of the translation that begins at `start`, outermost first. Returns how many, or 0.
size_t maglev_read_frames(struct cursor translations, uint64_t start, struct maglev_frame *out,
			  size_t room);
