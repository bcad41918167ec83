#include "daemon/capture/stores.h"
#include "common/hash.h"
#include "daemon/arch/instructions.h"
#include "daemon/capture/event.h"
#include "daemon/unwind/space.h"

enum {
	MOST_STORES = 24,
	MOST_INSTRUCTIONS = 512,
	REMEMBERED_VALUES = 8,
	CALLEES_BYTES = 4096, // Below SP.
};

struct store {
	uint64_t pc; // Where its breakpoint goes.
	struct operand operand;
	uint64_t address; // Or 0.
	enum movement if_moved; // MOVEMENT_NONE until the thread has been seen to make it.
	uint64_t values[REMEMBERED_VALUES]; // Hashes, in the order in which they first came.
	size_t value_count;
	bool was_new; // The last one read.
	bool has_changed;
};

struct stores {
	struct store all[MOST_STORES];
	size_t count, tries;
	size_t suspect; // One more than the index of one whose memory has changed, or 0.
};

static void visit(uint64_t *queue, size_t *count, uint64_t address)
{
	for (size_t i = 0; i < *count; i++)
		if (queue[i] == address)
			return;
	if (address && *count < MOST_INSTRUCTIONS)
		queue[(*count)++] = address;
}

// Nearest first, since those are the likeliest to be in the loop.
struct stores *stores_find(const struct space *space, const uint64_t roots[STORE_ROOTS])
{
	struct stores *stores = NEW(struct stores);
	uint64_t queue[MOST_INSTRUCTIONS];
	size_t count = 0;
	for (size_t i = 0; i < STORE_ROOTS; i++)
		visit(queue, &count, roots[i]);
	for (size_t i = 0; i < count && stores->count < MOST_STORES; i++) {
		uint8_t code[ARCH_LONGEST_INSTRUCTION];
		if (!space_read_code(space, queue[i], code, sizeof code))
			continue;
		struct instruction next = instructions_decode(code, sizeof code, queue[i]);
		const struct operand *to = &next.stored;
		uint64_t place = queue[i] + (next.is_exclusive ? next.length : 0);
		if (to->size && to->base != REGISTER_SP)
			stores->all[stores->count++] = (struct store){ place, *to };
		if (next.length && next.flow != FLOW_JUMP && next.flow != FLOW_RETURN &&
		    next.flow != FLOW_TRAP)
			visit(queue, &count, queue[i] + next.length);
		visit(queue, &count, next.target);
	}
	return stores;
}

static void locate(struct store *store, const struct registers *registers)
{
	const struct operand *operand = &store->operand;
	uint64_t address = operand->offset;
	if (registers_have(registers, operand->base))
		address += registers->value[operand->base];
	if (registers_have(registers, operand->index))
		address += registers->value[operand->index] * operand->scale;
	if (address != store->address)
		*store = (struct store){ store->pc, *operand, address, store->if_moved };
}

// A free list or a flag keeps to a few values. Progress is a new one that does not give way to an
// old one.
static bool has_moved(struct store *store, uint64_t value)
{
	size_t age = 0, known = store->value_count;
	while (age < known && age < REMEMBERED_VALUES &&
	       store->values[(known - 1 - age) % REMEMBERED_VALUES] != value)
		age++;
	bool is_new = age == known || age == REMEMBERED_VALUES;
	bool moved = store->was_new && (is_new || !age);
	store->was_new = is_new && known;
	if (is_new)
		store->values[store->value_count++ % REMEMBERED_VALUES] = value;
	return moved;
}

enum movement stores_compare(struct stores *stores, const struct space *space,
			     const struct registers *registers, uint64_t stack_end)
{
	enum movement most = MOVEMENT_NONE;
	uint64_t stack = registers->value[REGISTER_SP] - CALLEES_BYTES;
	for (struct store *store = stores->all; store < stores->all + stores->count; store++) {
		uint8_t bytes[UINT8_MAX];
		if (!store->if_moved)
			locate(store, registers);
		if ((store->address >= stack && store->address < stack_end) ||
		    !target_read_all(space->target, store->address, bytes, store->operand.size))
			continue;
		if (has_moved(store, hash_bytes(0, bytes, store->operand.size)) &&
		    store->if_moved > most)
			most = store->if_moved;
		store->has_changed |= store->was_new;
	}
	// Each that has changed gets the breakpoint in turn, until the next comparison.
	for (size_t step = 0, last = stores->suspect; step < stores->count; step++) {
		size_t index = (last + step) % stores->count;
		if (stores->all[index].has_changed && !stores->all[index].if_moved) {
			stores->suspect = index + 1;
			break;
		}
	}
	return most;
}

uint64_t stores_next(struct stores *stores)
{
	if (stores->suspect && !stores->all[stores->suspect - 1].if_moved)
		return stores->all[stores->suspect - 1].pc;
	// The registers may not have given the right address, so each is tried once in any case.
	return stores->tries < stores->count ? stores->all[stores->tries++].pc : 0;
}

bool stores_confirm(struct stores *stores, struct event *breakpoint)
{
	struct capture capture = { 0 };
	size_t passes = 0;
	while (event_collect(breakpoint, &capture))
		passes++;
	for (size_t i = 0; passes && i < stores->count; i++) {
		struct store *store = &stores->all[i];
		if (store->pc != capture.registers.value[REGISTER_PC])
			continue;
		locate(store, &capture.registers);
		store->if_moved = passes < STORE_PASSES ? MOVEMENT_OCCASIONAL : MOVEMENT_STEADY;
	}
	capture_clear(&capture);
	return passes;
}
