#include "daemon/runtimes/hotspot/blobs.h"
#include "common/hash.h"
#include "common/text.h"
#include "daemon/arch/instructions.h"
#include <sys/param.h>

enum {
	WORD = 8,
	MOST_HEAPS = 8,
	FREE_SEGMENT = 0xff,
	SMALLEST_SEGMENT_BITS = 6,
	MOST_FOLLOWED = 400, // Instructions.
	MOST_PCS = 1 << 16,
	DEEPEST_INLINING = 256,
	MOST_BYTES = 24 << 20,
	ENTRY_BYTES = 128, // About what a small thing costs to keep, and then a method.
	METHOD_BYTES = 768,
};

bool blobs_are_known(const struct vm *vm)
{
	// JDK 23 and 24 were on the way from one layout to the other.
	return vm_has(vm, "nmethod::_immutable_data") == vm_has(vm, "CodeBlob::_mutable_data") &&
	       vm_value(vm, "PcDesc") == sizeof(struct pc_desc) &&
	       vm_value(vm, "PcDesc::_scope_decode_offset") == offsetof(struct pc_desc, scope);
}

static void add_heap(struct blobs *blobs, const struct vm *vm, uint64_t address)
{
	uint64_t space = address + vm_value(vm, "CodeHeap::_memory");
	struct code_heap heap = {
		vm_get(vm, space, "VirtualSpace::_low_boundary"),
		vm_get(vm, space, "VirtualSpace::_high_boundary"),
		vm_get(vm, address + vm_value(vm, "CodeHeap::_segmap"), "VirtualSpace::_low"),
		vm_get(vm, address, "CodeHeap::_log2_segment_size") % 32,
	};
	PUSH(&blobs->heaps, heap);
}

bool blobs_open(struct blobs *blobs, const struct vm *vm)
{
	blobs->heaps.count = 0;
	blobs->call_stub_return = vm_get(vm, 0, "StubRoutines::_call_stub_return_address");
	if (vm_has(vm, "CodeCache::_heap")) {
		add_heap(blobs, vm, vm_get(vm, 0, "CodeCache::_heap"));
		return !vm->remote->failed;
	}
	uint64_t array = vm_get(vm, 0, "CodeCache::_heaps");
	uint64_t count = vm_get(vm, array, "GrowableArrayBase::_len|GenericGrowableArray::_len");
	uint64_t items = vm_get(vm, array, "GrowableArray<int>::_data");
	for (uint64_t i = 0; i < MIN(count, MOST_HEAPS); i++)
		add_heap(blobs, vm, remote_word(vm->remote, items + i * WORD));
	return !vm->remote->failed;
}

static void scopes_clear(struct scopes *scopes)
{
	FOR_EACH(scope, scopes)
		label_unref(scope->label);
	free(scopes->items);
	*scopes = (struct scopes){ 0 };
}

static void blob_clear(struct blob *blob)
{
	MAP_EACH(struct scopes, scopes, &blob->scopes)
		scopes_clear(scopes);
	map_clear(&blob->scopes);
	map_clear(&blob->followed);
	label_unref(blob->label);
	free(blob->pcs.items);
	*blob = (struct blob){ 0 };
}

static void forget(struct blobs *blobs)
{
	MAP_EACH(struct blob, blob, &blobs->all)
		blob_clear(blob);
	map_clear(&blobs->all);
	map_clear(&blobs->starts);
	methods_clear(&blobs->methods);
	blobs->bytes = 0;
}

void blobs_clear(struct blobs *blobs)
{
	forget(blobs);
	free(blobs->heaps.items);
}

void blobs_trim(struct blobs *blobs)
{
	if (blobs->bytes + blobs->starts.count * ENTRY_BYTES + blobs->methods.count * METHOD_BYTES >
	    MOST_BYTES)
		forget(blobs);
}

