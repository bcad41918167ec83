#include "daemon/unwind/outline.h"
#include "common/background.h"
#include "common/map.h"
#include "daemon/unwind/code.h"
#include <sys/param.h>

enum {
	WORD = 8,
	LONGEST_STUB = 24,
	LONGEST_FUNCTION = 1 << 20,
	LONGEST_WITHOUT_TABLE = 16 << 10,
	MOST_KEPT = 2048,
};

struct kept_outlines {
	pthread_mutex_t lock;
	struct map by_address;
};

// The state of a pass through a function, in the order of its addresses.
struct sweep {
	struct outline *outline;
	bool has_bounds;
	bool link_is_saved;
	bool is_leaving; // It has restored the link register since the last jump.
	bool sp_is_computed;
	uint64_t furthest; // That a branch has led.
};

// The offset of the link register, if it is among those spilled; or -1.
static int64_t find_link(const struct spill *spill, int64_t sp_change)
{
	for (unsigned i = 0; i < spill->count; i++)
		if (spill->registers[i] == REGISTER_LINK)
			return spill->offset + (int64_t)i * WORD - MIN(sp_change, 0);
	return -1;
}

static void note_jump(struct sweep *sweep, const struct instruction *jump)
{
	struct outline *outline = sweep->outline;
	bool has_frame = sweep->link_is_saved && !sweep->is_leaving;
	bool is_inside = jump->target >= outline->start && jump->target < outline->end;
	if (is_inside && (sweep->has_bounds || has_frame || jump->flow == FLOW_BRANCH))
		sweep->furthest = MAX(sweep->furthest, jump->target);
	else if ((jump->target || jump->slot) && outline->exit_count < MOST_EXITS)
		outline->exits[outline->exit_count++] = (struct exit){ jump->target, jump->slot };
	else // With a frame it is a switch, whose cases only the bounds are sure to take in.
		outline->is_open |= jump->target || !has_frame || !sweep->has_bounds;
}

// False at the function's end, which *at then is.
static bool sweep_over(struct sweep *sweep, const struct instruction *next, uint64_t *at)
{
	struct outline *outline = sweep->outline;
	bool may_end = !sweep->has_bounds && *at >= sweep->furthest;
	int64_t link = find_link(&next->saves, next->sp_change);
	if (link >= 0 && outline->calls && sweep->link_is_saved && may_end && *at > sweep->furthest)
		return false; // The last call does not return, and this is the next prologue.
	if (link >= 0) {
		sweep->sp_is_computed |= sweep->link_is_saved && link != outline->link_offset;
		sweep->link_is_saved = true;
		outline->link_offset = link;
	} else if (!outline->calls && !sweep->is_leaving) {
		outline->link_offset -= MIN(next->sp_change, 0);
	}
	sweep->sp_is_computed |= next->sp_effect != SP_ADDS;
	sweep->is_leaving |= find_link(&next->restores, 0) >= 0;
	outline->calls |= next->flow == FLOW_CALL;
	if (next->flow == FLOW_JUMP || next->flow == FLOW_BRANCH)
		note_jump(sweep, next);
	*at += next->length;
	bool stops =
		next->flow == FLOW_JUMP || next->flow == FLOW_RETURN || next->flow == FLOW_TRAP;
	sweep->is_leaving &= !stops;
	return next->length && (!stops || sweep->has_bounds || *at <= sweep->furthest);
}

