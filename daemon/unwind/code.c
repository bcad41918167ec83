#include "daemon/unwind/code.h"
#include "common/alloc.h"
#include "daemon/arch/registers.h"
#include "daemon/unwind/image.h"
#include "daemon/unwind/table_entries.h"
#include <dwarf.h>
#include <elfutils/libdw.h>
#include <string.h>

enum {
	PAGE = 4096,
	FEWEST_SITES = 256,
	MOST_SITES = 16384,
	LONGEST_FUNCTION = 1 << 20,
};

struct code {
	struct image image;
	bool tables_loaded, functions_listed;
	Dwarf_CFI *eh_frame;
	Dwarf *dwarf; // For .debug_frame.
	struct intervals functions;
	// A cache: each address has one slot. It grows with the number of misses.
	struct site *sites;
	size_t site_slots, site_misses;
};

struct code *code_open(int fd, size_t size)
{
	AUTO(free) struct code *code = NEW(struct code);
	return image_open(&code->image, fd, size) ? TAKE(code) : NULL;
}

void code_free(struct code *code)
{
	if (!code)
		return;
	dwarf_cfi_end(code->eh_frame);
	dwarf_end(code->dwarf);
	image_close(&code->image);
	free(code->functions.items);
	free(code->sites);
	free(code);
}

char *code_identify(const struct code *code)
{
	return image_identify(&code->image);
}

Elf *code_elf(struct code *code)
{
	return image_elf(&code->image);
}

bool code_read(const struct code *code, uint64_t address, void *buffer, size_t size)
{
	return image_read(&code->image, address, buffer, size);
}

bool code_bias(const struct code *code, uint64_t start, uint64_t offset, uint64_t *out)
{
	// lld puts several segments in one page of the file, so the offset alone does not say
	// which this is.
	for (size_t i = 0; i < code->image.header.e_phnum; i++) {
		const Elf64_Phdr *segment = &code->image.segments[i];
		if (segment->p_type == PT_LOAD && (segment->p_flags & PF_X) &&
		    offset >= segment->p_offset / PAGE * PAGE &&
		    offset < segment->p_offset + segment->p_filesz) {
			*out = start - offset + segment->p_offset - segment->p_vaddr;
			return true;
		}
	}
	return false;
}

void code_extent(const struct code *code, uint64_t *start, uint64_t *end)
{
	*start = *end = 0;
	for (size_t i = 0; i < code->image.header.e_phnum; i++) {
		const Elf64_Phdr *segment = &code->image.segments[i];
		if (segment->p_type != PT_LOAD)
			continue;
		if (!*end)
			*start = segment->p_vaddr & -segment->p_align;
		if (!*end || (segment->p_flags & PF_X))
			*end = segment->p_vaddr + segment->p_memsz;
	}
}

static void load_tables(struct code *code)
{
	if (code->tables_loaded)
		return;
	code->tables_loaded = true;
	Elf *elf = code_elf(code);
	code->eh_frame = dwarf_getcfi_elf(elf);
	code->dwarf = elf ? dwarf_begin_elf(elf, DWARF_C_READ, NULL) : NULL;
}

static bool is_based_on_fp(const Dwarf_Op *op)
{
	return op->atom == DW_OP_breg0 + REGISTER_FP ||
	       (op->atom == DW_OP_bregx && op->number == REGISTER_FP);
}

static bool is_signal_trampoline(const struct code *code, uint64_t address)
{
	char bytes[sizeof ARCH_SIGNAL_TRAMPOLINE - 1];
	return code_read(code, address, bytes, sizeof bytes) &&
	       !memcmp(bytes, ARCH_SIGNAL_TRAMPOLINE, sizeof bytes);
}

static void read_rule(struct code *code, struct site *site)
{
	load_tables(code);
	AUTO(free) Dwarf_Frame *rule = NULL;
	if (dwarf_cfi_addrframe(code->eh_frame, site->address, &rule) &&
	    dwarf_cfi_addrframe(dwarf_getcfi(code->dwarf), site->address, &rule)) {
		site->is_signal_frame = is_signal_trampoline(code, site->address + 1);
		return;
	}
	site->has_rule = true;
	int return_register = dwarf_frame_info(rule, NULL, NULL, &site->is_signal_frame);
	Dwarf_Op room[3], *ops;
	size_t count;
	// No operations mean "undefined" with `ops` set, and "unchanged" without.
	site->is_outermost =
		!dwarf_frame_register(rule, return_register, room, &ops, &count) && !count && ops;
	site->needs_fp = !dwarf_frame_cfa(rule, &ops, &count) && count && is_based_on_fp(ops);
}

struct site *code_site(struct code *code, uint64_t address)
{
	if (2 * code->site_misses >= code->site_slots && code->site_slots < MOST_SITES) {
		code->site_slots = code->site_slots ? 4 * code->site_slots : FEWEST_SITES;
		code->site_misses = 0;
		free(code->sites);
		code->sites = xcalloc(code->site_slots, sizeof *code->sites);
	}
	struct site *site = &code->sites[(address * 0x9e3779b97f4a7c15 >> 40) % code->site_slots];
	if (site->address != address) {
		*site = (struct site){ .address = address, .seen_size = SIZE_UNKNOWN };
		read_rule(code, site);
		code->site_misses++;
	}
	return site;
}

static bool read_for_way_out(const void *code, uint64_t address, void *buffer, size_t size)
{
	return code_read(code, address, buffer, size);
}

struct site *code_way_out(struct code *code, uint64_t address, bool interrupted)
{
	struct site *site = code_site(code, address);
	uint64_t pc = address + !interrupted;
	if (site->way_out_pc != pc) {
		site->way_out_pc = pc;
		site->way_out = way_out_find(read_for_way_out, code, pc, !interrupted);
		site->is_outermost = !site->way_out.found && !interrupted &&
				     way_out_is_exit(read_for_way_out, code, pc);
	}
	return site;
}

bool code_function(struct code *code, uint64_t address, uint64_t *start, uint64_t *end)
{
	if (!code->functions_listed) {
		code->functions_listed = true;
		table_entries_read(code_elf(code), &code->functions);
	}
	const struct interval *found = intervals_find(&code->functions, address);
	if (found) {
		*start = found->start;
		*end = found->end;
	}
	return found;
}

uint8_t *code_read_function(struct code *code, uint64_t address, size_t *size)
{
	uint64_t start, end;
	if (!code_function(code, address, &start, &end) || address - start > LONGEST_FUNCTION)
		return NULL;
	*size = address + 1 - start;
	AUTO(free) uint8_t *bytes = xmalloc(*size);
	return code_read(code, start, bytes, *size) ? TAKE(bytes) : NULL;
}
