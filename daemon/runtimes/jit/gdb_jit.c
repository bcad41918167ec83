// The GDB JIT interface: a list of ELF objects in the process's memory, with the newest first.
// An object that a sample lands in becomes a module, which the symbol worker names like any other.
#include "daemon/runtimes/exports.h"
#include "daemon/runtimes/jit/object.h"
#include "daemon/runtimes/provider.h"
#include <string.h>

enum {
	MOST_OBJECTS = 1 << 18,
	PLACES_PER_READ = 16, // That many are searched in the time of one read of the process.
	LARGEST_OBJECT = 64 << 20,
	MOST_MODULES = 128, // Each has a descriptor.
	MOST_MODULE_BYTES = 256 << 20,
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
	uint64_t first_at, last_at, next_at; // Of the listing under way, if `next_at` is not 0.
	VEC(struct entry) unread; // Newest first.
};

struct gdb_jit {
	VEC(struct registry) registries;
	unsigned generation; // Of the space, when they were looked for.
	VEC(struct section_place) places; // Oldest first.
	size_t modules, module_bytes;
	int64_t looked_us;
};

static void close_modules(struct gdb_jit *jit)
{
	FOR_EACH(place, &jit->places)
		module_unref(TAKE(place->module));
	jit->modules = jit->module_bytes = 0;
}

// Half of it is left for the frames that are waiting to be named.
static bool has_budget_to_spare(const struct host *host)
{
	return host->remote->budget > REMOTE_BUDGET / 2;
}

static void add_places(struct gdb_jit *jit, const struct host *host, const struct entry *entry)
{
	Elf64_Ehdr header;
	if (entry->size > LARGEST_OBJECT ||
	    !remote_fetch(host->remote, entry->object, &header, sizeof header) ||
	    !jit_object_is_valid(&header, entry->size))
		return;
	AUTO(free) Elf64_Shdr *sections = xcalloc(header.e_shnum + 1, sizeof *sections);
	remote_fetch(host->remote, entry->object + header.e_shoff, sections,
		     header.e_shnum * sizeof *sections);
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
	if (!registry->next_at &&
	    remote_fetch(host->remote, registry->descriptor, &descriptor, sizeof descriptor) &&
	    descriptor.version == 1)
		registry->first_at = registry->next_at = descriptor.first_entry;
	while (registry->next_at && has_budget_to_spare(host)) {
		struct entry entry;
		uint64_t at = registry->next_at;
		registry->next_at = 0;
		if (!remote_fetch(host->remote, at, &entry, sizeof entry) ||
		    (registry->unread.count &&
		     (entry.previous != registry->last_at || at == registry->first_at))) {
			registry->unread.count = 0;
		} else if (!is_newest(registry, at, &entry) &&
			   registry->unread.count < MOST_OBJECTS) {
			PUSH(&registry->unread, entry);
			registry->last_at = at;
			registry->next_at = entry.next;
		}
	}
	if (registry->unread.count && !registry->next_at) {
		registry->newest = registry->unread.items[0];
		registry->newest_at = registry->first_at;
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
	if (jit->modules > MOST_MODULES || jit->module_bytes > MOST_MODULE_BYTES)
		close_modules(jit);
	FOR_EACH(registry, &jit->registries) {
		if (!registry->unread.count || registry->next_at)
			list_new_entries(registry, host);
		while (registry->unread.count && !registry->next_at && has_budget_to_spare(host))
			add_places(jit, host, &registry->unread.items[--registry->unread.count]);
	}
}

static struct module *load(const struct host *host, const struct section_place *place)
{
	AUTO(free) uint8_t *bytes = xmalloc(place->object_size);
	if (!target_read_all(host->target, place->object, bytes, place->object_size) ||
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
	bool affordable = remote_charge(host->remote, jit->places.count / PLACES_PER_READ);
	struct section_place *place = affordable ? find_place(jit, address) : NULL;
	if (place && !place->module && !place->unreadable &&
	    remote_charge(host->remote, place->object_size / 32)) {
		place->module = load(host, place);
		place->unreadable = !place->module;
		jit->modules++;
		jit->module_bytes += place->object_size;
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
