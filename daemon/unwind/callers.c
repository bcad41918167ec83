#include "daemon/unwind/callers.h"
#include "common/background.h"
#include "common/map.h"
#include "daemon/elf/intervals.h"
#include "daemon/unwind/code.h"
#include "daemon/unwind/outline.h"
#include <sys/param.h>

enum {
	WORD = 8,
	CHUNK_BYTES = 256 << 10,
	SLOT_SETUP_BYTES = 128, // Before a jump or call through the GOT.
	LEAF_BYTES = 256, // How far before `pc` a function with no table may begin.
	MOST_ENTRIES = 256,
	MOST_CALLS = 4096,
	MOST_SEARCHED_BYTES = 512 << 20, // In all the passes for one question.
	MOST_KEPT = 256,
	LARGEST_GOT = 1 << 20,
};

// What refers to one function or slot of a module, in the module's addresses.
struct references {
	struct intervals entries; // From these it is reached with no call. The first is itself.
	struct addresses calls;
};

struct kept_references {
	pthread_mutex_t lock;
	struct map by_address; // None is removed, so they may be read without the lock.
	Elf64_Shdr tables[2];
};

static bool is_entry(const struct intervals *entries, uint64_t address)
{
	FOR_EACH(entry, entries)
		if (address >= entry->start && address < entry->end)
			return true;
	return false;
}

// The code from `block` runs straight on to `address`.
static void add_entries(struct code *code, uint64_t block, uint64_t address, struct references *out)
{
	uint64_t start, end;
	if (is_entry(&out->entries, address))
		return;
	if (code_function(code, address, &start, &end)) {
		block = MAX(block, start);
		if (start < block && !is_entry(&out->entries, start))
			intervals_add(&out->entries, start, start + 1, 0);
	}
	intervals_add(&out->entries, block, address + 1, 0);
}

static void search_chunk(struct code *code, const uint8_t *bytes, size_t size, uint64_t address,
			 struct references *out)
{
	struct decoder decoder = { 0 };
	for (size_t at = 0, block = 0; out->entries.count < MOST_ENTRIES;) {
		at += instructions_skip_to_transfer(bytes + at, size - at);
		decoder.constants.known = decoder.loaded_from.known = 0;
		struct instruction next =
			instructions_decode_next(&decoder, bytes + at, size - at, address + at);
		if (!next.length)
			return;
		if (!next.target && next.flow != FLOW_RETURN) {
			for (size_t i = MAX(SLOT_SETUP_BYTES, at) - SLOT_SETUP_BYTES; i <= at;
			     i += next.length ?: 1)
				next = instructions_decode_next(&decoder, bytes + i, size - i,
								address + i);
		}
		uint64_t to = next.target ?: next.slot;
		if (to && is_entry(&out->entries, to)) {
			if (next.flow != FLOW_CALL)
				add_entries(code, address + block, address + at, out);
			else if (out->calls.count < MOST_CALLS)
				PUSH(&out->calls, address + at);
		}
		at += next.length ?: 1;
		block = next.flow == FLOW_CALL ? block : at;
	}
}

// Each pass may find more tail calls, whose own callers the next one finds.
static bool search_module(struct code *code, struct references *out)
{
	AUTO(free) uint8_t *bytes = xmalloc(CHUNK_BYTES + SLOT_SETUP_BYTES);
	for (size_t known = 0, searched = 0; known < out->entries.count;) {
		known = out->entries.count;
		out->calls.count = 0;
		FOR_EACH(segment, &code_image(code)->segments) {
			bool is_code = segment->p_type == PT_LOAD && (segment->p_flags & PF_X);
			for (uint64_t done = 0; is_code && done < segment->p_filesz;
			     done += CHUNK_BYTES) {
				size_t size = MIN(segment->p_filesz - done,
						  CHUNK_BYTES + SLOT_SETUP_BYTES);
				if ((searched += size) > MOST_SEARCHED_BYTES ||
				    !code_read(code, segment->p_vaddr + done, bytes, size))
					return false;
				search_chunk(code, bytes, size, segment->p_vaddr + done, out);
			}
		}
	}
	return out->entries.count < MOST_ENTRIES && out->calls.count < MOST_CALLS;
}

