// A quick 64-bit hash. Its values are stored in databases, so it must never change.
//
// Each function adds to `hash`, which is a constant or another hash. Any other number there would
// cancel against the first word, so that 4 and 1 gave the same as 5 and 0: begin with HASH().
#pragma once
#include "common/macros.h"
#include <string.h>

static inline uint64_t hash_word(uint64_t hash, uint64_t word)
{
	hash = (hash ^ word) * 0x9e3779b97f4a7c15 + 1;
	hash = (hash ^ hash >> 32) * 0xd6e8feb86659fd93;
	return hash ^ hash >> 29;
}

static inline uint64_t hash_bytes(uint64_t hash, const void *bytes, size_t size)
{
	for (size_t done = 0; done < size; done += 8) {
		uint64_t word = 0;
		if (size - done >= 8) // A constant size makes it one instruction.
			memcpy(&word, (const char *)bytes + done, 8);
		else
			memcpy(&word, (const char *)bytes + done, size - done);
		hash = hash_word(hash, word);
	}
	return hash_word(hash, size);
}

// Of a list of integers.
#define HASH(...) hash_bytes(0, (uint64_t[]){ __VA_ARGS__ }, sizeof((uint64_t[]){ __VA_ARGS__ }))

// NULL hashes like "".
static inline uint64_t hash_text(uint64_t hash, const char *text)
{
	return hash_bytes(hash, text, text ? strlen(text) : 0);
}
