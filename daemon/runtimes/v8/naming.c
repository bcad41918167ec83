#include "daemon/runtimes/v8/naming.h"
#include "common/hash.h"
#include "daemon/runtimes/v8/maglev.h"

enum {
	ARRAY_START = 16,
	DEBUG_INFO_SCRIPT = 24,
	WRAPPER_SHARED = 8,
	SCOPE_SLOTS = 8,
	SCOPE_LOCAL_COUNT = 24,
	MOST_LISTED_LOCALS = 74, // The names of more are in a hash table.
	INLINING_BYTES = 16, // The position of the call, and the index of its function.
	DEEPEST_INLINING = 64,

	// In the deoptimisation data of V8 13.
	DATA_TRANSLATIONS = 0,
	DATA_FIRST_START = 13, // Where the first safepoint's translation begins.
	DATA_ENTRY_SLOTS = 3,
	LONGEST_SAFEPOINTS = 1 << 20,
};

static void calls_clear(struct v8_calls *calls)
{
	FOR_EACH(label, calls)
		label_unref(*label);
	free(calls->items);
	*calls = (struct v8_calls){ 0 };
}

void v8_naming_forget(struct v8_naming *naming)
{
	MAP_EACH(struct v8_calls, calls, &naming->calls)
		calls_clear(calls);
	map_clear(&naming->calls);
}

uint64_t v8_script_of(const struct v8_heap *heap, uint64_t shared)
{
	uint64_t script = v8_field(heap, shared, heap->release.shared_script);
	if (v8_type(heap, script) == heap->release.types.debug_info)
		script = v8_field(heap, script, DEBUG_INFO_SCRIPT);
	return v8_type(heap, script) == heap->release.types.script ? script : 0;
}

// After the names and the kinds of its locals, a function's ScopeInfo has its own name, an integer,
// and the name that V8 inferred for it. That of a whole script has none of these.
static char *name_in_scope(const struct v8_heap *heap, uint64_t scope)
{
	int64_t locals = v8_integer(v8_field(heap, scope, SCOPE_LOCAL_COUNT));
	int64_t index =
		heap->release.scope_variables + (locals > MOST_LISTED_LOCALS ? 1 : locals) + locals;
	uint64_t slots[3];
	for (int i = 0; i < 3; i++)
		slots[i] = v8_field(heap, scope, SCOPE_SLOTS + V8_WORD * (index + i));
	int64_t length = slots[0] ? v8_string_length(heap, slots[0]) : 0;
	if (length < 0 || !v8_is_integer(slots[1]))
		return xstrdup("");
	uint64_t name = slots[length ? 0 : 2];
	return v8_string_length(heap, name) > 0 ? v8_string_text(heap, name, V8_LONGEST_NAME)
						: xstrdup("");
}

static bool add_call(struct v8_naming *naming, struct host *host, uint64_t shared, int offset,
		     struct v8_calls *calls)
{
	const struct v8_heap *heap = &naming->heap;
	uint64_t scope = v8_field(heap, shared, heap->release.shared_name);
	uint64_t script = v8_script_of(heap, shared);
	if (v8_type(heap, shared) != heap->release.types.shared || !script ||
	    v8_type(heap, scope) != heap->release.types.scope_info)
		return false;
	AUTO(free) char *name = name_in_scope(heap, scope);
	struct label *label = name ? v8_scripts_label(&naming->scripts, heap, host, script, offset,
						      *name ? name : "(anonymous)")
				   : NULL;
	if (label)
		PUSH(calls, label);
	return label;
}

static struct v8_position find_position(const struct v8_heap *heap, uint64_t table, int64_t offset)
{
	// Bytecode from a cache may have an oddball for its table, which has no length.
	struct cursor entries;
	AUTO(free) uint8_t *copy = v8_bytes(heap, table, ARRAY_START, &entries);
	return v8_position_find(entries, heap->release.major, offset);
}

// Takes `calls`.
static const struct v8_calls *remember(struct v8_naming *naming, uint64_t key,
				       struct v8_calls calls, bool whole)
{
	// Once the budget is spent, every string seems to be empty.
	if (whole && naming->heap.remote->budget > 0)
		return memcpy(MAP_ADD(&naming->calls, key, struct v8_calls), &calls, sizeof calls);
	calls_clear(&calls);
	return NULL;
}

static const struct v8_calls *name_unoptimised(struct v8_naming *naming, struct host *host,
					       uint64_t key, uint64_t shared, uint64_t bytecode,
					       int64_t offset)
{
	const struct v8_heap *heap = &naming->heap;
	uint64_t table = v8_field(heap, bytecode, heap->release.bytecode_positions);
	struct v8_calls calls = { 0 };
	bool whole =
		add_call(naming, host, shared, find_position(heap, table, offset).offset, &calls);
	return remember(naming, key, calls, whole);
}

const struct v8_calls *v8_name_bytecode(struct v8_naming *naming, struct host *host,
					uint64_t shared, uint64_t bytecode, int64_t offset)
{
	const struct v8_heap *heap = &naming->heap;
	uint64_t table = v8_field(heap, bytecode, heap->release.bytecode_positions);
	uint64_t key = hash_word(hash_word(v8_fingerprint(heap, shared), table), offset);
	return MAP_FIND(&naming->calls, key)
		       ?: name_unoptimised(naming, host, key, shared, bytecode, offset);
}

