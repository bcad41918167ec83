// The GDB JIT interface: a list of ELF objects in the process's memory, with the newest first.
#include "daemon/runtimes/exports.h"
#include "daemon/runtimes/jit/loaded.h"
#include "daemon/runtimes/jit/object.h"
#include "daemon/runtimes/provider.h"
#include <string.h>

enum {
	MOST_OBJECTS = 1 << 18,
	SECTIONS_PER_READ = 16, // That many are searched in the time of one read of the process.
};

// These two are as GDB's manual declares them.
struct descriptor {
	uint32_t version, action;
	uint64_t relevant_entry, first_entry;
};

struct entry {
	uint64_t next, previous, object, size;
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
	VEC(struct jit_section) sections; // Oldest first.
	struct jit_loaded loaded;
	int64_t looked_us;
};

// Half of it is left for the frames that are waiting to be named.
static bool has_budget_to_spare(const struct host *host)
{
	return host->remote->budget > REMOTE_BUDGET / 2;
}

static void add_sections(struct gdb_jit *jit, const struct host *host, const struct entry *entry)
{
	Elf64_Ehdr header;
	if (entry->size > JIT_LARGEST_OBJECT ||
	    !remote_fetch(host->remote, entry->object, &header, sizeof header) ||
	    !jit_object_is_valid(&header, entry->size))
		return;
	AUTO(free) Elf64_Shdr *sections = xcalloc(header.e_shnum + 1, sizeof *sections);
	remote_fetch(host->remote, entry->object + header.e_shoff, sections,
		     header.e_shnum * sizeof *sections);
	for (const Elf64_Shdr *section = sections; section < sections + header.e_shnum; section++)
		if ((section->sh_flags & SHF_EXECINSTR) && section->sh_size && section->sh_addr &&
		    jit->sections.count < MOST_OBJECTS)
			PUSH(&jit->sections, { section->sh_addr, section->sh_size,
					       section - sections, entry->object, entry->size });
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
	FOR_EACH(registry, &jit->registries) {
		if (!registry->unread.count || registry->next_at)
			list_new_entries(registry, host);
		while (registry->unread.count && !registry->next_at && has_budget_to_spare(host))
			add_sections(jit, host, &registry->unread.items[--registry->unread.count]);
	}
}

static struct jit_section *find_section(const struct gdb_jit *jit, uint64_t address)
{
	for (size_t i = jit->sections.count; i--;)
		if (address - jit->sections.items[i].start < jit->sections.items[i].size)
			return &jit->sections.items[i];
	return NULL;
}

static enum expansion expand(void *self, struct host *host, const struct frame *frame,
			     struct frames *out)
{
	uint64_t address = frame->pc - !frame->interrupted;
	struct gdb_jit *jit = self;
	if (jit->looked_us != host->now_us)
		catch_up(jit, host);
	bool affordable = remote_charge(host->remote, jit->sections.count / SECTIONS_PER_READ);
	const struct jit_section *section = affordable ? find_section(jit, address) : NULL;
	if (section && jit_loaded_add(&jit->loaded, host, section) &&
	    jit_loaded_expand(&jit->loaded, host, frame, out))
		return EXPANSION_DONE;
	return EXPANSION_UNKNOWN;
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
	jit_loaded_clear(&jit->loaded);
	FOR_EACH(registry, &jit->registries)
		free(registry->unread.items);
	free(jit->registries.items);
	free(jit->sections.items);
	free(jit);
}

const struct provider gdb_jit_provider = {
	.detect = open_jit,
	.close = close_jit,
	.expand = expand,
};
