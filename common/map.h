// A hash table from bytes to values that it owns, and keeps in the order in which they were added.
#pragma once
#include "common/macros.h"

// All zero is empty.
struct map {
	size_t count;
	// The rest is private.
	size_t capacity; // A power of two, and no more than half used.
	struct map_slot *slots;
	struct map_link *first, *last;
};

// The value stored under the key, or NULL. Keys are compared as memory, so they have no padding.
void *map_find(const struct map *map, const void *key, size_t key_size);
// Adds a key that is not there yet, and returns its zeroed value, which never moves.
void *map_add(struct map *map, const void *key, size_t key_size, size_t value_size);
// The key's value, which is added if need be.
void *map_get(struct map *map, const void *key, size_t key_size, size_t value_size);
// For a map that is only a set: adds the key if need be, and says whether it is new.
bool map_insert(struct map *map, const void *key, size_t key_size);
// Removes and frees a value that is in the map. What the value points to is the caller's to free.
void map_remove(struct map *map, void *value);
void map_clear(struct map *map);
#define map_clear_auto map_clear // For `AUTO(map_clear) struct map`.

// The same for keys that are variables.
#define MAP_FIND(map, key) map_find(map, &(key), sizeof(key))
#define MAP_ADD(map, key, type) ((type *)map_add(map, &(key), sizeof(key), sizeof(type)))
#define MAP_GET(map, key, type) ((type *)map_get(map, &(key), sizeof(key), sizeof(type)))
#define MAP_INSERT(map, key) map_insert(map, &(key), sizeof(key))

// The value that was added after `value`, or the first if that is NULL. NULL after the last.
void *map_next(const struct map *map, const void *value);
// Declares `value` as a pointer to each value in turn. The body may remove that one, but no other.
#define MAP_EACH(type, value, map)                                                                 \
	for (__typeof__(type) *value = map_next(map, NULL), *value##_next;                         \
	     value && (value##_next = map_next(map, value), true); value = value##_next)