// The map has a byte for each segment, which says how far to go back towards the first of its
// block.
static uint64_t find_start(const struct vm *vm, const struct code_heap *heap, uint64_t pc)
{
	uint64_t segment = (pc - heap->start) >> heap->segment_bits, back;
	while ((back = remote_uint(vm->remote, heap->segment_map + segment, 1))) {
		if (back == FREE_SEGMENT || back > segment)
			return 0;
		segment -= back;
	}
	return heap->start + (segment << heap->segment_bits) + vm_value(vm, "HeapBlock");
}

// 0 if the block is free.
static uint64_t read_identity(const struct vm *vm, uint64_t start, enum blob_kind kind)
{
	if (!vm_get(vm, start - vm_value(vm, "HeapBlock"), "HeapBlock::Header::_used"))
		return 0;
	uint64_t hash =
		HASH(vm_get(vm, start, "CodeBlob::_name"), vm_get(vm, start, "CodeBlob::_size"));
	if (kind >= BLOB_COMPILED)
		hash = hash_word(hash, vm_get(vm, start, "nmethod::_compile_id"));
	return vm->remote->failed ? 0 : hash | 1;
}

// Some versions keep the address of a part, and others its offset from `base`.
static uint64_t find_part(const struct vm *vm, const struct blob *blob, const char *address,
			  uint64_t base, const char *offset)
{
	return vm_has(vm, address) ? vm_get(vm, blob->start, address)
				   : base + vm_get(vm, blob->start, offset);
}

static void read_compiled(const struct vm *vm, struct blob *blob)
{
	uint64_t start = blob->start;
	blob->deopt_handlers[0] =
		find_part(vm, blob, "CompiledMethod::_deopt_handler_begin", start,
			  "nmethod::_deopt_handler_offset|nmethod::_deoptimize_offset");
	blob->deopt_handlers[1] =
		find_part(vm, blob, "CompiledMethod::_deopt_mh_handler_begin", start,
			  "nmethod::_deopt_mh_handler_offset|nmethod::_deoptimize_mh_offset");
	blob->stubs = start + vm_get(vm, start, "nmethod::_stub_offset");
	blob->original_pc_offset = vm_get(vm, start, "nmethod::_orig_pc_offset");

	// JDK 25 keeps a method's tables outside the code heap.
	bool is_apart = vm_has(vm, "nmethod::_immutable_data");
	uint64_t tables = is_apart ? vm_get(vm, start, "nmethod::_immutable_data") : start;
	blob->scope_data = find_part(vm, blob, "CompiledMethod::_scopes_data_begin", tables,
				     "nmethod::_scopes_data_offset");
	blob->metadata = is_apart ? vm_get(vm, start, "CodeBlob::_mutable_data") +
					    vm_get(vm, start, "CodeBlob::_relocation_size")
				  : start + vm_get(vm, start, "nmethod::_metadata_offset");
	uint64_t pcs = tables + vm_get(vm, start, "nmethod::_scopes_pcs_offset");
	uint64_t pcs_end = is_apart ? blob->scope_data
				    : start + vm_get(vm, start, "nmethod::_dependencies_offset");
	size_t count = (pcs_end - pcs) / sizeof(struct pc_desc);
	if (count > MOST_PCS || vm->remote->failed) {
		vm->remote->failed = true;
		return;
	}
	blob->pcs.items = xcalloc(count + 1, sizeof(struct pc_desc));
	vm->remote->failed |=
		!remote_fetch(vm->remote, pcs, blob->pcs.items, count * sizeof(struct pc_desc));
	// Those without a scope only mark the ends of the table.
	for (size_t i = 0; i < count; i++)
		if (blob->pcs.items[i].scope > 0)
			blob->pcs.items[blob->pcs.count++] = blob->pcs.items[i];
}

