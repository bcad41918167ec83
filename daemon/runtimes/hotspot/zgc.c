// A reference whose colour is out of date may be to a page that has since been emptied. Each such
// page has a hash table, from the objects that were there to where they went.
#include "daemon/runtimes/hotspot/zgc.h"
#include <hotspot.h>
#include <stdio.h>

enum {
	WORD = 8,
	GRANULE_BITS = 21,
	// An entry has a bit that says it is in use, then a new offset in the heap, then an old
	// index.
	OFFSET_BITS = 45,
	// With generations, one of four bits says after which collections the reference was mended.
	REMAPPED_SHIFT = 12,
	REMEMBERED = 3 << 4,
};

struct name {
	char text[64];
};

// JDK 21 has both collectors, and the names of the older one begin with X.
static struct name name_of(const struct vm *vm, const char *type, const char *field)
{
	bool is_x = vm_has(vm, "XHeap") && !vm_option(vm, "ZGenerational");
	const char *prefix = is_x ? "X" : "Z";
	struct name name;
	snprintf(name.text, sizeof name.text, "%s%s%s%s%s", prefix, type, *field ? "::_" : "",
		 *field >= 'A' && *field <= 'Z' ? prefix : "", field);
	return name;
}

static uint64_t global(const struct vm *vm, const char *field)
{
	uint64_t all = vm_get(vm, 0, name_of(vm, "GlobalsForVMStructs", "instance_p").text);
	return remote_word(vm->remote,
			   vm_get(vm, all, name_of(vm, "GlobalsForVMStructs", field).text));
}

static uint64_t heap_of(const struct vm *vm)
{
	return vm_get(vm, 0, "Universe::_collectedHeap") +
	       vm_value(vm, name_of(vm, "CollectedHeap", "heap").text);
}

static uint32_t hash_index(uint32_t key)
{
	key = ~key + (key << 15);
	key ^= key >> 12;
	key += key << 2;
	key ^= key >> 4;
	key *= 2057;
	return key ^ key >> 16;
}

// The table of the page that had this offset in the heap, or 0 if that has not been emptied.
static uint64_t find_forwarding(const struct vm *vm, uint64_t tables, uint64_t offset)
{
	uint64_t map = vm_get(vm, tables, name_of(vm, "GranuleMapForForwarding", "map").text);
	return remote_word(vm->remote, map + (offset >> GRANULE_BITS) * WORD);
}

static uint64_t forward(const struct vm *vm, uint64_t tables, uint64_t address)
{
	uint64_t offset = address & global(vm, "AddressOffsetMask");
	uint64_t table = find_forwarding(vm, tables, offset);
	if (!table)
		return address;
	uint64_t page = vm_get(vm, table, name_of(vm, "Forwarding", "virtual").text);
	uint64_t shift =
		vm_get(vm, table, name_of(vm, "Forwarding", "object_alignment_shift").text);
	uint64_t count = vm_get(vm, table, name_of(vm, "Forwarding", "entries").text);
	uint64_t entries = table + vm_value(vm, name_of(vm, "Forwarding", "").text);
	uint64_t index = (offset - page) >> shift % 64, entry;
	for (uint64_t i = hash_index((uint32_t)index);
	     (entry = remote_word(vm->remote, entries + (i & (count - 1)) * WORD)) & 1; i++)
		if (entry >> (OFFSET_BITS + 1) == index)
			return address - offset + (entry >> 1) % (UINT64_C(1) << OFFSET_BITS);
	return address;
}

// The heap has the old generation and then the young. The tables do not describe them, but each has
// pointers to the allocator and the page table, and then its own map.
static uint64_t generation_tables(const struct vm *vm, bool young)
{
	uint64_t heap = heap_of(vm), pages = heap + vm_value(vm, "ZHeap::_page_table");
	uint64_t end = heap + vm_value(vm, "ZHeap");
	uint64_t allocator = heap + vm_value(vm, "ZHeap::_page_allocator");
	for (uint64_t at = pages; at < end && !vm->remote->failed; at += WORD) {
		if (remote_word(vm->remote, at) != pages ||
		    remote_word(vm->remote, at - WORD) != allocator)
			continue;
		if (!young)
			return at + WORD;
		young = false;
	}
	return 0;
}

// From 0 to 3, or -1 for none.
static int remapped_bit(uint64_t reference)
{
	return __builtin_ffs((int)((reference >> REMAPPED_SHIFT ^ ZGC_INVERTED_BITS) & 0xf)) - 1;
}

static uint64_t resolve_generational(const struct vm *vm, uint64_t reference)
{
	int own = remapped_bit(reference), good = remapped_bit(global(vm, "PointerLoadGoodMask"));
	uint64_t address =
		own < 0 ? 0 : reference >> (ZGC_ADDRESS_SHIFT ?: REMAPPED_SHIFT + 1 + own);
	if (!address || own == good)
		return address;
	uint64_t young = generation_tables(vm, true);
	bool old_is_good = own / 2 == good / 2, young_is_good = own % 2 == good % 2;
	bool is_young = old_is_good ||
			(!young_is_good && (reference & REMEMBERED) != REMEMBERED &&
			 find_forwarding(vm, young, address & global(vm, "AddressOffsetMask")));
	return forward(vm, is_young ? young : generation_tables(vm, false), address);
}

uint64_t zgc_resolve(const struct vm *vm, uint64_t reference)
{
	if (vm_has(vm, name_of(vm, "GlobalsForVMStructs", "PointerLoadShift").text))
		return resolve_generational(vm, reference);
	if (!(reference & global(vm, "AddressWeakBadMask")))
		return reference;
	// The heap is mapped once for each colour. JDK 11's tables are not known.
	struct name tables = name_of(vm, "Heap", "forwarding_table");
	return vm_has(vm, tables.text)
		       ? forward(vm, heap_of(vm) + vm_value(vm, tables.text), reference)
		       : reference;
}
