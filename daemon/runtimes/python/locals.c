// A value is written much as repr() would, and is hashed by that text: a loop makes a new object
// for each number that it works out, and changes a list without making one.
#include "daemon/runtimes/python/locals.h"
#include "common/hash.h"
#include "common/text.h"
#include "daemon/runtimes/python/frames.h"
#include <inttypes.h>
#include <sys/param.h>

enum {
	WORD = 8,
	MOST_VARIABLES = 64,
	MOST_NAMES = 256,
	DEEPEST = 2,
	LONGEST = 240, // Past this, whatever is open ends in "...".
	SMALLEST_SHARED = -5, // The interpreter has one object for each int from this to the next.
	LARGEST_SHARED = 256,
	DICT_USED = 16,
	SET_USED = 24,
	TYPE_IS_HEAP = 1 << 9,
};

struct printer {
	struct heap *heap;
	FILE *out;
	uint64_t identities; // A hash of the objects that their text does not tell from others.
	bool is_partial;
};

static void print_object(struct printer *printer, uint64_t object, int depth);

static char *class_name(struct heap *heap, uint64_t object)
{
	uint64_t type = object_field(heap, object, OBJECT_TYPE);
	return remote_text(heap->remote, object_field(heap, type, TYPE_NAME), 64);
}

// Its items follow its header, which grew in 3.14.
static uint64_t tuple_item(struct heap *heap, uint64_t tuple, size_t index)
{
	if (index >= object_field(heap, tuple, OBJECT_SIZE))
		return 0;
	uint64_t header =
		object_field(heap, object_field(heap, tuple, OBJECT_TYPE), TYPE_BASIC_SIZE);
	return heap_word(heap, tuple + header + WORD * index);
}

// Begins the next item of a container. False if there is no room for it.
static bool has_room(struct printer *printer, size_t index, size_t known, int depth)
{
	bool fits = index < MIN(known, READING_MOST_ITEMS) && depth < DEEPEST &&
		    ftell(printer->out) < LONGEST;
	fprintf(printer->out, "%s%s", index ? ", " : "", fits ? "" : "...");
	printer->is_partial |= !fits;
	return fits;
}

static void print_sequence(struct printer *printer, uint64_t object, const char *brackets,
			   int depth)
{
	struct heap *heap = printer->heap;
	uint64_t count = object_field(heap, object, *brackets == '{' ? SET_USED : OBJECT_SIZE);
	struct objects members = { 0 };
	for (size_t i = 0; *brackets == '(' && i < MIN(count, READING_MOST_ITEMS); i++)
		PUSH(&members, tuple_item(heap, object, i));
	object_members(heap, object, READING_MOST_ITEMS, &members);
	putc(brackets[0], printer->out);
	size_t shown = 0;
	for (; shown < count && has_room(printer, shown, members.count, depth); shown++)
		print_object(printer, members.items[shown], depth + 1);
	putc(brackets[1], printer->out);
	if (shown < count)
		fprintf(printer->out, " (%" PRIu64 " items)", count);
	free(members.items);
}

// Takes `items`. The keys of attributes have no quotes.
static void print_items(struct printer *printer, struct dict_items items, size_t count,
			bool are_attributes, int depth)
{
	for (size_t i = 0; i < count && has_room(printer, i, items.count, depth); i++) {
		AUTO(free)
		char *name = are_attributes ? object_text(printer->heap, items.items[i].key) : NULL;
		if (name)
			fprintf(printer->out, "%s=", name);
		else
			print_object(printer, items.items[i].key, depth + 1);
		fputs(name ? "" : ": ", printer->out);
		print_object(printer, items.items[i].value, depth + 1);
	}
	free(items.items);
}

static void print_dict(struct printer *printer, uint64_t dict, int depth)
{
	uint64_t count = object_field(printer->heap, dict, DICT_USED);
	struct dict_items items = { 0 };
	if (count <= MOST_NAMES && depth < DEEPEST)
		object_items(printer->heap, dict, &items);
	putc('{', printer->out);
	print_items(printer, items, count, false, depth);
	putc('}', printer->out);
	if (count > READING_MOST_ITEMS || (count && depth == DEEPEST))
		fprintf(printer->out, " (%" PRIu64 " items)", count);
}

// An instance may have state outside its attributes, so it is never known to stay the same.
static void print_instance(struct printer *printer, uint64_t object, const char *class, int depth)
{
	struct heap *heap = printer->heap;
	struct dict_items items = { 0 };
	if (depth < DEEPEST &&
	    object_field(heap, object_field(heap, object, OBJECT_TYPE), TYPE_FLAGS) & TYPE_IS_HEAP)
		object_attributes(heap, object, &items);
	printer->identities = hash_word(printer->identities, object);
	printer->is_partial = true;
	if (!items.count) {
		fprintf(printer->out, "<%s at 0x%" PRIx64 ">", class, object);
		return;
	}
	fprintf(printer->out, "%s(", class);
	print_items(printer, items, items.count, true, depth);
	putc(')', printer->out);
}

