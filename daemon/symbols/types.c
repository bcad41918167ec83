// Types are added breadth first, so those that the limit leaves out are the furthest from any
// variable.
#include "daemon/symbols/types.h"
#include "common/text.h"
#include <dwarf.h>
#include <fnmatch.h>

enum {
	WORD = sizeof(uint64_t),
	MOST_FIELDS = 24, // More are never shown.
	MOST_ENUMERATORS = 512,
	MOST_SEARCHED = 2048, // Of the entries within a string or a vector.
};

bool types_of(Dwarf_Die *die, Dwarf_Die *out)
{
	Dwarf_Attribute attribute;
	if (!dwarf_formref_die(dwarf_attr_integrate(die, DW_AT_type, &attribute), out) ||
	    dwarf_peel_type(out, out) != 0)
		return false;
	// With -fdebug-types-section the definition is in a unit of its own.
	return !dwarf_attr(out, DW_AT_signature, &attribute) || dwarf_formref_die(&attribute, out);
}

uint64_t types_add(struct types *types, Dwarf_Die *type)
{
	const size_t *known = type ? MAP_FIND(&types->indexes, type->addr) : NULL;
	if (known)
		return *known;
	if (!type || types->dies.count == SCOPE_MOST_TYPES)
		return SCOPE_MOST_TYPES;
	PUSH(&types->dies, *type);
	return *MAP_ADD(&types->indexes, type->addr, size_t) = types->dies.count - 1;
}

static uint64_t add_type_of(struct types *types, Dwarf_Die *die)
{
	Dwarf_Die type;
	return types_add(types, types_of(die, &type) ? &type : NULL);
}

static uint64_t number_of(Dwarf_Die *die, unsigned kind)
{
	Dwarf_Attribute attribute;
	Dwarf_Word number = 0;
	dwarf_formudata(dwarf_attr(die, kind, &attribute), &number);
	return number;
}

bool types_is_field(Dwarf_Die *die)
{
	int tag = dwarf_tag(die);
	return (tag == DW_TAG_member && !dwarf_hasattr(die, DW_AT_declaration)) ||
	       tag == DW_TAG_inheritance;
}

uint64_t types_bit_offset(Dwarf_Die *field)
{
	uint64_t offset = 8 * number_of(field, DW_AT_data_member_location) +
			  number_of(field, DW_AT_data_bit_offset);
	// Before version 4 a bit field is counted from the high end of the word that holds it.
	if (dwarf_hasattr(field, DW_AT_bit_offset))
		offset += 8 * number_of(field, DW_AT_byte_size) -
			  number_of(field, DW_AT_bit_offset) - number_of(field, DW_AT_bit_size);
	return offset;
}

static void put_member(struct message *out, struct scope_member member)
{
	message_put_number(out, RECORD_MEMBER);
	message_put_text(out, member.name);
	message_put_number(out, member.type);
	message_put_number(out, member.bit_offset);
	message_put_number(out, member.bits);
	message_put_number(out, member.value);
	message_put_number(out, member.has_value);
}

static struct scope_member member_of(struct types *types, Dwarf_Die *field)
{
	return (struct scope_member){ dwarf_diename(field), add_type_of(types, field),
				      types_bit_offset(field), number_of(field, DW_AT_bit_size) };
}

// Where a struct has a word of one of these names, or with NULL its first pointer, in bits; or -1.
// A library wraps them in several layers, which differ from one release to the next.
static int64_t find_field(Dwarf_Die *type, const char *names, int *budget, Dwarf_Die *found)
{
	Dwarf_Die field, inner;
	for (int end = dwarf_child(type, &field); !end && --*budget > 0;
	     end = dwarf_siblingof(&field, &field)) {
		if (!types_is_field(&field) || !types_of(&field, &inner))
			continue;
		const char *name = dwarf_diename(&field);
		bool is_pointer = dwarf_tag(&inner) == DW_TAG_pointer_type;
		bool is_it = names ? name && text_position(name, names) >= 0 &&
					     (is_pointer || dwarf_bytesize(&inner) == WORD)
				   : is_pointer;
		*found = inner;
		int64_t within = is_it ? 0 : find_field(&inner, names, budget, found);
		if (within >= 0)
			return (int64_t)((types_bit_offset(&field) + within) & INT64_MAX);
	}
	return -1;
}

// The strings and growing arrays of C++, Rust and Go.
static const struct {
	const char *glob;
	enum type_kind kind;
} sequences[] = {
	{ "basic_string<char,*", TYPE_STRING },
	{ "basic_string_view<char,*", TYPE_STRING },
	{ "&str", TYPE_STRING },
	{ "[Ss]tring", TYPE_STRING },
	{ "&\\[*", TYPE_SLICE },
	{ "&mut \\[*", TYPE_SLICE },
	{ "Vec<*", TYPE_SLICE },
	{ "\\[\\]*", TYPE_SLICE },
	{ "vector<*", TYPE_VECTOR },
};

struct sequence {
	enum type_kind kind; // TYPE_UNKNOWN if it is none.
	int64_t pointer, length; // As find_field() gives them.
	Dwarf_Die element; // Its `addr` is NULL if it is not known.
};

