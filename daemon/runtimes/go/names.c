#include "daemon/runtimes/go/names.h"
#include "common/alloc.h"

enum {
	PCDATA_INLINE_INDEX = 2,
	FUNCDATA_INLINE_TREE = 3,
	MAX_INLINE_DEPTH = 256
};

static int32_t value_at(const struct go_table *table, uint64_t values_offset, uint64_t pc_offset)
{
	if (!values_offset)
		return -1;
	return go_value_at(cursor_from(table->values, values_offset), table->instruction_size,
			   pc_offset);
}

static struct source_frame position(const struct go_table *table, struct cursor function,
				    uint64_t pc_offset)
{
	int32_t file = value_at(table, go_word(function, FUNCTION_FILES), pc_offset);
	if (file < 0)
		return (struct source_frame){ 0 };
	uint64_t name = go_word(table->units, go_word(function, FUNCTION_UNIT) + (uint64_t)file);
	return (struct source_frame){
		.file = cursor_text_at(table->files, name),
		.line = value_at(table, go_word(function, FUNCTION_LINES), pc_offset),
	};
}

// The innermost call inlined at an offset, or an empty cursor.
static struct cursor inlined_call(const struct go_table *table, struct cursor function,
				  uint64_t pc_offset)
{
	size_t size = table->layout->function_size;
	uint64_t pcdata_count = go_word(function, FUNCTION_PCDATA_COUNT);
	uint64_t funcdata_count = cursor_element(function, size * GO_WORD - 1, 1);
	if (pcdata_count <= PCDATA_INLINE_INDEX || funcdata_count <= FUNCDATA_INLINE_TREE)
		return cursor_over(NULL, 0);
	int32_t index = value_at(table, go_word(function, size + PCDATA_INLINE_INDEX), pc_offset);
	if (index < 0)
		return cursor_over(NULL, 0);
	uint64_t tree = go_word(function, size + pcdata_count + FUNCDATA_INLINE_TREE);
	return cursor_from(table->funcdata,
			   tree + (uint64_t)index * table->layout->call_size * GO_WORD);
}

static void add_frames(const struct go_table *table, struct cursor function, uint64_t pc_offset,
		       struct source_frames *frames)
{
	for (bool is_inlined = true; is_inlined;) {
		struct cursor call = inlined_call(table, function, pc_offset);
		is_inlined = cursor_left(&call) && frames->count < MAX_INLINE_DEPTH;
		struct source_frame frame = position(table, function, pc_offset);
		frame.name = cursor_text_at(table->names,
					    is_inlined ? go_word(call, table->layout->call_name)
						       : go_word(function, FUNCTION_NAME));
		PUSH(frames, frame);
		pc_offset = go_word(call, table->layout->call_parent);
	}
}

void go_names_find(const void *self, uint64_t address, struct source_frames *frames)
{
	const struct go_table *table = self;
	uint64_t low = 0, high = table->function_count;
	if (address < go_function_start(table, low) || address >= go_function_start(table, high))
		return;
	while (high - low > 1) {
		uint64_t middle = low + (high - low) / 2;
		if (go_function_start(table, middle) <= address)
			low = middle;
		else
			high = middle;
	}
	add_frames(table, go_function(table, low), address - go_function_start(table, low), frames);
}
