#include "daemon/symbols/scope_reader.h"
#include "common/text.h"
#include "daemon/symbols/location_list.h"
#include "daemon/symbols/types.h"
#include <dwarf.h>

enum {
	MAX_NESTING = 64,
	MOST_FIELDS = 16,
	LONGEST_EXPRESSION = 1024,
	LOCLISTS_HEADER_SIZE = 12,
};

struct reader {
	struct unit *unit;
	uint64_t address;
	struct location_lists lists;
	uint64_t offsets; // Where in the section the unit's table of lists is.
	uint8_t offset_size;
	struct types types;
	size_t count;
	bool with_members;
	struct message *out;

	// Of the function, or the inlined call, that is being read.
	char *inlined_at;
	int line;
	struct map names;
};

// libdw has checked that the attribute ends inside the unit. It would check an offset against
// sections that are hidden from it.
static uint64_t raw_number(const struct reader *reader, const Dwarf_Attribute *attribute)
{
	if (!attribute)
		return 0;
	struct cursor bytes = cursor_over(attribute->valp, sizeof(uint64_t));
	if (attribute->form == DW_FORM_loclistx)
		return cursor_uleb(&bytes);
	bool is_offset = attribute->form == DW_FORM_sec_offset;
	return cursor_uint(&bytes, is_offset                          ? reader->offset_size
				   : attribute->form == DW_FORM_data4 ? 4
								      : 0);
}

static void open_lists(struct reader *reader, struct dwarf_file *file, Dwarf_Die *function)
{
	const struct split_unit *split = unit_split(reader->unit);
	Dwarf_Die root;
	Dwarf_Half version = 0;
	Dwarf_Attribute attribute;
	if (!dwarf_cu_die(function->cu, &root, &version, NULL, NULL, &reader->offset_size, NULL,
			  NULL))
		return;
	struct location_lists *lists = &reader->lists;
	*lists = (struct location_lists){ dwarf_file_locations(split ? split->file : file, version),
					  .version = version, .is_split = split };
	if (split) {
		lists->addresses = split->addresses;
		lists->base = split->base;
		reader->offsets = LOCLISTS_HEADER_SIZE;
		return;
	}
	dwarf_lowpc(&root, &lists->base);
	lists->addresses = cursor_from(
		file->addr, raw_number(reader, dwarf_attr(&root, DW_AT_addr_base, &attribute)));
	reader->offsets = raw_number(reader, dwarf_attr(&root, DW_AT_loclists_base, &attribute));
}

// The expression for the address, which is empty if there is none.
static struct cursor find_expression(struct reader *reader, Dwarf_Die *die, unsigned kind,
				     bool *is_fixed)
{
	Dwarf_Attribute attribute;
	Dwarf_Block block;
	if (!reader->offset_size || !dwarf_attr(die, kind, &attribute))
		return cursor_over(NULL, 0);
	*is_fixed = dwarf_formblock(&attribute, &block) == 0;
	if (*is_fixed)
		return cursor_over(block.data, block.length);
	uint64_t offset = raw_number(reader, &attribute);
	if (attribute.form == DW_FORM_loclistx)
		offset = reader->offsets +
			 cursor_element(cursor_from(reader->lists.section, reader->offsets), offset,
					reader->offset_size);
	return location_list_find(&reader->lists, offset, reader->address);
}

// Puts an operation with an operand of 8 bytes, unless it is 0, and then the rest.
static void put_expression(struct reader *reader, uint8_t op, uint64_t operand, struct cursor rest)
{
	size_t size = cursor_left(&rest) <= LONGEST_EXPRESSION ? cursor_left(&rest) : 0;
	message_put_number(reader->out, size + (op ? sizeof op + sizeof operand : 0));
	if (op) {
		message_put_bytes(reader->out, &op, sizeof op);
		message_put_number(reader->out, operand);
	}
	message_put_bytes(reader->out, rest.at, size);
}

// A constant, and an address that is given by its index, become expressions that stand alone.
static void put_location(struct reader *reader, Dwarf_Die *die, struct cursor location)
{
	static const uint8_t is_value = DW_OP_stack_value;
	struct cursor rest = location;
	unsigned op = cursor_uint(&rest, 1);
	Dwarf_Attribute attribute;
	Dwarf_Word number = 0;
	if (op == DW_OP_addrx || op == DW_OP_GNU_addr_index) {
		number = cursor_element(reader->lists.addresses, cursor_uleb(&rest), sizeof number);
		put_expression(reader, DW_OP_addr, number, rest);
	} else if (!op && !dwarf_formudata(dwarf_attr_integrate(die, DW_AT_const_value, &attribute),
					   &number)) {
		put_expression(reader, DW_OP_const8u, number, cursor_over(&is_value, 1));
	} else {
		put_expression(reader, 0, 0, location);
	}
}

// A compiler marks its own variables as artificial, or gives them names that a program cannot.
static bool is_programmers(Dwarf_Die *die, const char *name)
{
	if (dwarf_hasattr_integrate(die, DW_AT_artificial))
		return text_equal(name, "this");
	return *name && !strchr("~.#", *name) && !dwarf_hasattr(die, DW_AT_declaration);
}

static void put_record(struct reader *reader, Dwarf_Die *die, struct scope_variable variable)
{
	if (reader->count++ >= SCOPE_MOST_VARIABLES)
		return;
	message_put_number(reader->out, RECORD_VARIABLE);
	message_put_text(reader->out, variable.name);
	message_put_text(reader->out, reader->inlined_at);
	message_put_number(reader->out, variable.line);
	message_put_number(reader->out, variable.flags);
	message_put_number(reader->out, variable.type);
	message_put_number(reader->out, variable.offset);
	put_location(reader, die, variable.location);
}

