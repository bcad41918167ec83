#include "daemon/unwind/space.h"
#include "common/clock.h"
#include "common/text.h"
#include "daemon/unwind/budget.h"
#include "daemon/unwind/code.h"
#include "daemon/unwind/modules.h"

enum {
	READ_COST_SHARE = 20,
	FIRST_ROUNDS = 8,
	MOST_FILES = 4096, // Each takes a descriptor.
};

void space_clear(struct space *space)
{
	FOR_EACH(mapping, &space->mappings) {
		module_unref(mapping->module);
		free(mapping->path);
	}
	free(space->mappings.items);
	*space = (struct space){ space->target, .generation = space->generation + 1 };
}

static int compare_address(const void *key, const void *item)
{
	uint64_t address = *(const uint64_t *)key;
	const struct mapping *mapping = item;
	return address < mapping->start ? -1 : address >= mapping->end;
}

const struct mapping *space_find(const struct space *space, uint64_t address)
{
	if (!space->mappings.count)
		return NULL;
	return bsearch(&address, space->mappings.items, space->mappings.count,
		       sizeof(struct mapping), compare_address);
}

static const struct mapping *find_same(const struct space *space, const struct map_line *line)
{
	const struct mapping *old = space_find(space, line->start);
	bool same = old && old->start == line->start && old->end == line->end &&
		    old->inode == line->inode && old->offset == line->offset;
	// A file that has been deleted or renamed is still the one that we opened.
	return same && (old->module->is_elf || text_equal(old->path, line->path)) ? old : NULL;
}

static bool is_permanent(const char *path, const char *executable)
{
	return path[0] != '/' || text_equal(path, executable) || strstr(path, "/libc.so") ||
	       strstr(path, "/ld-");
}

bool space_refresh(struct space *space)
{
	if (clock_us(CLOCK_MONOTONIC) - space->read_us < READ_COST_SHARE * space->read_cost_us)
		return false;
	struct target *target = space->target;
	int64_t began_us = clock_us(CLOCK_THREAD_CPUTIME_ID);
	AUTO(maps_clear) struct maps maps = { 0 };
	if (!target->ops->maps(target, &maps))
		return false;
	struct space fresh = { target, .copied_bytes = space->copied_bytes,
			       .read_cost_us = clock_us(CLOCK_THREAD_CPUTIME_ID) - began_us };
	struct budget budget = { 0 };
	size_t added = 0, files = 0;
	FOR_EACH(mapping, &space->mappings)
		files += mapping->module->is_elf;
	const struct map_line *opened = NULL; // The last whose module was looked for.
	AUTO(module_unref) struct module *found = NULL;
	FOR_EACH(line, &maps.lines) {
		if (!line->executable)
			continue;
		const struct mapping *same = find_same(space, line);
		bool is_opened = opened && opened->inode == line->inode &&
				 opened->device == line->device &&
				 text_equal(opened->path, line->path);
		if (!same && !is_opened) {
			// What is left out for lack of time is taken up by a later refresh.
			if (line->inode && budget_is_spent(&budget))
				continue;
			module_unref(found);
			found = line->inode && files >= MOST_FILES
					? module_named(line->path)
					: modules_find(target, line, &maps, &fresh.copied_bytes);
			files += found->is_elf;
			opened = line;
		}
		added += !same;
		struct mapping mapping = {
			.start = line->start,
			.end = line->end,
			.offset = line->offset,
			.inode = line->inode,
			.path = xstrdup(line->path),
			.readable = line->readable,
			.permanent = is_permanent(line->path, target->identity->executable),
		};
		struct module *module = same ? same->module : found;
		bool fits = !module->code ||
			    code_bias(module->code, line->start, line->offset, &mapping.bias);
		mapping.module = fits ? module_ref(module) : module_named(module->path);
		PUSH(&fresh.mappings, mapping);
	}
	fresh.is_partial = budget.is_spent;
	if (fresh.is_partial)
		fresh.read_cost_us = clock_us(CLOCK_THREAD_CPUTIME_ID) - began_us;
	bool changed = added || fresh.mappings.count != space->mappings.count;
	fresh.generation = space->generation + changed;
	fresh.read_us = clock_us(CLOCK_MONOTONIC);
	space_clear(space);
	*space = fresh;
	return changed;
}

void space_load(struct space *space)
{
	for (int round = 0; round < FIRST_ROUNDS && (!round || space->is_partial); round++) {
		space->read_cost_us = 0;
		space_refresh(space);
	}
}

bool space_still_maps(struct space *space, uint64_t address, int64_t now_us)
{
	struct mapping *mapping = (struct mapping *)space_find(space, address);
	if (!mapping || mapping->permanent || mapping->checked_us == now_us)
		return true;
	if (!space->target->ops->still_maps(space->target, mapping->start, mapping->end,
					    mapping->path))
		return false;
	mapping->checked_us = now_us;
	return true;
}

bool space_read_code(const struct space *space, uint64_t address, void *buffer, size_t size)
{
	const struct mapping *mapping = space_find(space, address);
	if (mapping && mapping->module->code)
		return code_read(mapping->module->code, address - mapping->bias, buffer, size);
	return mapping && target_read_all(space->target, address, buffer, size);
}
