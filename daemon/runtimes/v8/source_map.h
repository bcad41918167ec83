// Source maps (ECMA-426): where in its sources each part of a generated script was written.
#pragma once
#include "common/alloc.h"

enum {
	SOURCE_MAP_MOST_BYTES = 32 << 20
};

// Lines and columns count from 0.
struct source_span {
	int32_t line, column; // Where it begins in the script.
	int32_t source; // -1 if nobody wrote it.
	int32_t source_line;
};

// All zero is empty.
struct source_map {
	VEC(char *) sources; // As the map has them, after its root.
	VEC(struct source_span) spans; // Sorted.
};

// False, and empty, if the JSON is no map, or is an index of maps.
bool source_map_parse(struct source_map *map, const char *json);
// The same for a data: URL.
bool source_map_parse_url(struct source_map *map, const char *url);
void source_map_clear(struct source_map *map);
// NULL if that place has no source.
const struct source_span *source_map_find(const struct source_map *map, int line, int column);
