// Open addressing with linear probing: a query looks up every row that it reads, and following
// chains took nearly half of its time.
#include "common/map.h"
#include "common/alloc.h"
#include "common/hash.h"

struct map_slot {
	uint32_t hash;
	uint32_t key_size;
	char *entry; // The key, padded to whole words, a link, and the value. NULL in a free slot.
};

struct map_link {
	struct map_link *previous, *next;
	uint32_t hash, key_size;
};

static size_t padded(size_t size)
{
	return (size + sizeof(uint64_t) - 1) / sizeof(uint64_t) * sizeof(uint64_t);
}

static uint32_t hash_key(const char *key, size_t size)
{
	uint64_t hash = 0, word;
	for (; size >= sizeof word; key += sizeof word, size -= sizeof word) {
		memcpy(&word, key, sizeof word);
		hash = hash_word(hash, word);
	}
	return size ? hash_bytes(hash, key, size) : hash;
}

void *map_find(const struct map *map, const void *key, size_t key_size)
{
	if (!map->count)
		return NULL;
	uint32_t hash = hash_key(key, key_size);
	for (size_t i = hash;; i++) {
		const struct map_slot *slot = &map->slots[i & (map->capacity - 1)];
		if (!slot->entry)
			return NULL;
		if (slot->hash == hash && slot->key_size == key_size &&
		    memcmp(slot->entry, key, key_size) == 0)
			return slot->entry + padded(key_size) + sizeof(struct map_link);
	}
}

static void place(struct map *map, struct map_slot slot)
{
	size_t i = slot.hash;
	while (map->slots[i & (map->capacity - 1)].entry)
		i++;
	map->slots[i & (map->capacity - 1)] = slot;
}

void *map_add(struct map *map, const void *key, size_t key_size, size_t value_size)
{
	if (2 * map->count >= map->capacity) {
		struct map old = *map;
		map->capacity = old.capacity ? 2 * old.capacity : 16;
		map->slots = xcalloc(map->capacity, sizeof *map->slots);
		for (size_t i = 0; i < old.capacity; i++)
			if (old.slots[i].entry)
				place(map, old.slots[i]);
		free(old.slots);
	}
	char *entry = xcalloc(1, padded(key_size) + sizeof(struct map_link) + value_size);
	memcpy(entry, key, key_size);
	struct map_link *link = (struct map_link *)(entry + padded(key_size));
	*link = (struct map_link){ map->last, NULL, hash_key(key, key_size), key_size };
	*(map->last ? &map->last->next : &map->first) = link;
	map->last = link;
	map->count++;
	place(map, (struct map_slot){ link->hash, key_size, entry });
	return link + 1;
}

void *map_get(struct map *map, const void *key, size_t key_size, size_t value_size)
{
	void *value = map_find(map, key, key_size);
	return value ? value : map_add(map, key, key_size, value_size);
}

bool map_insert(struct map *map, const void *key, size_t key_size)
{
	return !map_find(map, key, key_size) && map_add(map, key, key_size, 1);
}

void map_remove(struct map *map, void *value)
{
	struct map_link *link = (struct map_link *)value - 1;
	char *entry = (char *)link - padded(link->key_size);
	size_t mask = map->capacity - 1, hole = link->hash & mask;
	while (map->slots[hole].entry != entry)
		hole = (hole + 1) & mask;
	// A search ends at a free slot, so whatever had to pass over this one moves back into it.
	for (size_t i = (hole + 1) & mask; map->slots[i].entry; i = (i + 1) & mask) {
		if (((i - map->slots[i].hash) & mask) >= ((i - hole) & mask)) {
			map->slots[hole] = map->slots[i];
			hole = i;
		}
	}
	map->slots[hole].entry = NULL;
	*(link->previous ? &link->previous->next : &map->first) = link->next;
	*(link->next ? &link->next->previous : &map->last) = link->previous;
	map->count--;
	free(entry);
}

void *map_next(const struct map *map, const void *value)
{
	struct map_link *link = value ? ((const struct map_link *)value - 1)->next : map->first;
	return link ? link + 1 : NULL;
}

void map_clear(struct map *map)
{
	for (size_t i = 0; i < map->capacity; i++)
		free(map->slots[i].entry);
	free(map->slots);
	*map = (struct map){ 0 };
}
