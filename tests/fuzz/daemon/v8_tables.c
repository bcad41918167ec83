// Source maps, and V8's own tables of positions.
#include "daemon/runtimes/v8/maglev.h"
#include "daemon/runtimes/v8/positions.h"
#include "daemon/runtimes/v8/source_map.h"
#include "tests/fuzz/fuzz.h"

static void look_up(struct source_map *map, size_t size)
{
	for (int line = 0; line < 8; line++) {
		const struct source_span *span = source_map_find(map, line, (int)(size % 64));
		if (span && ((size_t)span->source >= map->sources.count || span->source_line < 0))
			abort();
	}
	source_map_clear(map);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO(free) char *text = fuzz_text(data, size);
	AUTO(free)
	char *wrapped = xasprintf("{\"sources\":[\"a\",null],\"mappings\":\"%s\"}", text);
	struct source_map map = { 0 };
	source_map_parse(&map, text);
	look_up(&map, size);
	source_map_parse(&map, wrapped);
	look_up(&map, size);
	source_map_parse_url(&map, text);
	look_up(&map, size);

	struct cursor bytes = cursor_over(data, size);
	v8_position_find(bytes, 13 + (int)(size % 2), (int64_t)size * 8);
	maglev_find_safepoint(bytes, maglev_safepoints_size(bytes));
	struct maglev_frame frames[2];
	for (size_t start = 0; start < size && start < 64; start++)
		maglev_read_frames(bytes, start, frames, ARRAY_SIZE(frames));
	struct v8_bytecode_sizes sizes;
	memset(&sizes, 1 + (int)(size % 3), sizeof sizes);
	int64_t offset;
	if (v8_baseline_find(bytes, cursor_from(bytes, size / 2), &sizes, size * 8, &offset) &&
	    offset >= (int64_t)size)
		abort();
	return 0;
}