const struct v8_calls *v8_name_baseline(struct v8_naming *naming, struct host *host,
					uint64_t shared, const struct v8_code *code)
{
	const struct v8_heap *heap = &naming->heap;
	uint64_t key =
		hash_word(hash_word(v8_fingerprint(heap, shared), code->object), code->offset);
	const struct v8_calls *known = MAP_FIND(&naming->calls, key);
	if (known)
		return known;
	const struct v8_bytecode_sizes *sizes = v8_release_bytecode_sizes(naming->binary);
	struct cursor table, bytecode;
	AUTO(free)
	uint8_t *table_copy =
		v8_bytes(heap, v8_field(heap, code->object, heap->release.code_positions),
			 ARRAY_START, &table);
	AUTO(free)
	uint8_t *copy = v8_bytes(heap, code->data, heap->release.bytecode_start, &bytecode);
	int64_t offset;
	if (!sizes || !v8_baseline_find(table, bytecode, sizes, code->offset, &offset))
		offset = V8_ENTRY_OFFSET - 1; // It has no position.
	return name_unoptimised(naming, host, key, shared, code->data, offset);
}

// Returns 0 unless the code is at a call.
static size_t find_maglev_frames(const struct v8_heap *heap, const struct v8_code *code,
				 struct maglev_frame out[DEEPEST_INLINING])
{
	uint8_t header[MAGLEV_SAFEPOINTS_HEADER];
	remote_read(heap->remote, code->end, header, sizeof header);
	size_t size = maglev_safepoints_size(cursor_over(header, sizeof header));
	AUTO(free) uint8_t *table = size <= LONGEST_SAFEPOINTS ? xmalloc(size) : NULL;
	if (!table || !remote_fetch(heap->remote, code->end, table, size))
		return 0;
	int64_t index = maglev_find_safepoint(cursor_over(table, size), code->offset + 1);
	if (index < 0 || index > INT32_MAX)
		return 0;
	uint64_t start = v8_element(heap, code->data, DATA_FIRST_START + DATA_ENTRY_SLOTS * index);
	struct cursor translations;
	AUTO(free)
	uint8_t *copy = v8_bytes(heap, v8_element(heap, code->data, DATA_TRANSLATIONS), ARRAY_START,
				 &translations);
	return maglev_read_frames(translations, v8_integer(start), out, DEEPEST_INLINING);
}

// False, with no calls, if the code does not say.
static bool add_maglev_calls(struct v8_naming *naming, struct host *host,
			     const struct v8_code *code, uint64_t outer, struct v8_calls *calls)
{
	const struct v8_heap *heap = &naming->heap;
	uint64_t literals = v8_element(heap, code->data, heap->release.data_literals);
	struct maglev_frame frames[DEEPEST_INLINING];
	size_t count = find_maglev_frames(heap, code, frames);
	bool whole = count && v8_element(heap, literals, frames[0].function) == outer;
	while (whole && count--) {
		uint64_t shared = v8_element(heap, literals, frames[count].function);
		uint64_t table = v8_field(heap, v8_bytecode_of(heap, shared),
					  heap->release.bytecode_positions);
		int offset = find_position(heap, table, frames[count].bytecode_offset).offset;
		whole = add_call(naming, host, shared, offset, calls);
	}
	if (!whole)
		calls_clear(calls);
	return whole;
}

const struct v8_calls *v8_name_optimised(struct v8_naming *naming, struct host *host,
					 const struct v8_code *code)
{
	const struct v8_heap *heap = &naming->heap;
	const struct v8_release *release = &heap->release;
	uint64_t key = hash_word(v8_fingerprint(heap, code->object), code->offset);
	const struct v8_calls *known = MAP_FIND(&naming->calls, key);
	if (known)
		return known;
	uint64_t outer = v8_element(heap, code->data, release->data_shared);
	if (release->types.shared_wrapper)
		outer = v8_field(heap, outer, WRAPPER_SHARED);
	uint64_t literals = v8_element(heap, code->data, release->data_literals);
	uint64_t inlinings = v8_element(heap, code->data, release->data_inlinings);
	struct v8_position position = find_position(
		heap, v8_field(heap, code->object, release->code_positions), (int64_t)code->offset);
	struct v8_calls calls = { 0 };
	if (code->is_maglev && release->major == MAGLEV_VERSION &&
	    add_maglev_calls(naming, host, code, outer, &calls))
		return remember(naming, key, calls, true);
	while (position.inlining >= 0) {
		int64_t at = (int64_t)position.inlining * INLINING_BYTES;
		int32_t index = (int32_t)v8_field(heap, inlinings, ARRAY_START + at + V8_WORD);
		uint64_t shared = index == -1 ? outer : v8_element(heap, literals, index);
		if ((size_t)at >= v8_length(heap, inlinings) || calls.count == DEEPEST_INLINING ||
		    !add_call(naming, host, shared, position.offset, &calls))
			return remember(naming, key, calls, false);
		position = v8_position_unpack(v8_field(heap, inlinings, ARRAY_START + at));
	}
	bool whole = add_call(naming, host, outer, position.offset, &calls);
	return remember(naming, key, calls, whole);
}

const struct v8_calls *v8_name_built_in(struct v8_naming *naming, uint64_t shared)
{
	const struct v8_heap *heap = &naming->heap;
	uint64_t key = v8_fingerprint(heap, shared);
	const struct v8_calls *known = MAP_FIND(&naming->calls, key);
	if (known)
		return known;
	AUTO(free)
	char *name = v8_string_text(heap, v8_field(heap, shared, heap->release.shared_name),
				    V8_LONGEST_NAME);
	struct v8_calls calls = { 0 };
	if (name && *name)
		PUSH(&calls, label_new(name, "[built-in]", 0));
	return remember(naming, key, calls, calls.count);
}
