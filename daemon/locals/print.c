#include "daemon/locals/print.h"
#include "common/text.h"
#include <ctype.h>
#include <inttypes.h>
#include <sys/param.h>

enum {
	WORD = sizeof(uint64_t),
	DEEPEST = 4,
	LONGEST = 240, // Past this, whatever is open ends in "...".
};

struct printer {
	const struct scope *scope;
	FILE *out;
};

// A part of a value.
struct part {
	const struct value *value;
	uint64_t type;
	uint64_t bit_offset, bits;
};

static void print_part(struct printer *printer, struct part part, int depth);

// This and the next two are false, having said why, if it could not be read.
static bool is_known(struct printer *printer, enum availability availability)
{
	if (availability)
		fputs(availability == VALUE_OPTIMISED_OUT ? "<optimised out>" : "<unavailable>",
		      printer->out);
	return !availability;
}

static bool read_bytes(struct printer *printer, const struct value *value, uint64_t offset,
		       void *out, size_t size)
{
	return is_known(printer, value_read(value, offset, out, size));
}

// Of a part that is 1 to 64 bits long.
static bool read_number(struct printer *printer, struct part part, bool is_signed, uint64_t *out)
{
	unsigned __int128 bytes = 0;
	unsigned shift = part.bit_offset % 8, unused = 64 - part.bits;
	if (!read_bytes(printer, part.value, part.bit_offset / 8, &bytes,
			(shift + part.bits + 7) / 8))
		return false;
	uint64_t high = (uint64_t)(bytes >> shift) << unused;
	*out = is_signed ? (uint64_t)((int64_t)high >> unused) : high >> unused;
	return true;
}

static const struct scope_member *members_of(const struct printer *printer,
					     const struct scope_type *type)
{
	return type->member_count ? printer->scope->members.items + type->first_member : NULL;
}

static struct part member_part(struct part whole, const struct scope_member *member)
{
	return (struct part){ whole.value, member->type, whole.bit_offset + member->bit_offset,
			      member->bits };
}

// The one that has this value in its low `bits`; failing that one with no value; or NULL.
static const struct scope_member *choose(const struct scope_member *members, size_t count,
					 uint64_t value, uint64_t bits)
{
	const struct scope_member *fallback = NULL;
	for (size_t i = 0; i < count; i++) {
		if (!members[i].has_value)
			fallback = &members[i];
		else if (!((members[i].value ^ value) << (64 - bits)))
			return &members[i];
	}
	return fallback;
}

// Up to a NUL, or to `size` bytes. It is read in steps, since its page may be the last.
static void print_c_string(struct printer *printer, const struct value *value, uint64_t offset,
			   uint64_t size)
{
	char text[READING_LONGEST_STRING];
	size_t length = 0, most = MIN(size, sizeof text);
	if (!read_bytes(printer, value, offset, text, MIN(most, 1)))
		return;
	while (length < most && (!length || !memchr(text, 0, length))) {
		size_t step =
			value->is_in_memory ? 64 - (value->address + offset + length) % 64 : 1;
		step = MIN(step, most - length);
		if (value_read(value, offset + length, text + length, step))
			break;
		length += step;
	}
	size_t shown = strnlen(text, length);
	readings_print_string(printer->out, text, shown, shown == length && length < size);
}

static bool is_char(const struct scope_type *type)
{
	return (type->kind == TYPE_CHAR || type->kind == TYPE_UNSIGNED_CHAR) && type->size == 1;
}

static bool is_empty(const struct scope_type *type)
{
	return type->kind == TYPE_STRUCT && !type->member_count;
}

static void print_pointer(struct printer *printer, struct part part, uint64_t address, int depth)
{
	uint64_t index = scope_type(printer->scope, part.type)->target;
	const struct scope_type *target = scope_type(printer->scope, index);
	struct value pointee = value_at(&part.value->frame, address);
	fprintf(printer->out, "0x%" PRIx64, address);
	if (address && is_char(target)) {
		putc(' ', printer->out);
		print_c_string(printer, &pointee, 0, UINT64_MAX);
	} else if (address && !depth && target->kind != TYPE_UNKNOWN && !is_empty(target)) {
		fputs(" -> ", printer->out);
		if (read_bytes(printer, &pointee, 0, &(char){ 0 }, 1))
			print_part(printer, (struct part){ &pointee, index }, depth + 1);
	}
}

static void print_scalar(struct printer *printer, struct part part, int depth)
{
	const struct scope_type *type = scope_type(printer->scope, part.type);
	FILE *out = printer->out;
	uint64_t number;
	bool is_signed =
		type->kind == TYPE_SIGNED || type->kind == TYPE_CHAR || type->kind == TYPE_ENUM;
	if (!read_number(printer, part, is_signed, &number))
		return;
	const struct scope_member *named =
		type->kind == TYPE_ENUM
			? choose(members_of(printer, type), type->member_count, number, part.bits)
			: NULL;
	union {
		uint64_t bits;
		float single;
		double real;
	} real = { number };
	if (named)
		fputs(named->name, out);
	else if (type->kind == TYPE_POINTER)
		print_pointer(printer, part, number, depth);
	else if (type->kind == TYPE_FLOAT && part.bits >= 32)
		readings_print_real(out, part.bits == 32 ? real.single : real.real,
				    part.bits == 32);
	else if (type->kind == TYPE_BOOL && number <= 1)
		fputs(number ? "true" : "false", out);
	else
		fprintf(out, is_signed ? "%" PRId64 : "%" PRIu64, number);
	if (is_char(type) && number < 0x80 && isprint((int)number))
		fprintf(out, " '%c'", (int)number);
}

