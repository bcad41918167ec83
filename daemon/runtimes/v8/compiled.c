#include "daemon/runtimes/v8/compiled.h"
#include "common/clock.h"
#include <sys/param.h>

#define SEARCH_AGAIN_US SECOND_US
enum {
	LONGEST_SEARCH = 512 << 10,
	INSTRUCTIONS_CODE = 8,
	CODE_KIND_MASK = 15,
	SHARED_DATA = 8,
	INTERPRETER_DATA_BYTECODE = 8,
};

struct header {
	uint64_t object; // Or 0 if none was found.
	int64_t searched_us;
};

// Instructions follow the header of an InstructionStream, or in V8 10 that of the Code itself.
static int header_type(const struct v8_heap *heap)
{
	return heap->release.types.instructions ?: heap->release.types.code;
}

// A map is among the few things in machine code that look like a pointer, and is seldom aligned.
static uint64_t search_back(const struct v8_heap *heap, uint64_t address, uint64_t lowest)
{
	uint64_t words[REMOTE_PAGE / V8_WORD];
	for (uint64_t end = address & -V8_WORD, page; end > lowest; end = page) {
		page = (end - 1) & -REMOTE_PAGE;
		if (!remote_read(heap->remote, page, words, sizeof words))
			return 0;
		for (size_t i = (end - page) / V8_WORD; i--;) {
			uint64_t object = page + i * V8_WORD + 1;
			if (v8_is_object(words[i]) && words[i] >> 32 &&
			    v8_type(heap, object) == header_type(heap))
				return object;
		}
	}
	return 0;
}

// The debugger and --interpreted-frames-native-stack put a wrapper round bytecode.
static uint64_t unwrap_bytecode(const struct v8_heap *heap, uint64_t data)
{
	bool wrapped = v8_type(heap, data) == heap->release.types.interpreter_data;
	return wrapped ? v8_field(heap, data, INTERPRETER_DATA_BYTECODE) : data;
}

uint64_t v8_bytecode_of(const struct v8_heap *heap, uint64_t shared)
{
	uint64_t data = v8_field(heap, shared, SHARED_DATA);
	if (v8_type(heap, data) == heap->release.types.code)
		data = v8_field(heap, data, heap->release.code_data);
	return unwrap_bytecode(heap, data);
}

// False if `header` does not begin code that has the address.
static bool read_code(const struct v8_heap *heap, uint64_t header, uint64_t address,
		      struct v8_code *out)
{
	const struct v8_release *release = &heap->release;
	uint64_t code = header, start = header - 1 + release->code_start;
	if (release->types.instructions) {
		code = v8_field(heap, header, INSTRUCTIONS_CODE);
		start = v8_field(heap, code, release->code_start);
	}
	uint32_t size = (uint32_t)v8_field(heap, code, release->code_size);
	if (v8_type(heap, code) != release->types.code || address - start >= size)
		return false;
	int kind = (int)v8_field(heap, code, release->code_flags) & CODE_KIND_MASK;
	enum v8_tier tier = kind == release->regexp_kind     ? V8_REGEXP
			    : kind == release->baseline_kind ? V8_BASELINE
			    : kind > release->baseline_kind  ? V8_OPTIMISED
							     : V8_BUILT_IN;
	uint64_t data = v8_field(heap, code, release->code_data);
	*out = (struct v8_code){ tier,
				 code,
				 tier == V8_BASELINE ? unwrap_bytecode(heap, data) : data,
				 address - start,
				 start + size,
				 kind == release->baseline_kind + 1 };
	return true;
}

struct v8_code v8_code_find(struct map *headers, const struct v8_heap *heap,
			    const struct host *host, uint64_t address)
{
	struct v8_code code = { V8_BUILT_IN };
	const struct mapping *mapping = space_find(host->space, address);
	if (!mapping || mapping->module->is_elf)
		return code;
	struct header *header = MAP_GET(headers, address, struct header);
	if (header->object
		    ? read_code(heap, header->object, address, &code)
		    : header->searched_us && host->now_us - header->searched_us < SEARCH_AGAIN_US)
		return code;
	uint64_t found =
		search_back(heap, address, address - MIN(address - mapping->start, LONGEST_SEARCH));
	*header =
		(struct header){ read_code(heap, found, address, &code) ? found : 0, host->now_us };
	return code;
}