static struct sequence find_sequence(Dwarf_Die *type)
{
	const char *name = dwarf_tag(type) == DW_TAG_base_type ? NULL : dwarf_diename(type);
	struct sequence found = { 0 };
	for (size_t i = 0; name && i < ARRAY_SIZE(sequences); i++)
		if (fnmatch(sequences[i].glob, name, 0) == 0)
			found.kind = sequences[i].kind;
	if (!found.kind)
		return found;
	Dwarf_Die pointer, child;
	found.length = find_field(type, "_M_string_length|_M_len|_M_finish|length|len",
				  &(int){ MOST_SEARCHED }, &child);
	found.pointer = find_field(type, NULL, &(int){ MOST_SEARCHED }, &pointer);
	// clang leaves some or all of the definition to libstdc++, whose ABI has these two first.
	if (text_starts_with(name, "basic_string<") && found.pointer < 0)
		return (struct sequence){ TYPE_STRING, 0, INT64_C(8) * WORD };
	if (found.pointer < 0 || found.length < 0)
		return (struct sequence){ 0 };
	// Rust's Vec points to bytes, whatever it holds.
	int end = dwarf_child(type, &child);
	while (!end && dwarf_tag(&child) != DW_TAG_template_type_parameter)
		end = dwarf_siblingof(&child, &child);
	if (!types_of(end ? &pointer : &child, &found.element))
		found.element.addr = NULL;
	return found;
}

static bool find_variants(Dwarf_Die *type, Dwarf_Die *part)
{
	int end = dwarf_child(type, part);
	while (!end && dwarf_tag(part) != DW_TAG_variant_part)
		end = dwarf_siblingof(part, part);
	return !end && dwarf_hasattr(part, DW_AT_discr);
}

static void put_members(struct types *types, Dwarf_Die *parent, struct message *out)
{
	Dwarf_Die child, field;
	size_t fields = 0, enumerators = 0;
	for (int end = dwarf_child(parent, &child); !end; end = dwarf_siblingof(&child, &child)) {
		int tag = dwarf_tag(&child);
		if (tag == DW_TAG_enumerator && enumerators++ < MOST_ENUMERATORS) {
			put_member(out, (struct scope_member){
						dwarf_diename(&child), .has_value = true,
						.value = number_of(&child, DW_AT_const_value) });
		} else if (tag == DW_TAG_variant && !dwarf_child(&child, &field) &&
			   enumerators++ < MOST_ENUMERATORS) {
			struct scope_member member = member_of(types, &field);
			member.value = number_of(&child, DW_AT_discr_value);
			member.has_value = dwarf_hasattr(&child, DW_AT_discr_value);
			put_member(out, member);
		} else if (types_is_field(&child) && fields++ < MOST_FIELDS) {
			// A table of virtual functions says nothing, and only an expression can
			// find a virtual base.
			if (!dwarf_hasattr(&child, DW_AT_virtuality) &&
			    (dwarf_tag(parent) == DW_TAG_variant_part ||
			     !dwarf_hasattr(&child, DW_AT_artificial)))
				put_member(out, member_of(types, &child));
		}
	}
}

static enum type_kind kind_of_base(Dwarf_Die *type)
{
	const char *name = dwarf_diename(type) ?: "";
	switch (number_of(type, DW_AT_encoding)) {
	case DW_ATE_signed:
		return TYPE_SIGNED;
	case DW_ATE_unsigned:
		// Julia says this of all its numbers.
		return text_starts_with(name, "Int")     ? TYPE_SIGNED
		       : text_starts_with(name, "Float") ? TYPE_FLOAT
							 : TYPE_UNSIGNED;
	case DW_ATE_UTF:
		return TYPE_UNSIGNED;
	case DW_ATE_signed_char:
		return TYPE_CHAR;
	case DW_ATE_unsigned_char:
		return TYPE_UNSIGNED_CHAR;
	case DW_ATE_boolean:
		return TYPE_BOOL;
	case DW_ATE_float:
		return TYPE_FLOAT;
	default:
		return TYPE_UNKNOWN;
	}
}

static enum type_kind kind_of(Dwarf_Die *type)
{
	switch (dwarf_tag(type)) {
	case DW_TAG_base_type:
		return kind_of_base(type);
	case DW_TAG_enumeration_type:
		return TYPE_ENUM;
	case DW_TAG_pointer_type:
	case DW_TAG_reference_type:
	case DW_TAG_rvalue_reference_type:
		return TYPE_POINTER;
	case DW_TAG_array_type:
		return TYPE_ARRAY;
	case DW_TAG_structure_type:
	case DW_TAG_class_type:
	case DW_TAG_union_type:
		return dwarf_hasattr(type, DW_AT_declaration) ? TYPE_UNKNOWN : TYPE_STRUCT;
	default:
		return TYPE_UNKNOWN;
	}
}

static void put_type(struct types *types, Dwarf_Die type, bool with_members, struct message *out)
{
	struct sequence sequence = find_sequence(&type);
	enum type_kind kind = sequence.kind ?: kind_of(&type);
	Dwarf_Word size = 0;
	Dwarf_Die part;
	if (dwarf_aggregate_size(&type, &size) != 0)
		size = 0;
	if (kind == TYPE_STRUCT && find_variants(&type, &part))
		kind = TYPE_VARIANTS;
	bool has_target = with_members && (kind == TYPE_POINTER || kind == TYPE_ARRAY);
	message_put_number(out, RECORD_TYPE);
	message_put_number(out, kind);
	message_put_number(out, size);
	message_put_number(
		out, has_target
			     ? add_type_of(types, &type)
			     : types_add(types, sequence.element.addr ? &sequence.element : NULL));
	if (sequence.kind) {
		put_member(out, (struct scope_member){ .bit_offset = sequence.pointer });
		put_member(out, (struct scope_member){ .bit_offset = sequence.length });
	} else if (with_members) {
		put_members(types, kind == TYPE_VARIANTS ? &part : &type, out);
	}
}

void types_put(struct types *types, bool with_members, struct message *out)
{
	for (size_t i = 0; i < types->dies.count; i++)
		put_type(types, types->dies.items[i], with_members, out);
	free(types->dies.items);
	map_clear(&types->indexes);
}
