#include "daemon/locals/value.h"
#include "daemon/unwind/expression.h"
#include <dwarf.h>
#include <sys/param.h>

static bool has_address(const struct range *range, uint64_t address)
{
	return address - range->start < range->size;
}

static bool read_memory(const struct value_frame *frame, uint64_t address, void *out, size_t size)
{
	for (size_t part; size; address += part, out = (char *)out + part, size -= part) {
		const struct range *range =
			has_address(frame->stack, address) ? frame->stack : frame->red_zone;
		if (!has_address(range, address))
			return frame->stack->start - address - 1 >= ARCH_RED_ZONE &&
			       target_read_all(frame->target, address, out, size);
		part = MIN(size, range->size - (address - range->start));
		memcpy(out, range->bytes + (address - range->start), part);
	}
	return true;
}

static bool read_word(void *frame, uint64_t address, uint64_t *out)
{
	return read_memory(frame, address, out, sizeof *out);
}

struct value value_at(const struct value_frame *frame, uint64_t address)
{
	return (struct value){ *frame, true, address };
}

enum availability value_read(const struct value *value, uint64_t offset, void *out, size_t size)
{
	if (value->is_in_memory)
		return read_memory(&value->frame, value->address + offset, out, size)
			       ? VALUE_KNOWN
			       : VALUE_UNAVAILABLE;
	if (offset > VALUE_MOST_BYTES || size > VALUE_MOST_BYTES - offset)
		return VALUE_UNAVAILABLE;
	memcpy(out, value->bytes + offset, size);
	enum availability worst = VALUE_KNOWN;
	for (size_t i = 0; i < size; i++)
		worst = MAX(worst, value->availability[offset + i]);
	return worst;
}

// Where some of a variable is.
struct piece {
	enum availability availability;
	bool is_in_memory;
	uint64_t word; // Its address, or else its value.
	struct cursor literal; // Or its value is this, if that is not empty.
};

static unsigned peek(struct cursor code)
{
	return cursor_uint(&code, 1);
}

// Leaves the cursor at the DW_OP_piece that follows. If that cannot be found, it is at the end.
static struct piece take_piece(struct cursor *code, const struct expression_frame *frame)
{
	struct piece piece = { VALUE_KNOWN };
	unsigned op = peek(*code);
	if (!op || op == DW_OP_piece)
		return (struct piece){ VALUE_OPTIMISED_OUT };
	if ((op >= DW_OP_reg0 && op <= DW_OP_reg31) || op == DW_OP_regx) {
		cursor_take(code, 1);
		unsigned number = op == DW_OP_regx ? cursor_uleb(code) : op - DW_OP_reg0;
		if (!registers_have(frame->registers, number))
			return (struct piece){ VALUE_UNAVAILABLE };
		piece.word = frame->registers->value[number];
	} else if (op == DW_OP_implicit_value) {
		cursor_take(code, 1);
		piece.literal = cursor_split(code, cursor_uleb(code));
	} else {
		if (!expression_run(code, frame, NULL, &piece.word))
			piece.availability = VALUE_UNAVAILABLE;
		piece.is_in_memory = peek(*code) != DW_OP_stack_value;
		cursor_take(code, !piece.is_in_memory);
	}
	op = peek(*code);
	if (cursor_left(code) && op != DW_OP_piece) {
		// These say only what it was, or what it would point to.
		bool is_gone = op == DW_OP_entry_value || op == DW_OP_GNU_entry_value ||
			       op == DW_OP_implicit_pointer || op == DW_OP_GNU_implicit_pointer ||
			       op == DW_OP_GNU_parameter_ref;
		piece.availability = is_gone ? VALUE_OPTIMISED_OUT : VALUE_UNAVAILABLE;
		code->at = code->end;
	}
	return piece;
}

static void fill(struct value *value, size_t offset, size_t size, struct piece piece)
{
	uint8_t *bytes = value->bytes + offset;
	struct cursor source =
		piece.literal.at ? piece.literal : cursor_over(&piece.word, sizeof piece.word);
	memset(value->availability + offset, piece.availability ?: VALUE_UNAVAILABLE, size);
	if (piece.availability)
		return;
	if (!piece.is_in_memory)
		size = MIN(size, cursor_left(&source));
	if (piece.is_in_memory ? read_memory(&value->frame, piece.word, bytes, size)
			       : cursor_copy(&source, bytes, size))
		memset(value->availability + offset, VALUE_KNOWN, size);
}

static struct value assemble(const struct value_frame *frame, struct cursor code,
			     const struct expression_frame *context)
{
	struct value value = { *frame };
	for (size_t offset = 0, size; offset < VALUE_MOST_BYTES; offset += size) {
		struct piece piece = take_piece(&code, context);
		bool is_last = cursor_uint(&code, 1) != DW_OP_piece;
		if (is_last && !offset && piece.is_in_memory && !piece.availability)
			return value_at(frame, piece.word);
		uint64_t stated = is_last ? VALUE_MOST_BYTES : cursor_uleb(&code);
		size = MIN(stated, VALUE_MOST_BYTES - offset);
		fill(&value, offset, size, piece);
	}
	return value;
}

struct value value_find(const struct value_frame *frame, const struct scope *scope,
			const struct scope_variable *variable)
{
	// A place that is lent to one variable after another may have had any of them by then.
	struct value_frame trusted = *frame;
	static const struct range nothing;
	if (frame->red_zone_is_late && !(variable->flags & VARIABLE_FIXED))
		trusted.red_zone = &nothing;
	struct expression_frame context = { &frame->registers, read_word, &trusted, frame->cfa,
					    .bias = frame->bias };
	struct piece base = take_piece(
		&(struct cursor){ scope->frame_base.at, scope->frame_base.end }, &context);
	context.frame_base = base.availability ? 0 : base.word;
	struct value value = assemble(&trusted, variable->location, &context);
	if (!(variable->flags & VARIABLE_INDIRECT))
		return value;
	uint64_t address = 0;
	enum availability availability = value_read(&value, 0, &address, sizeof address);
	if (!availability)
		return value_at(frame, address + variable->offset);
	value.is_in_memory = false;
	memset(value.availability, availability, sizeof value.availability);
	return value;
}

enum availability value_elements(const struct value *value, uint64_t offset,
				 const struct scope *scope, const struct scope_type *type,
				 struct elements *out)
{
	const struct scope_member *members = scope->members.items + type->first_member;
	uint64_t start = 0, count = 0,
		 size = type->kind == TYPE_STRING ? 1 : scope_type(scope, type->target)->size;
	enum availability availability =
		value_read(value, offset + members[0].bit_offset / 8, &start, sizeof start)
			?: value_read(value, offset + members[1].bit_offset / 8, &count,
				      sizeof count);
	if (type->kind == TYPE_VECTOR)
		count = size ? (count - start) / size : UINT64_MAX;
	*out = (struct elements){ value_at(&value->frame, start), count, size };
	// More than that is junk, from a variable that has not been set.
	return availability ?: count > UINT32_MAX ? VALUE_UNAVAILABLE : VALUE_KNOWN;
}