static bool read_blob(const struct vm *vm, uint64_t start, struct blob *blob)
{
	char name[64];
	vm_string(vm, vm_get(vm, start, "CodeBlob::_name"), name, sizeof name);
	blob->kind = text_equal(name, "nmethod")          ? BLOB_COMPILED
		     : text_equal(name, "native nmethod") ? BLOB_WRAPPER
		     : text_equal(name, "Interpreter")    ? BLOB_INTERPRETER
							  : BLOB_STUB;
	blob->identity = read_identity(vm, start, blob->kind);
	blob->start = start;
	blob->end = blob->stubs = start + vm_get(vm, start, "CodeBlob::_size");
	blob->code = find_part(vm, blob, "CodeBlob::_code_begin", start, "CodeBlob::_code_offset");
	int32_t words = (int32_t)vm_get(vm, start, "CodeBlob::_frame_size");
	blob->frame_size = words > 0 && words < 1 << 24 ? (uint64_t)words * WORD : 0;
	if (blob->kind < BLOB_COMPILED) {
		AUTO(free) char *bracketed = xasprintf("[%s]", name);
		blob->label = label_new(bracketed, NULL, 0);
		return blob->identity && !vm->remote->failed;
	}
	blob->method = vm_get(vm, start, "CompiledMethod::_method|nmethod::_method");
	// One that takes over from the interpreter in the middle of a loop has an entry of its own.
	bool is_osr = (int32_t)vm_get(vm, start, "nmethod::_entry_bci") >= 0;
	blob->entry = is_osr ? vm_get(vm, start, "nmethod::_osr_entry_point")
			     : find_part(vm, blob, "nmethod::_verified_entry_point", blob->code,
					 "nmethod::_verified_entry_offset");
	blob->frame_complete =
		blob->code + (int16_t)vm_get(vm, start, "CodeBlob::_frame_complete_offset");
	if (blob->kind == BLOB_COMPILED)
		read_compiled(vm, blob);
	return blob->identity && !vm->remote->failed;
}

static struct blob *blob_at(struct blobs *blobs, const struct vm *vm, uint64_t start, uint64_t pc)
{
	if (!start)
		return NULL;
	vm->remote->failed = false;
	struct blob *blob = MAP_GET(&blobs->all, start, struct blob);
	bool is_current =
		blob->identity && (blob->checked_us == vm->now_us ||
				   blob->identity == read_identity(vm, start, blob->kind));
	if (!is_current) {
		blob_clear(blob);
		if (!read_blob(vm, start, blob)) {
			blob_clear(blob);
			map_remove(&blobs->all, blob);
			return NULL;
		}
		blobs->bytes += sizeof *blob + blob->pcs.count * sizeof(struct pc_desc);
	}
	blob->checked_us = vm->now_us;
	return pc >= blob->code && pc < blob->end ? blob : NULL;
}

struct blob *blobs_find(struct blobs *blobs, const struct vm *vm, uint64_t pc)
{
	FOR_EACH(heap, &blobs->heaps) {
		if (pc < heap->start || pc >= heap->end)
			continue;
		uint64_t segment = pc >> SMALLEST_SEGMENT_BITS;
		uint64_t *start = MAP_GET(&blobs->starts, segment, uint64_t);
		struct blob *blob = blob_at(blobs, vm, *start, pc);
		if (blob)
			return blob;
		*start = find_start(vm, heap, pc);
		return blob_at(blobs, vm, *start, pc);
	}
	return NULL;
}

bool blob_is_deopt_handler(const struct blob *blob, uint64_t pc)
{
	return pc == blob->deopt_handlers[0] || pc == blob->deopt_handlers[1];
}