// In the module's addresses.
static struct outline read_outline(struct code *code, uint64_t address)
{
	struct outline outline = { address, address + LONGEST_WITHOUT_TABLE };
	uint8_t stub[LONGEST_STUB];
	uint64_t slot = code_read(code, address, stub, sizeof stub)
				? instructions_stub_slot(stub, sizeof stub, address)
				: 0;
	if (slot) // One entry of a table may cover all of a PLT.
		return (struct outline){ address,
					 address + instructions_stub_size(stub, sizeof stub),
					 .exit_count = 1, .exits = { { .slot = slot } } };
	struct sweep sweep = { &outline,
			       code_function(code, address, &outline.start, &outline.end) };
	uint64_t offset, at = outline.start;
	size_t size = MIN(MIN(outline.end - at, LONGEST_FUNCTION),
			  image_locate(code_image(code), at, &offset));
	AUTO(free) uint8_t *bytes = size ? image_load(code_image(code), offset, size) : NULL;
	struct decoder decoder = { 0 };
	for (bool more = bytes; more;) {
		size_t done = at - outline.start;
		struct instruction next =
			instructions_decode_next(&decoder, bytes + done, size - done, at);
		more = sweep_over(&sweep, &next, &at);
	}
	outline.end = at;
	if (sweep.sp_is_computed || !sweep.link_is_saved)
		outline.link_offset = LINK_ANYWHERE;
	return outline;
}

static void *make_kept(struct module *module)
{
	struct kept_outlines *kept = NEW(struct kept_outlines);
	pthread_mutex_init(&kept->lock, NULL);
	return kept;
}

static void free_kept(void *made)
{
	map_clear(&((struct kept_outlines *)made)->by_address);
	free(made);
}

static struct outline outline_of(struct module *module, uint64_t address)
{
	static const struct derivation derivation = { make_kept, free_kept };
	struct kept_outlines *kept = (struct kept_outlines *)module_derive(module, &derivation);
	{
		LOCK_SCOPE(&kept->lock);
		const struct outline *known = MAP_FIND(&kept->by_address, address);
		if (known)
			return *known;
	}
	struct outline outline = read_outline(module->code, address);
	LOCK_SCOPE(&kept->lock);
	if (kept->by_address.count == MOST_KEPT)
		map_clear(&kept->by_address);
	*MAP_GET(&kept->by_address, address, struct outline) = outline;
	return outline;
}

bool outline_find(const struct space *space, uint64_t address, struct outline *out)
{
	const struct mapping *mapping = space_find(space, address);
	if (!mapping || !mapping->module->code)
		return false;
	*out = outline_of(mapping->module, address - mapping->bias);
	out->start += mapping->bias;
	out->end += mapping->bias;
	for (struct exit *exit = out->exits; exit < out->exits + out->exit_count; exit++)
		*(exit->target ? &exit->target : &exit->slot) += mapping->bias;
	return true;
}

uint64_t outline_destination(const struct space *space, uint64_t target, uint64_t slot)
{
	if (slot && !target_read_all(space->target, slot, &target, sizeof target))
		return 0;
	return arch_strip(target);
}

static bool has_reached(const struct reach *reach, uint64_t pc)
{
	for (size_t i = 0; i < reach->count; i++)
		if (pc >= reach->functions[i].start && pc < reach->functions[i].end)
			return true;
	return false;
}

static void add_function(const struct space *space, uint64_t address, struct reach *reach)
{
	if (has_reached(reach, address))
		return;
	if (reach->count < MOST_REACHED &&
	    outline_find(space, address, &reach->functions[reach->count]))
		reach->is_open |= reach->functions[reach->count++].is_open;
	else
		reach->is_open = true;
}

void outline_reach(const struct space *space, uint64_t entry, struct reach *out)
{
	out->count = 0;
	out->is_open = false;
	add_function(space, entry, out);
	for (size_t i = 0; i < out->count; i++)
		for (size_t j = 0; j < out->functions[i].exit_count; j++) {
			struct exit exit = out->functions[i].exits[j];
			add_function(space, outline_destination(space, exit.target, exit.slot),
				     out);
		}
}

enum call_fit outline_check(const struct space *space, uint64_t entry, uint64_t pc)
{
	struct reach reach;
	outline_reach(space, entry, &reach);
	if (has_reached(&reach, pc))
		return CALL_CERTAIN;
	return reach.is_open ? CALL_POSSIBLE : CALL_ELSEWHERE;
}

enum call_fit outline_check_return(const struct space *space, uint64_t return_address, uint64_t pc)
{
	struct call_instruction call = calls_find(space, return_address);
	if (call.length)
		return outline_check(space, call.target, pc);
	return calls_into_handler(space, return_address) ? CALL_POSSIBLE : CALL_NONE;
}
