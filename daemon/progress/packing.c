// Each word is XORed with that of the item before, and stored 7 bits at a time, lowest first.
#include "daemon/progress/packing.h"
#include <string.h>

typedef uint64_t __attribute__((may_alias)) word;

void packing_add(struct packing *packing, const void *items, size_t count, size_t size)
{
	const word *words = items;
	size_t stride = size / sizeof *words;
	for (size_t i = 0; i < count * stride; i++) {
		uint64_t change = words[i] ^ (i < stride ? 0 : words[i - stride]);
		for (; change >= 0x80; change >>= 7)
			PUSH(packing, (uint8_t)(change | 0x80));
		PUSH(packing, (uint8_t)change);
	}
}

uint8_t *packing_finish(struct packing *packing)
{
	// Shrinking it in place would leave a hole beside each.
	AUTO(free) uint8_t *bytes = TAKE(packing->items);
	return memcpy(xmalloc(packing->count), bytes, packing->count);
}

void *packing_take(const uint8_t **cursor, size_t count, size_t size)
{
	word *words = count ? xcalloc(count, size) : NULL;
	size_t stride = size / sizeof *words;
	for (size_t i = 0; i < count * stride; i++) {
		words[i] = i < stride ? 0 : words[i - stride];
		for (unsigned shift = 0, more = 1; more; shift += 7) {
			more = **cursor & 0x80;
			words[i] ^= (uint64_t)(*(*cursor)++ & 0x7f) << shift;
		}
	}
	return words;
}