// Only the start of a long string or a large int is read. Its size may still show a change.
static void note_cut(struct printer *printer, uint64_t object, const void *start, size_t size)
{
	uint64_t whole = object_field(printer->heap, object, OBJECT_SIZE);
	printer->identities = hash_bytes(hash_word(printer->identities, whole), start, size);
	printer->is_partial = true;
}

static void print_text(struct printer *printer, uint64_t object, const void *bytes, size_t size)
{
	bool is_cut = size > READING_LONGEST_STRING;
	readings_print_string(printer->out, bytes, MIN(size, READING_LONGEST_STRING), is_cut);
	if (is_cut)
		note_cut(printer, object, bytes, size);
}

static void print_integer(struct printer *printer, uint64_t object, int64_t low_bits)
{
	if (object_fits_word(printer->heap, object)) {
		fprintf(printer->out, "%" PRId64, low_bits);
		return;
	}
	fputs("<a large int>", printer->out);
	note_cut(printer, object, &low_bits, sizeof low_bits);
}

static void print_object(struct printer *printer, uint64_t object, int depth)
{
	struct heap *heap = printer->heap;
	AUTO(free) char *class = class_name(heap, object);
	AUTO(free) char *text = object_text(heap, object);
	union {
		uint64_t bits;
		double real;
	} body = { object == heap->none ? 0 : object_field(heap, object, OBJECT_BODY) };
	int64_t integer;
	if (object == heap->none) {
		fputs("None", printer->out);
	} else if (text_equal(class, "bool")) {
		fputs(remote_uint(heap->remote, object + heap->layout.extra_header + LONG_DIGITS,
				  4) &&
				      body.bits
			      ? "True"
			      : "False",
		      printer->out);
	} else if (object_integer(heap, object, &integer)) {
		print_integer(printer, object, integer);
	} else if (object_is(heap, object, heap->types.real)) {
		readings_print_real(printer->out, body.real, false);
	} else if (text) {
		print_text(printer, object, text, strlen(text));
	} else if (object_is(heap, object, heap->types.bytes)) {
		uint8_t bytes[READING_LONGEST_STRING + 1] = { 0 };
		size_t size = MIN(body.bits, sizeof bytes);
		remote_read(heap->remote, object + heap->layout.extra_header + BYTES_DATA, bytes,
			    size);
		putc('b', printer->out);
		print_text(printer, object, bytes, size);
	} else if (text_equal(class, "tuple")) {
		print_sequence(printer, object, "()", depth);
	} else if (object_is(heap, object, heap->types.list)) {
		print_sequence(printer, object, "[]", depth);
	} else if (object_is(heap, object, heap->types.set)) {
		print_sequence(printer, object, "{}", depth);
	} else if (object_is(heap, object, heap->types.dict)) {
		print_dict(printer, object, depth);
	} else {
		print_instance(printer, object, class ?: "?", depth);
	}
}

// A loop frees these as fast as it makes them, and puts the next in the same place.
static bool may_be_temporary(struct heap *heap, uint64_t object)
{
	int64_t integer;
	if (object_integer(heap, object, &integer))
		return integer < SMALLEST_SHARED || integer > LARGEST_SHARED ||
		       !object_fits_word(heap, object);
	AUTO(free) char *class = class_name(heap, object);
	return !class || text_position(class, "float|str|bytes|tuple") >= 0;
}

// Takes `name`, which may be NULL.
static void add_reading(struct heap *heap, char *name, uint64_t object,
			struct variable_reading reading, struct readings *out)
{
	heap->remote->failed = false;
	reading.name = name;
	// A comprehension's iterator is called ".0".
	if (!name || *name == '.' || !object || out->count == MOST_VARIABLES) {
		free(name);
		return;
	}
	size_t size = 0;
	struct printer printer = { heap, open_memstream(&reading.text, &size) };
	if (!printer.out)
		abort();
	print_object(&printer, object, 0);
	fclose(printer.out);
	reading.inlined_at = xstrdup("");
	reading.hash = hash_text(printer.identities, reading.text);
	reading.is_partial = printer.is_partial;
	reading.may_be_torn = reading.may_be_torn && may_be_temporary(heap, object);
	if (heap->remote->failed) {
		reading.availability = VALUE_UNAVAILABLE;
		free(TAKE(reading.text));
	}
	PUSH(out, reading);
}

struct frame_reader {
	struct heap *heap;
	uint64_t frame, code;
	struct objects names; // Of the globals and the attributes that its code uses.
	bool is_still, with_text;
	struct readings *out;
};

