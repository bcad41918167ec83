// Each word is XORed with that of the item before, and stored 7 bits at a time, lowest first.
#include "daemon/progress/packing.h"
#include <string.h>

enum {
	LONGEST_WORD = 10 // In bytes.
};

typedef uint64_t __attribute__((may_alias)) word;

void packing_add(struct packing *packing, const void *items, size_t count, size_t size)
{
	const word *words = items;
	size_t stride = size / sizeof *words;
	packing->bytes =
		xreallocarray(packing->bytes, packing->size + count * stride * LONGEST_WORD, 1);
	uint8_t *out = packing->bytes + packing->size;
	for (size_t i = 0; i < count * stride; i++) {
		uint64_t change = words[i] ^ (i < stride ? 0 : words[i - stride]);
		for (; change >= 0x80; change >>= 7)
			*out++ = (uint8_t)(change | 0x80);
		*out++ = (uint8_t)change;
	}
	packing->size = out - packing->bytes;
}

uint8_t *packing_finish(struct packing *packing)
{
	// Shrinking it in place would leave a hole beside each.
	AUTO(free) uint8_t *bytes = TAKE(packing->bytes);
	return memcpy(xmalloc(packing->size), bytes, packing->size);
}

void *packing_take(const uint8_t **cursor, size_t count, size_t size)
{
	word *words = count ? xcalloc(count, size) : NULL;
	size_t stride = size / sizeof *words;
	const uint8_t *in = *cursor;
	for (size_t i = 0; i < count * stride; i++) {
		uint64_t change = *in & 0x7f;
		for (unsigned shift = 7; *in++ & 0x80; shift += 7)
			change |= (uint64_t)(*in & 0x7f) << shift;
		words[i] = change ^ (i < stride ? 0 : words[i - stride]);
	}
	*cursor = in;
	return words;
}