// A method's loop keeps its counters there, and the pointer itself cannot change.
static void put_fields(struct reader *reader, Dwarf_Die *die, struct scope_variable self,
		       Dwarf_Die *class)
{
	Dwarf_Die field, type;
	size_t count = 0;
	for (int end = dwarf_child(class, &field); !end && count < MOST_FIELDS;
	     end = dwarf_siblingof(&field, &field)) {
		const char *name = types_is_field(&field) ? dwarf_diename(&field) : NULL;
		if (!name || !is_programmers(&field, name) ||
		    dwarf_hasattr(&field, DW_AT_bit_size) || !types_of(&field, &type))
			continue;
		AUTO(free)
		char *path = xasprintf("%s%s%s", self.name, *self.name == 't' ? "->" : ".", name);
		put_record(reader, die,
			   (struct scope_variable){ path, NULL, self.line,
						    self.flags | VARIABLE_INDIRECT,
						    types_add(&reader->types, &type),
						    types_bit_offset(&field) / 8, self.location });
		count++;
	}
}

static void put_variable(struct reader *reader, Dwarf_Die *die)
{
	Dwarf_Attribute attribute;
	const char *name = dwarf_formstring(dwarf_attr_integrate(die, DW_AT_name, &attribute));
	if (!name || !is_programmers(die, name) || reader->count >= SCOPE_MOST_VARIABLES)
		return;
	map_insert(&reader->names, name, strlen(name));
	bool is_argument = dwarf_tag(die) == DW_TAG_formal_parameter, is_fixed = false;
	struct cursor location = find_expression(reader, die, DW_AT_location, &is_fixed);
	int line = 0;
	dwarf_decl_line(die, &line);
	// A block begins before its later variables do, and until then they hold junk.
	if (!is_argument && reader->line && line > reader->line &&
	    (is_fixed || !cursor_left(&location)))
		return;
	// Go's name for a variable that it has moved to the heap begins with '&'.
	struct scope_variable variable = { name + (*name == '&'), .line = line,
					   .location = location,
					   .flags = is_argument * VARIABLE_ARGUMENT |
						    is_fixed * VARIABLE_FIXED };
	Dwarf_Die type, target;
	int tag = types_of(die, &type) ? dwarf_tag(&type) : DW_TAG_invalid;
	bool has_target = tag && types_of(&type, &target);
	if (!reader->with_members && has_target && tag == DW_TAG_pointer_type && is_argument &&
	    (text_equal(name, "this") || text_equal(name, "self"))) {
		put_fields(reader, die, variable, &target);
		return;
	}
	if (has_target &&
	    (*name == '&' || tag == DW_TAG_reference_type || tag == DW_TAG_rvalue_reference_type)) {
		variable.flags |= VARIABLE_INDIRECT;
		type = target;
	}
	variable.type = types_add(&reader->types, tag ? &type : NULL);
	put_record(reader, die, variable);
}

static bool is_variable(Dwarf_Die *die)
{
	return dwarf_tag(die) == DW_TAG_variable || dwarf_tag(die) == DW_TAG_formal_parameter;
}

// What is static, constant or wholly optimised out may be only in the block's abstract tree.
static void put_abstract(struct reader *reader, Dwarf_Die *block)
{
	Dwarf_Attribute attribute;
	Dwarf_Die origin, die;
	if (!dwarf_formref_die(dwarf_attr(block, DW_AT_abstract_origin, &attribute), &origin))
		return;
	for (int end = dwarf_child(&origin, &die); !end; end = dwarf_siblingof(&die, &die)) {
		const char *name = is_variable(&die) ? dwarf_diename(&die) : NULL;
		if (name && !map_find(&reader->names, name, strlen(name)))
			put_variable(reader, &die);
	}
}

static void put_block(struct reader *reader, Dwarf_Die *block, int depth)
{
	Dwarf_Die die;
	for (int end = dwarf_child(block, &die); !end; end = dwarf_siblingof(&die, &die)) {
		bool has_range =
			dwarf_hasattr(&die, DW_AT_low_pc) || dwarf_hasattr(&die, DW_AT_ranges);
		if (is_variable(&die))
			put_variable(reader, &die);
		else if (depth < MAX_NESTING &&
			 (dwarf_tag(&die) == DW_TAG_GNU_formal_parameter_pack ||
			  (dwarf_tag(&die) == DW_TAG_lexical_block && has_range &&
			   unit_holds(reader->unit, &die, reader->address))))
			put_block(reader, &die, depth + 1);
	}
	put_abstract(reader, block);
}

void scope_reader_put(struct dwarf_file *file, struct unit *unit, struct scope_question question,
		      const struct source_frames *frames, struct message *out)
{
	struct dies chain = { 0 };
	unit_find(unit, question.address, &chain);
	struct reader reader = { unit, question.address, .with_members = question.with_members,
				 .out = out, .inlined_at = xstrdup("") };
	for (size_t level = 0; level < chain.count && level < frames->count; level++) {
		Dwarf_Die *function = &chain.items[level];
		if (!level) {
			open_lists(&reader, file, function);
			message_put_number(out, RECORD_FRAME_BASE);
			put_expression(&reader, 0, 0,
				       find_expression(&reader, function, DW_AT_frame_base,
						       &(bool){ false }));
		}
		reader.line = frames->items[frames->count - 1 - level].line;
		put_block(&reader, function, 0);
		map_clear(&reader.names);
		AUTO(free) char *outer = reader.inlined_at;
		reader.inlined_at = xasprintf("%s%d/", outer, reader.line);
	}
	types_put(&reader.types, question.with_members, out);
	free(reader.inlined_at);
	free(chain.items);
}