static void references_clear(struct references *references)
{
	free(references->entries.items);
	free(references->calls.items);
	*references = (struct references){ 0 };
}

static void *make_kept(struct module *module)
{
	static const char *const names[] = { ".got", ".got.plt" };
	struct kept_references *kept = NEW(struct kept_references);
	pthread_mutex_init(&kept->lock, NULL);
	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (!image_section(code_image(module->code), names[i], &kept->tables[i]))
			kept->tables[i].sh_size = 0;
	return kept;
}

static void free_kept(void *made)
{
	struct kept_references *kept = made;
	MAP_EACH(struct references, references, &kept->by_address)
		references_clear(references);
	map_clear(&kept->by_address);
	free(kept);
}

static struct kept_references *kept_of(struct module *module)
{
	static const struct derivation derivation = { make_kept, free_kept };
	return (struct kept_references *)module_derive(module, &derivation);
}

// Empty if the search failed. That is kept too, since it would fail again and as slowly.
static const struct references *references_to(struct module *module, uint64_t lowest,
					      uint64_t address)
{
	static const struct references none;
	struct kept_references *kept = kept_of(module);
	{
		LOCK_SCOPE(&kept->lock);
		const struct references *known = MAP_FIND(&kept->by_address, address);
		if (known || kept->by_address.count >= MOST_KEPT)
			return known ?: &none;
	}
	struct references found = { 0 };
	add_entries(module->code, lowest, address, &found);
	if (!search_module(module->code, &found))
		references_clear(&found);
	LOCK_SCOPE(&kept->lock);
	if (MAP_FIND(&kept->by_address, address))
		references_clear(&found);
	else
		*MAP_ADD(&kept->by_address, address, struct references) = found;
	return MAP_FIND(&kept->by_address, address);
}

static bool add_references(const struct mapping *mapping, const struct references *references,
			   struct intervals *entries, struct addresses *calls)
{
	FOR_EACH(entry, &references->entries)
		intervals_add(entries, entry->start + mapping->bias, entry->end + mapping->bias, 0);
	FOR_EACH(call, &references->calls)
		PUSH(calls, *call + mapping->bias);
	return references->entries.count;
}

static bool add_importer(const struct space *space, const struct mapping *mapping, uint64_t pc,
			 struct intervals *entries, struct addresses *calls)
{
	const Elf64_Shdr *tables = kept_of(mapping->module)->tables;
	for (const Elf64_Shdr *table = tables; table < tables + 2; table++) {
		size_t size = MIN(table->sh_size, LARGEST_GOT);
		AUTO(free) uint64_t *words = xmalloc(size + 1);
		size = size ? target_read(space->target, table->sh_addr + mapping->bias, words,
					  size)
			    : 0;
		for (size_t i = 0; i < size / WORD; i++) {
			uint64_t slot = table->sh_addr + i * WORD, value = arch_strip(words[i]);
			if (is_entry(entries, value) && !is_entry(entries, slot + mapping->bias) &&
			    outline_check(space, value, pc) == CALL_CERTAIN &&
			    !add_references(mapping, references_to(mapping->module, slot, slot),
					    entries, calls))
				return false;
		}
	}
	return true;
}

bool callers_find(const struct space *space, uint64_t pc, struct budget *budget,
		  struct addresses *out)
{
	const struct mapping *home = space_find(space, pc);
	if (!home || !home->module->code)
		return false;
	uint64_t address = pc - home->bias;
	struct intervals entries = { 0 };
	bool is_whole = add_references(
		home, references_to(home->module, MAX(address, LEAF_BYTES) - LEAF_BYTES, address),
		&entries, out);
	for (size_t known = 0; is_whole && known < entries.count;) {
		known = entries.count;
		FOR_EACH(mapping, &space->mappings)
			is_whole = is_whole && !budget_is_spent(budget) &&
				   (!mapping->module->code ||
				    add_importer(space, mapping, pc, &entries, out));
	}
	free(entries.items);
	return is_whole;
}