static bool is_data(struct heap *heap, uint64_t object)
{
	return !object_is_a(heap, object, "function") && !object_is_a(heap, object, "type") &&
	       !object_is_a(heap, object, "module") && !object_is_a(heap, object, "method") &&
	       !object_is_a(heap, object, "builtin_function_or_method");
}

// Adds those of `items` that the code names, and takes the list. Its names are interned, and so are
// the keys that they are stored under.
static void add_named(struct frame_reader *reader, struct dict_items items, const char *owner)
{
	struct heap *heap = reader->heap;
	remote_charge(heap->remote, reader->names.count * items.count / 64);
	FOR_EACH(name, &reader->names) {
		FOR_EACH(item, &items) {
			AUTO(free)
			char *text = item->key == *name ? object_text(heap, *name) : NULL;
			if (text && !text_starts_with(text, "__") && is_data(heap, item->value))
				add_reading(heap,
					    owner ? xasprintf("%s.%s", owner, text) : TAKE(text),
					    item->value,
					    (struct variable_reading){ .line = 1,
								       .is_argument = owner,
								       .may_be_torn =
									       !reader->is_still },
					    reader->out);
		}
	}
	free(items.items);
}

// A method's loop keeps its counters in `self`, so for hashes its attributes take its place.
static void add_local(struct frame_reader *reader, uint64_t name, size_t slot, bool is_argument)
{
	struct heap *heap = reader->heap;
	uint64_t object = heap_word(heap, reader->frame + heap->layout.frame.locals + WORD * slot) &
			  ~(uint64_t)REFERENCE_TAGS;
	if (object_is(heap, object, heap->types.cell))
		object = object_field(heap, object, OBJECT_BODY);
	AUTO(free) char *text = object_text(heap, name);
	struct dict_items attributes = { 0 };
	if (!reader->with_text && object && text_equal(text, "self"))
		object_attributes(heap, object, &attributes);
	if (attributes.count)
		add_named(reader, attributes, text);
	else
		add_reading(heap, TAKE(text), object,
			    (struct variable_reading){ .is_argument = is_argument,
						       .may_be_torn = !reader->is_still },
			    reader->out);
}

static bool is_among(struct heap *heap, uint64_t item, uint64_t tuple, size_t count)
{
	for (size_t i = 0; i < MIN(count, MOST_VARIABLES); i++)
		if (tuple_item(heap, tuple, i) == item)
			return true;
	return false;
}

// Up to 3.10 the locals, the cells and the free variables each have a tuple of names, and an
// argument that is kept in a cell is in two.
static void add_locals(struct frame_reader *reader)
{
	struct heap *heap = reader->heap;
	const struct python_layout *layout = &heap->layout;
	uint64_t counts = reader->code + layout->code.argument_count;
	uint64_t arguments = remote_uint(heap->remote, counts, 4) +
			     remote_uint(heap->remote, counts + CODE_KEYWORD_ONLY, 4);
	const size_t old[] = { OLD_CODE_LOCALS, OLD_CODE_CELLS, OLD_CODE_FREE };
	uint64_t first_names = 0;
	size_t slot = 0;
	for (size_t part = 0; part < (layout->code.handlers ? 1 : ARRAY_SIZE(old)); part++) {
		size_t field = layout->code.handlers ? layout->code.file - CODE_LOCALS_BEFORE_FILE
						     : old[part];
		uint64_t names = heap_word(heap, reader->code + field), name;
		first_names = first_names ?: names;
		for (size_t i = 0; slot < MOST_NAMES && (name = tuple_item(heap, names, i));
		     i++, slot++)
			add_local(reader, name, slot, is_among(heap, name, first_names, arguments));
	}
}

void python_read_variables(struct python *python, const struct frame *frame,
			   struct reading_terms terms, struct readings *out)
{
	struct heap *heap = &python->heap;
	const struct python_layout *layout = &heap->layout;
	uint64_t code = heap_word(heap, frame->interpreted + heap->layout.frame.code) &
			~(uint64_t)REFERENCE_TAGS;
	AUTO(free) char *name = object_text(heap, heap_word(heap, code + heap->layout.code.name));
	// The call may have returned since the stack was read.
	if (!object_is(heap, code, heap->types.code) ||
	    !text_equal(name, frame->place.label->function))
		return;
	struct frame_reader reader = { heap,           frame->interpreted, code, { 0 },
				       terms.is_still, terms.with_text,    out };
	uint64_t names =
		heap_word(heap, code + (layout->code.handlers ? layout->code.handlers - WORD
							      : OLD_CODE_NAMES));
	for (uint64_t used; reader.names.count < MOST_NAMES &&
			    (used = tuple_item(heap, names, reader.names.count));)
		PUSH(&reader.names, used);
	add_locals(&reader);
	struct dict_items globals = { 0 };
	object_items(heap, heap_word(heap, reader.frame + layout->frame.globals), &globals);
	add_named(&reader, globals, NULL);
	free(reader.names.items);
}
