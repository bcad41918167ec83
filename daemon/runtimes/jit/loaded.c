#include "daemon/runtimes/jit/loaded.h"
#include "daemon/elf/inflate.h"
#include "daemon/runtimes/jit/object.h"
#include <string.h>
#include <sys/param.h>

enum {
	MOST_MODULES = 128, // Each has a descriptor.
	MOST_BYTES = 256 << 20,
	BYTES_PER_READ = 32, // That many are loaded in the time of one read of the process.
};

struct jit_loaded_section {
	struct jit_section section;
	struct module *module; // NULL if it could not be loaded.
	uint64_t offset; // The module's address for the start of the section.
	bool replaced; // It is kept only because frames of this tick may borrow the module.
};

void jit_loaded_clear(struct jit_loaded *loaded)
{
	FOR_EACH(known, &loaded->sections)
		module_unref(known->module);
	free(loaded->sections.items);
	*loaded = (struct jit_loaded){ 0 };
}

// Frames borrow the modules until the next tick.
static void trim(struct jit_loaded *loaded, int64_t now_us)
{
	if (loaded->trimmed_us != now_us &&
	    (loaded->sections.count > MOST_MODULES || loaded->bytes > MOST_BYTES))
		jit_loaded_clear(loaded);
	loaded->trimmed_us = now_us;
}

static void load(struct jit_loaded_section *known, struct target *target)
{
	const struct jit_section *section = &known->section;
	size_t size = section->object_size;
	AUTO(free) uint8_t *bytes = xmalloc(size + 1);
	if (!target_read_all(target, section->object, bytes, size))
		return;
	if (section->inflated_size) {
		AUTO(free) uint8_t *packed = bytes;
		size = section->inflated_size;
		bytes = xmalloc(size);
		if (!inflate_exactly(cursor_over(packed, section->object_size), bytes, size))
			return;
	}
	known->offset = jit_object_find_code(bytes, size, section->index, section->size);
	if (known->offset && jit_object_link(bytes, size))
		known->module = module_from_memory(bytes, size, JIT_MODULE, target->identity->uid);
}

bool jit_loaded_add(struct jit_loaded *loaded, const struct host *host,
		    const struct jit_section *section)
{
	trim(loaded, host->now_us);
	FOR_EACH(known, &loaded->sections) {
		const struct jit_section *old = &known->section;
		if (!known->replaced && !memcmp(old, section, sizeof *section))
			return known->module;
		known->replaced |= old->start - section->start < section->size ||
				   section->start - old->start < old->size;
	}
	size_t size = MAX(section->object_size, section->inflated_size);
	if (size > JIT_LARGEST_OBJECT || !remote_charge(host->remote, size / BYTES_PER_READ))
		return false;
	struct jit_loaded_section added = { *section };
	load(&added, host->target);
	PUSH(&loaded->sections, added);
	loaded->bytes += size;
	return added.module;
}

bool jit_loaded_expand(struct jit_loaded *loaded, const struct host *host,
		       const struct frame *frame, struct frames *out)
{
	trim(loaded, host->now_us);
	FOR_EACH(known, &loaded->sections) {
		uint64_t offset = frame->pc - !frame->interrupted - known->section.start;
		if (offset < known->section.size && known->module && !known->replaced) {
			frames_add(out, frame,
				   (struct place){ known->module, known->offset + offset });
			return true;
		}
	}
	return false;
}