// Begins the next item between braces. False if there is no room for it.
static bool has_room(struct printer *printer, size_t index, size_t most)
{
	bool fits = index < most && ftell(printer->out) < LONGEST;
	fprintf(printer->out, "%s%s", index ? ", " : "", fits ? "" : "...");
	return fits;
}

static void print_items(struct printer *printer, struct part first, uint64_t count, int depth)
{
	uint64_t size = scope_type(printer->scope, first.type)->size, i = 0;
	putc('{', printer->out);
	for (; i < count && has_room(printer, i, depth < DEEPEST ? READING_MOST_ITEMS : 0); i++)
		print_part(
			printer,
			(struct part){ first.value, first.type, first.bit_offset + 8 * i * size },
			depth + 1);
	putc('}', printer->out);
	if (i < count)
		fprintf(printer->out, " (%" PRIu64 " items)", count);
}

// One of several dimensions is shown as if it had one.
static void print_array(struct printer *printer, struct part part, int depth)
{
	const struct scope_type *type = scope_type(printer->scope, part.type);
	const struct scope_type *element = scope_type(printer->scope, type->target);
	if (is_char(element))
		print_c_string(printer, part.value, part.bit_offset / 8, type->size);
	else
		print_items(printer, (struct part){ part.value, type->target, part.bit_offset },
			    type->size / MAX(element->size, 1), depth);
}

static void print_elements(struct printer *printer, struct part part, int depth)
{
	const struct scope_type *type = scope_type(printer->scope, part.type);
	struct elements all;
	if (!is_known(printer,
		      value_elements(part.value, part.bit_offset / 8, printer->scope, type, &all)))
		return;
	char text[READING_LONGEST_STRING];
	size_t shown = MIN(all.count, sizeof text);
	if (type->kind != TYPE_STRING)
		print_items(printer, (struct part){ &all.first, type->target }, all.count, depth);
	else if (read_bytes(printer, &all.first, 0, text, shown))
		readings_print_string(printer->out, text, shown, shown < all.count);
}

// Empty structs, such as allocators and markers, are left out. A tuple's members are __0 and so on.
static void print_struct(struct printer *printer, struct part part, int depth)
{
	const struct scope_type *type = scope_type(printer->scope, part.type);
	const struct scope_member *members = members_of(printer, type);
	bool is_tuple = members && text_equal(members->name, "__0");
	putc(is_tuple ? '(' : '{', printer->out);
	for (size_t i = 0, shown = 0; members && i < type->member_count; i++) {
		if (is_empty(scope_type(printer->scope, members[i].type)))
			continue;
		if (!has_room(printer, shown++, depth < DEEPEST ? SIZE_MAX : 0))
			break;
		if (*members[i].name && !is_tuple)
			fprintf(printer->out, "%s = ", members[i].name);
		print_part(printer, member_part(part, &members[i]), depth + 1);
	}
	putc(is_tuple ? ')' : '}', printer->out);
}

static void print_variant(struct printer *printer, struct part part, int depth)
{
	const struct scope_type *type = scope_type(printer->scope, part.type);
	const struct scope_member *members = members_of(printer, type);
	struct part tag = member_part(part, members);
	tag.bits = 8 * MAX(MIN(scope_type(printer->scope, tag.type)->size, WORD), 1);
	uint64_t number;
	if (!read_number(printer, tag, false, &number))
		return;
	const struct scope_member *chosen =
		choose(members + 1, type->member_count - 1, number, tag.bits);
	fputs(chosen ? chosen->name : "<unavailable>", printer->out);
	if (chosen && scope_type(printer->scope, chosen->type)->member_count)
		print_struct(printer, member_part(part, chosen), depth);
}

static void print_part(struct printer *printer, struct part part, int depth)
{
	const struct scope_type *type = scope_type(printer->scope, part.type);
	part.bits = part.bits ?: 8 * type->size;
	if (type->kind == TYPE_STRUCT)
		print_struct(printer, part, depth);
	else if (type->kind == TYPE_ARRAY && type->size)
		print_array(printer, part, depth);
	else if (type_has_elements(type))
		print_elements(printer, part, depth);
	else if (type->kind == TYPE_VARIANTS && type->member_count)
		print_variant(printer, part, depth);
	else if (type->kind && type->kind <= TYPE_POINTER && part.bits - 1 < 64)
		print_scalar(printer, part, depth);
	else
		fputs("...", printer->out);
}

char *print_value(const struct scope *scope, uint64_t type, const struct value *value)
{
	char *text = NULL;
	size_t size = 0;
	struct printer printer = { scope, open_memstream(&text, &size) };
	if (!printer.out)
		abort();
	print_part(&printer, (struct part){ value, type }, 0);
	fclose(printer.out);
	return text;
}
