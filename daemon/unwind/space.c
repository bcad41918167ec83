#include "daemon/unwind/space.h"
#include "common/clock.h"
#include "common/text.h"
#include "daemon/arch/registers.h"
#include "daemon/unwind/code.h"
#include "daemon/unwind/modules.h"

enum {
	READ_COST_SHARE = 20
};

void space_clear(struct space *space)
{
	dwfl_end(space->dwfl);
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

static struct mapping make_mapping(const struct map_line *line, struct module *module)
{
	struct mapping mapping = { .start = line->start,
				   .end = line->end,
				   .module = module,
				   .offset = line->offset,
				   .inode = line->inode,
				   .path = xstrdup(line->path) };
	if (module->code && !code_bias(module->code, line->start, line->offset, &mapping.bias)) {
		mapping.module = module_named(module->path);
		module_unref(module);
	}
	return mapping;
}

// Returns how many of the ELF mappings are new.
static size_t fill(struct space *fresh, const struct space *old, const struct maps *maps)
{
	size_t added = 0;
	FOR_EACH(line, &maps->lines) {
		if (!line->executable)
			continue;
		const struct mapping *same = find_same(old, line);
		struct mapping mapping =
			make_mapping(line, same ? module_ref(same->module)
						: modules_find(old->target, line, maps));
		mapping.permanent = is_permanent(line->path, old->target->identity->executable);
		PUSH(&fresh->mappings, mapping);
		added += !same;
	}
	return added;
}

bool space_refresh(struct space *space)
{
	if (clock_us(CLOCK_MONOTONIC) - space->read_us < READ_COST_SHARE * space->read_cost_us)
		return false;
	int64_t began_us = clock_us(CLOCK_THREAD_CPUTIME_ID);
	AUTO(maps_clear) struct maps maps = { 0 };
	if (!space->target->ops->maps(space->target, &maps))
		return false;
	struct space fresh = { space->target,
			       .read_cost_us = clock_us(CLOCK_THREAD_CPUTIME_ID) - began_us };
	bool changed = fill(&fresh, space, &maps) || fresh.mappings.count != space->mappings.count;
	fresh.generation = space->generation + changed;
	fresh.read_us = clock_us(CLOCK_MONOTONIC);
	if (!changed)
		fresh.dwfl = TAKE(space->dwfl);
	space_clear(space);
	*space = fresh;
	return changed;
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

static int share_elf(Dwfl_Module *unused, void **module, const char *name, Dwarf_Addr base,
		     char **file_name, Elf **elf)
{
	Elf *own = code_elf(((struct module *)*module)->code);
	*elf = own ? elf_begin(-1, ELF_C_READ, own) : NULL;
	return -1;
}

static int find_no_debuginfo(Dwfl_Module *unused, void **module, const char *name, Dwarf_Addr base,
			     const char *file_name, const char *link, GElf_Word crc, char **found)
{
	return -1;
}

// libdw takes the architecture from an ELF file that has to outlive every module.
static Elf *architecture(void)
{
	static Elf64_Ehdr header = {
		.e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB,
			     EV_CURRENT },
		.e_machine = ARCH_ELF_MACHINE,
	};
	static Elf *elf;
	if (!elf && elf_version(EV_CURRENT))
		elf = elf_memory((char *)&header, sizeof header);
	return elf;
}

static void report(Dwfl *dwfl, const struct mapping *mapping)
{
	uint64_t start, end;
	code_extent(mapping->module->code, &start, &end);
	Dwfl_Module *reported = dwfl_report_module(dwfl, mapping->module->build_id,
						   start + mapping->bias, end + mapping->bias);
	void **userdata;
	if (dwfl_module_info(reported, &userdata, NULL, NULL, NULL, NULL, NULL, NULL))
		*userdata = mapping->module;
}

Dwfl *space_dwfl(struct space *space, const Dwfl_Thread_Callbacks *callbacks)
{
	static const Dwfl_Callbacks files = { .find_elf = share_elf,
					      .find_debuginfo = find_no_debuginfo };
	if (space->dwfl)
		return space->dwfl;
	Dwfl *dwfl = dwfl_begin(&files);
	FOR_EACH(mapping, &space->mappings)
		if (dwfl && mapping->module->code)
			report(dwfl, mapping);
	if (dwfl && !dwfl_report_end(dwfl, NULL, NULL) &&
	    dwfl_attach_state(dwfl, architecture(), 1, callbacks, space))
		return space->dwfl = dwfl;
	dwfl_end(dwfl);
	return NULL;
}
