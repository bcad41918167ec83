// The GDB JIT interface: a list of ELF objects in the process's memory, with the newest first.
// An object that a sample lands in becomes a module, which the symbol worker names like any other.
#include "daemon/runtimes/exports.h"
#include "daemon/runtimes/jit/object.h"
#include "daemon/runtimes/provider.h"
#include <string.h>

enum {
	MOST_OBJECTS = 1 << 18,
	OBJECTS_PER_TICK = 1 << 14,
	LARGEST_OBJECT = 64 << 20,
	MOST_MODULES = 128, // Each has a descriptor.
};

// These two are as GDB's manual declares them.
struct descriptor {
	uint32_t version, action;
	uint64_t relevant_entry, first_entry;
};

struct entry {
	uint64_t next, previous, object, size;
};

// A section of code.
struct section_place {
	uint64_t start, size, offset;
	uint64_t object, object_size;
	struct module *module; // Once it has been wanted.
	bool unreadable;
};

struct registry {
	uint64_t descriptor;
	struct entry newest; // Of those that have been listed, and where it was.
	uint64_t newest_at;
	VEC(struct entry) unread; // Newest first.
};

struct gdb_jit {
	VEC(struct registry) registries;
	unsigned generation; // Of the space, when they were looked for.
	VEC(struct section_place) places; // Oldest first.
	size_t modules;
	int64_t looked_us;
};

static bool fetch(const struct host *host, uint64_t address, void *buffer, size_t size)
{
	return target_read_all(host->target, address, buffer, size);
}

static void close_modules(struct gdb_jit *jit)
{
	FOR_EACH(place, &jit->places)
		module_unref(TAKE(place->module));
	jit->modules = 0;
}

static void add_places(struct gdb_jit *jit, const struct host *host, const struct entry *entry)
{
	Elf64_Ehdr header;
	if (entry->size > LARGEST_OBJECT || !fetch(host, entry->object, &header, sizeof header) ||
	    !jit_object_is_valid(&header, entry->size))
		return;
	AUTO(free) Elf64_Shdr *sections = xcalloc(header.e_shnum + 1, sizeof *sections);
	fetch(host, entry->object + header.e_shoff, sections, header.e_shnum * sizeof *sections);
	for (const Elf64_Shdr *section = sections; section < sections + header.e_shnum; section++)
		if ((section->sh_flags & SHF_EXECINSTR) && section->sh_size && section->sh_addr &&
		    jit->places.count < MOST_OBJECTS)
			PUSH(&jit->places, { section->sh_addr, section->sh_size, section->sh_offset,
					     entry->object, entry->size });
}

static bool is_newest(const struct registry *registry, uint64_t at, const struct entry *entry)
{
	return at == registry->newest_at && entry->object == registry->newest.object &&
	       entry->size == registry->newest.size;
}

// The JIT changes the list under a lock that cannot be taken from outside. Links that do not agree
// show that, or a cycle, and the next tick tries again.
static void list_new_entries(struct registry *registry, const struct host *host)
{
	struct descriptor descriptor;
	if (!fetch(host, registry->descriptor, &descriptor, sizeof descriptor) ||
	    descriptor.version != 1)
		return;
	struct entry entry;
	for (uint64_t at = descriptor.first_entry, before = 0;
	     at && registry->unread.count < MOST_OBJECTS; before = at, at = entry.next) {
		if (!fetch(host, at, &entry, sizeof entry) ||
		    (before && (entry.previous != before || at == descriptor.first_entry))) {
			registry->unread.count = 0;
			return;
		}
		if (is_newest(registry, at, &entry))
			break;
		PUSH(&registry->unread, entry);
	}
	if (registry->unread.count) {
		registry->newest = registry->unread.items[0];
		registry->newest_at = descriptor.first_entry;
	}
}

static void find_registries(struct gdb_jit *jit, const struct space *space)
{
	jit->generation = space->generation;
	FOR_EACH(mapping, &space->mappings) {
		uint64_t address = exports_find(mapping, "__jit_debug_descriptor").address;
		FOR_EACH(registry, &jit->registries)
			address = registry->descriptor == address ? 0 : address;
		if (address)
			PUSH(&jit->registries, { address });
	}
}

static void catch_up(struct gdb_jit *jit, const struct host *host)
{
	jit->looked_us = host->now_us;
	if (jit->generation != host->space->generation)
		find_registries(jit, host->space);
	if (jit->modules > MOST_MODULES)
		close_modules(jit);
	FOR_EACH(registry, &jit->registries) {
		if (!registry->unread.count)
			list_new_entries(registry, host);
		for (size_t i = 0; registry->unread.count && i < OBJECTS_PER_TICK; i++)
			add_places(jit, host, &registry->unread.items[--registry->unread.count]);
	}
}

static struct module *load(const struct host *host, const struct section_place *place)
{
	AUTO(free) uint8_t *bytes = xmalloc(place->object_size);
	if (!fetch(host, place->object, bytes, place->object_size) ||
	    !jit_object_link(bytes, place->object_size))
		return NULL;
	return module_from_memory(bytes, place->object_size, JIT_MODULE,
				  host->target->identity->uid);
}

static struct section_place *find_place(const struct gdb_jit *jit, uint64_t address)
{
	for (size_t i = jit->places.count; i--;)
		if (address - jit->places.items[i].start < jit->places.items[i].size)
			return &jit->places.items[i];
	return NULL;
}

static enum expansion expand(void *self, struct host *host, const struct frame *frame,
			     struct frames *out)
{
	uint64_t address = frame->pc - !frame->interrupted;
	struct gdb_jit *jit = self;
	if (jit->looked_us != host->now_us)
		catch_up(jit, host);
	struct section_place *place = find_place(jit, address);
	if (place && !place->module && !place->unreadable) {
		place->module = load(host, place);
		place->unreadable = !place->module;
		jit->modules++;
	}
	if (!place || !place->module)
		return jit->places.count ? EXPANSION_UNKNOWN : EXPANSION_NONE;
	frames_add(out, frame,
		   (struct place){ place->module, address - place->start + place->offset });
	return EXPANSION_DONE;
}

// Most processes have no generated code, so nothing is looked for until a sample lands in some.
static void *open_jit(struct host *host)
{
	struct gdb_jit *jit = NEW(struct gdb_jit);
	jit->generation = host->space->generation - 1;
	return jit;
}

static void close_jit(void *self)
{
	struct gdb_jit *jit = self;
	close_modules(jit);
	FOR_EACH(registry, &jit->registries)
		free(registry->unread.items);
	free(jit->registries.items);
	free(jit->places.items);
	free(jit);
}

const struct provider gdb_jit_provider = {
	.detect = open_jit,
	.close = close_jit,
	.expand = expand,
};
