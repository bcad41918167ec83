#include "daemon/unwind/code.h"
#include "common/alloc.h"
#include "daemon/arch/instructions.h"
#include "daemon/unwind/cfi.h"
#include "daemon/unwind/way_out.h"
#include <pthread.h>
#include <stdatomic.h>
#include <sys/param.h>

enum {
	FEWEST_SITES = 64,
	MOST_SITES = 16384,
	LONGEST_FUNCTION = 1 << 20,
	LONGEST_EPILOGUE = 64,
	LONGEST_START = 96, // That of glibc 2.17 has no table on aarch64.
};

struct code {
	struct image image;
	_Atomic(struct unwind_table *) table; // NULL until it is needed.
	// A cache: each address has one slot. It grows with the number of misses.
	pthread_mutex_t lock;
	struct site *sites;
	size_t site_slots, site_misses;
};

struct code *code_open(int fd)
{
	AUTO(free) struct code *code = NEW(struct code);
	pthread_mutex_init(&code->lock, NULL);
	return image_open(&code->image, fd) ? TAKE(code) : NULL;
}

void code_free(struct code *code)
{
	if (!code)
		return;
	unwind_table_free(code->table);
	image_close(&code->image);
	free(code->sites);
	free(code);
}

const struct image *code_image(const struct code *code)
{
	return &code->image;
}

bool code_read(const struct code *code, uint64_t address, void *buffer, size_t size)
{
	return image_read(&code->image, address, buffer, size);
}

bool code_bias(const struct code *code, uint64_t start, uint64_t offset, uint64_t *out)
{
	// lld puts several segments in one page of the file, so the offset alone does not say
	// which this is. A core may come from a machine with other pages than this one's.
	uint64_t page = ARCH_LARGEST_PAGE;
	FOR_EACH(segment, &code->image.segments)
		if (segment->p_type == PT_LOAD && (segment->p_flags & PF_X) &&
		    offset >= segment->p_offset / page * page &&
		    offset < segment->p_offset + segment->p_filesz) {
			*out = start - offset + segment->p_offset - segment->p_vaddr;
			return true;
		}
	return false;
}

// Two threads may both read it, which wastes a little and keeps neither waiting for the other.
static const struct unwind_table *table_of(struct code *code)
{
	struct unwind_table *none = NULL, *table = code->table;
	if (table)
		return table;
	table = unwind_table_read(&code->image);
	if (!atomic_compare_exchange_strong(&code->table, &none, table))
		unwind_table_free(table);
	return code->table;
}

struct cursor code_expressions(struct code *code)
{
	return unwind_table_bytes(table_of(code));
}

static struct site *slot_of(const struct code *code, uint64_t address)
{
	return &code->sites[(address * 0x9e3779b97f4a7c15 >> 40) % code->site_slots];
}

void code_remember(struct code *code, const struct site *site)
{
	pthread_mutex_lock(&code->lock);
	if (2 * code->site_misses >= code->site_slots && code->site_slots < MOST_SITES) {
		code->site_slots = code->site_slots ? 4 * code->site_slots : FEWEST_SITES;
		code->site_misses = 0;
		free(code->sites);
		code->sites = xcalloc(code->site_slots, sizeof *code->sites);
	}
	struct site *slot = slot_of(code, site->address);
	code->site_misses += slot->address != site->address;
	*slot = *site;
	pthread_mutex_unlock(&code->lock);
}

struct site code_site(struct code *code, uint64_t address)
{
	pthread_mutex_lock(&code->lock);
	struct site site = code->sites ? *slot_of(code, address) : (struct site){ 0 };
	pthread_mutex_unlock(&code->lock);
	if (address && site.address == address)
		return site;

	site = (struct site){ .address = address, .seen_size = SIZE_UNKNOWN };
	struct cursor expressions = code_expressions(code);
	struct unwind_entry entry;
	uint8_t bytes[IDIOM_BYTES];
	if (unwind_table_find(table_of(code), address, &entry) &&
	    cfi_rule(&entry, expressions, address, &site.rule)) {
		site.in_table = site.has_rule = true;
		site.is_signal_frame = entry.is_signal_frame;
		site.is_outermost = site.rule.kind[REGISTER_PC] == RULE_LOST;
		site.needs_fp = cfi_cfa_needs(&site.rule, expressions, REGISTER_FP);
	} else if (code_read(code, address + 1, bytes, sizeof bytes)) {
		site.is_signal_frame = instructions_end_signal(bytes);
	}
	code_remember(code, &site);
	return site;
}

static bool read_for_way_out(const void *code, uint64_t address, void *buffer, size_t size)
{
	return code_read(code, address, buffer, size);
}

// Whether the code runs straight on to a return, or to a jump out of its function.
static bool is_leaving(struct code *code, uint64_t pc)
{
	uint8_t bytes[LONGEST_EPILOGUE];
	uint64_t offset, start, end;
	size_t size = MIN(image_locate(&code->image, pc, &offset), sizeof bytes);
	if (!code_read(code, pc, bytes, size) || !code_function(code, pc, &start, &end))
		return false;
	for (size_t at = 0;;) {
		struct instruction next = instructions_decode(bytes + at, size - at, pc + at);
		if (!next.length || next.flow != FLOW_NEXT)
			return next.flow == FLOW_RETURN || (next.flow == FLOW_JUMP && next.target &&
							    next.target - start >= end - start);
		at += next.length;
	}
}

// With a link register, a table may describe only a function's body, as those of LLVM 14 do. In the
// prologue it then still has the rule of the entry, and in the epilogue that of the body.
static void mend_edges(struct code *code, struct site *site)
{
	const struct rule *table = &site->rule;
	bool is_by_sp = table->cfa_register == REGISTER_SP;
	struct rule found;
	if (site->is_signal_frame || site->is_outermost ||
	    !((is_by_sp && !table->cfa_offset) || is_leaving(code, site->address)) ||
	    !way_out_find(read_for_way_out, code, site->address, false, &found))
		return;
	if (is_by_sp ? found.cfa_offset != table->cfa_offset
		     : found.kind[REGISTER_FP] != RULE_SAVED) {
		site->rule = found;
		site->needs_fp = false;
	}
}

struct site code_way_out(struct code *code, uint64_t address, bool interrupted)
{
	struct site site = code_site(code, address);
	uint64_t pc = address + !interrupted;
	if ((site.in_table && !(ARCH_HAS_LINK && interrupted)) || site.way_out_pc == pc)
		return site;
	site.way_out_pc = pc;
	if (site.in_table) {
		mend_edges(code, &site);
	} else {
		site.has_rule = way_out_find(read_for_way_out, code, pc, !interrupted, &site.rule);
		bool is_start = pc - code->image.header.e_entry < LONGEST_START;
		site.is_outermost = !site.has_rule && !interrupted &&
				    (is_start || way_out_is_exit(read_for_way_out, code, pc));
	}
	code_remember(code, &site);
	return site;
}

bool code_function(struct code *code, uint64_t address, uint64_t *start, uint64_t *end)
{
	struct unwind_entry entry;
	if (!unwind_table_find(table_of(code), address, &entry))
		return false;
	*start = entry.start;
	*end = entry.end;
	return true;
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

void code_widest_gap(struct code *code, uint64_t *start, uint64_t *end)
{
	unwind_table_widest_gap(table_of(code), start, end);
}