// The index of the first that is at `pc` or after it.
static size_t first_from(const struct blob *blob, uint64_t pc)
{
	size_t low = 0, high = blob->pcs.count;
	while (low < high) {
		size_t middle = (low + high) / 2;
		if (blob->code + blob->pcs.items[middle].offset < pc)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

bool blob_describes(const struct blob *blob, uint64_t pc)
{
	size_t i = first_from(blob, pc);
	return i < blob->pcs.count && blob->code + blob->pcs.items[i].offset == pc;
}

// Each record has the offset of its caller's, a method's place in the metadata, and a bytecode
// index. The last two count from 1.
static bool read_scopes(struct blobs *blobs, const struct vm *vm, const struct blob *blob,
			uint32_t offset, struct scopes *out)
{
	while (offset && out->count < DEEPEST_INLINING) {
		uint64_t at = blob->scope_data + offset;
		vm->remote->failed = false;
		offset = vm_packed(vm, &at);
		uint64_t index = vm_packed(vm, &at);
		uint32_t bci = vm_packed(vm, &at);
		uint64_t address = remote_word(vm->remote, blob->metadata + (index - 1) * WORD);
		struct method *method =
			vm->remote->failed ? NULL : methods_find(&blobs->methods, vm, address);
		if (!method)
			return false;
		if (out->count) {
			struct scope *callee = &out->items[out->count - 1];
			callee->token = hash_word(callee->token, bci) | 1;
		}
		PUSH(out, { label_ref(method_label(method, bci ? bci - 1 : 0)),
			    offset ? method->hash : 0 });
	}
	return !offset;
}

// The compilers describe only calls and safepoints. Any other instruction is taken to belong with
// the first of those that the code goes on to. A loop is gone round once, since it may have one at
// its top, and what follows it in memory may be anything.
static int32_t follow_code(const struct vm *vm, const struct blob *blob, uint64_t pc)
{
	uint64_t looped_at = 0, start = pc;
	for (int i = 0; i < MOST_FOLLOWED && pc >= blob->code && pc < blob->end; i++) {
		if (blob_describes(blob, pc))
			return blob->pcs.items[first_from(blob, pc)].scope;
		uint8_t code[ARCH_LONGEST_INSTRUCTION];
		remote_read(vm->remote, pc, code, sizeof code);
		struct instruction next = instructions_decode(code, sizeof code, pc);
		if (!next.length || next.flow == FLOW_TRAP || next.flow == FLOW_RETURN)
			break;
		bool loops = next.flow == FLOW_BRANCH && next.target <= start && pc > looped_at;
		looped_at = loops ? pc : looped_at;
		pc = loops || next.flow == FLOW_JUMP ? next.target : pc + next.length;
	}
	return blob->pcs.items[MIN(first_from(blob, start), blob->pcs.count - 1)].scope;
}

static int32_t find_scope(struct blobs *blobs, const struct vm *vm, struct blob *blob, uint64_t pc)
{
	if (blob_describes(blob, pc))
		return blob->pcs.items[first_from(blob, pc)].scope;
	if (!blob->pcs.count || (pc >= blob->entry && pc < blob->frame_complete))
		return 0;
	int32_t *scope = MAP_FIND(&blob->followed, pc);
	if (!scope) {
		scope = MAP_ADD(&blob->followed, pc, int32_t);
		*scope = follow_code(vm, blob, pc);
		blobs->bytes += ENTRY_BYTES;
	}
	return *scope;
}

const struct scopes *blobs_scopes(struct blobs *blobs, const struct vm *vm, struct blob *blob,
				  uint64_t pc)
{
	int32_t offset = find_scope(blobs, vm, blob, pc);
	struct scopes *scopes = MAP_GET(&blob->scopes, offset, struct scopes);
	if (scopes->count)
		return scopes;
	struct method *method = offset ? NULL : methods_find(&blobs->methods, vm, blob->method);
	if (method)
		PUSH(scopes, { label_ref(method_label(method, 0)) });
	else if (!read_scopes(blobs, vm, blob, (uint32_t)offset, scopes))
		scopes_clear(scopes);
	blobs->bytes += ENTRY_BYTES + scopes->capacity * sizeof(struct scope);
	return scopes->count ? scopes : NULL;
}
