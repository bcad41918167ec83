#include "daemon/runtimes/v8/maglev.h"
#include "common/alloc.h"

struct safepoints {
	size_t count;
	size_t pc_size, index_size, entry_size; // index_size is 0 if no entry has a translation.
};

static struct safepoints read_header(struct cursor header)
{
	uint64_t sizes = cursor_element(header, 2, 4);
	struct safepoints table = { cursor_element(header, 1, 4), sizes >> 4 & 7 };
	table.index_size = sizes & 1 ? sizes >> 7 & 7 : 0;
	table.entry_size = table.pc_size + (sizes & 1 ? table.index_size + table.pc_size : 0) + 1 +
			   (sizes >> 1 & 7);
	return table;
}

size_t maglev_safepoints_size(struct cursor header)
{
	struct safepoints table = read_header(header);
	return MAGLEV_SAFEPOINTS_HEADER + table.count * table.entry_size;
}

int64_t maglev_find_safepoint(struct cursor bytes, uint64_t offset)
{
	struct safepoints table = read_header(bytes);
	cursor_take(&bytes, MAGLEV_SAFEPOINTS_HEADER);
	for (size_t i = 0; table.index_size && i < table.count && !bytes.failed; i++) {
		struct cursor entry = cursor_split(&bytes, table.entry_size);
		uint64_t pc = cursor_uint(&entry, table.pc_size);
		int64_t index = (int64_t)cursor_uint(&entry, table.index_size) - 1;
		// Once the code has been dropped, the call returns here instead.
		uint64_t trampoline = cursor_uint(&entry, table.pc_size) - 1;
		if (pc == offset || trampoline == offset)
			return index;
	}
	return -1;
}

// V8's translation-opcode.h.
enum {
	LAST_INTERPRETED_FRAME = 1,
	BEGIN = 14,
	BEGIN_WITH_FEEDBACK,
	MATCH_PREVIOUS = 44, // Those above it have their count in the opcode.
};
static const char operand_counts[] = "64332134333100331110111111111111111110111112";

struct operation {
	uint64_t opcode, operands[2];
};

struct operations {
	struct operation *items;
	size_t count, capacity;
};

// A translation may take runs of operations from the same places in `basis`.
static bool read_operations(struct cursor bytes, const struct operations *basis,
			    struct operations *out)
{
	while (cursor_left(&bytes)) {
		struct operation next = { cursor_uint(&bytes, 1) };
		if (next.opcode == BEGIN || next.opcode == BEGIN_WITH_FEEDBACK ? out->count
									       : !out->count)
			return out->count;
		if (next.opcode >= MATCH_PREVIOUS) {
			uint64_t run = next.opcode == MATCH_PREVIOUS
					       ? cursor_uleb(&bytes)
					       : next.opcode - MATCH_PREVIOUS - 1;
			for (; run; run--) {
				if (out->count >= basis->count)
					return false;
				PUSH(out, basis->items[out->count]);
			}
			continue;
		}
		for (int i = 0; i < operand_counts[next.opcode] - '0'; i++) {
			uint64_t operand = cursor_uleb(&bytes);
			if (i < (int)ARRAY_SIZE(next.operands))
				next.operands[i] = operand;
		}
		PUSH(out, next);
	}
	return !bytes.failed;
}

static int64_t signed_operand(uint64_t operand)
{
	return operand & 1 ? -(int64_t)(operand >> 1) : (int64_t)(operand >> 1);
}

size_t maglev_read_frames(struct cursor translations, uint64_t start, struct maglev_frame *out,
			  size_t room)
{
	// Its first operand is how far back its basis is.
	struct cursor first = cursor_from(translations, start + 1);
	uint64_t distance = cursor_uleb(&first);
	struct operations none = { 0 }, basis = { 0 }, all = { 0 };
	bool whole = (!distance || read_operations(cursor_from(translations, start - distance),
						   &none, &basis)) &&
		     read_operations(cursor_from(translations, start), &basis, &all);
	size_t count = 0;
	FOR_EACH(operation, &all)
		if (operation->opcode <= LAST_INTERPRETED_FRAME && count++ < room)
			out[count - 1] =
				(struct maglev_frame){ signed_operand(operation->operands[0]),
						       signed_operand(operation->operands[1]) };
	free(basis.items);
	free(all.items);
	return whole && count <= room ? count : 0;
}
