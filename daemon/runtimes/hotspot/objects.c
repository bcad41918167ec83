#include "daemon/runtimes/hotspot/objects.h"
#include "common/text.h"
#include "daemon/runtimes/hotspot/zgc.h"
#include <sys/param.h>

enum {
	WORD = 8,
	DEEPEST_HIERARCHY = 64,
	MOST_FIELDS = 256,
	MOST_CLASSES = 1024,
	LONGEST_NAME = 128,
	LONGEST_STRING = 256,
	FORWARDED = 3, // In the low bits of an object's first word.
	COMPACT_CLASS_SHIFT = 42,
	// The flags of a field that each add a number to its record: a value, a generic type, a
	// group.
	OPTIONAL_PARTS = 1 << 0 | 1 << 2 | 1 << 4,
};

void objects_clear(struct objects *objects)
{
	map_clear(&objects->classes);
	map_clear(&objects->fields);
}

// A concurrent collector leaves references to the old copy of an object, until they are next used.
static uint64_t newest_copy(const struct vm *vm, uint64_t reference)
{
	if (reference && vm->heap.is_zgc)
		return zgc_resolve(vm, reference);
	if (!reference || !vm->heap.is_shenandoah)
		return reference;
	uint64_t mark = remote_word(vm->remote, reference);
	return (mark & FORWARDED) == FORWARDED && mark > FORWARDED ? mark - FORWARDED : reference;
}

uint64_t objects_root(const struct vm *vm, uint64_t slot)
{
	return slot ? newest_copy(vm, remote_word(vm->remote, slot)) : 0;
}

static uint64_t widen(struct narrowing narrowing, uint64_t narrow)
{
	return narrow ? narrowing.base + (narrow << narrowing.shift % 32) : 0;
}

uint64_t objects_reference(const struct vm *vm, uint64_t slot)
{
	if (!slot || !vm->heap.has_narrow_references)
		return objects_root(vm, slot);
	return newest_copy(
		vm, widen(vm->heap.references, remote_uint(vm->remote, slot, sizeof(uint32_t))));
}

uint64_t objects_class(const struct vm *vm, uint64_t object)
{
	uint64_t size = vm->heap.header_size - WORD;
	uint64_t class = size ? remote_uint(vm->remote, object + WORD, size)
			      : remote_word(vm->remote, object) >> COMPACT_CLASS_SHIFT;
	return size == WORD ? class : widen(vm->heap.classes, class);
}

// A class's layout has a bit for an array, then the size of its header and that of an element.
struct object_array objects_array(const struct vm *vm, uint64_t array)
{
	uint64_t layout = array ? vm_get(vm, objects_class(vm, array), "Klass::_layout_helper") : 0;
	if (!(layout >> 31))
		return (struct object_array){ 0 };
	return (struct object_array){ array + (layout >> 16 & 0xff),
				      remote_uint(vm->remote, array + vm->heap.header_size,
						  sizeof(int32_t)),
				      1 << layout % 4 };
}

static bool is_named(const struct vm *vm, uint64_t class, uint64_t index, const char *wanted)
{
	char name[LONGEST_NAME];
	uint64_t pool = vm_get(vm, class, "InstanceKlass::_constants");
	vm_symbol(vm, remote_word(vm->remote, vm_pool_slot(vm, pool, index)), name, sizeof name);
	return text_equal(name, wanted);
}

static uint64_t find_in_stream(const struct vm *vm, uint64_t class, const char *name)
{
	uint64_t at = vm_get(vm, class, "InstanceKlass::_fieldinfo_stream") + sizeof(int32_t);
	uint32_t count = vm_packed(vm, &at);
	uint32_t added = vm_packed(vm, &at);
	for (uint32_t i = 0; i < MIN(count + added, MOST_FIELDS); i++) {
		struct {
			uint32_t name, type, offset, access, flags;
		} field;
		field.name = vm_packed(vm, &at);
		field.type = vm_packed(vm, &at);
		field.offset = vm_packed(vm, &at);
		field.access = vm_packed(vm, &at);
		field.flags = vm_packed(vm, &at);
		if (i < count ? is_named(vm, class, field.name, name)
			      : i + 1 == count + added && text_equal(name, "+"))
			return field.offset;
		for (int parts = __builtin_popcount(field.flags & OPTIONAL_PARTS); parts; parts--)
			vm_packed(vm, &at);
	}
	return 0;
}

static uint64_t find_in_array(const struct vm *vm, uint64_t class, const char *name)
{
	struct {
		uint16_t access, name, type, value;
		uint32_t tagged_offset;
	} field;
	uint64_t at = vm_get(vm, class, "InstanceKlass::_fields") + sizeof(int32_t);
	uint64_t count = vm_get(vm, class, "InstanceKlass::_java_fields_count");
	for (uint64_t i = 0; i < MIN(count, MOST_FIELDS); i++)
		if (remote_read(vm->remote, at + i * sizeof field, &field, sizeof field) &&
		    is_named(vm, class, field.name, name))
			return field.tagged_offset >> 2;
	return 0;
}

// The object's class or the superclass of it that has this name, or 0.
static uint64_t find_class(struct objects *objects, const struct vm *vm, uint64_t object,
			   const char *wanted, size_t length)
{
	uint64_t *known = map_get(&objects->classes, wanted, length, sizeof *known);
	uint64_t class = objects_class(vm, object);
	for (int i = 0; class && i < DEEPEST_HIERARCHY; i++) {
		if (!*known) {
			char name[LONGEST_NAME];
			vm_class_name(vm, class, name, sizeof name);
			*known =
				strlen(name) == length && !memcmp(name, wanted, length) ? class : 0;
		}
		if (class == *known)
			return class;
		class = vm_get(vm, class, "Klass::_super");
	}
	return 0;
}

static uint64_t find_offset(struct objects *objects, const struct vm *vm, uint64_t class,
			    const char *field)
{
	const char *name = strrchr(field, '.') + 1;
	uint64_t *offset = map_get(&objects->fields, field, strlen(field), sizeof *offset);
	if (!*offset)
		*offset = vm_has(vm, "InstanceKlass::_fields") ? find_in_array(vm, class, name)
							       : find_in_stream(vm, class, name);
	return *offset;
}

uint64_t objects_field(struct objects *objects, const struct vm *vm, uint64_t object,
		       const char *field)
{
	size_t length = (size_t)(strrchr(field, '.') - field);
	uint64_t class = object ? find_class(objects, vm, object, field, length) : 0;
	uint64_t offset = class ? find_offset(objects, vm, class, field) : 0;
	return offset ? object + offset : 0;
}

// The boot loader has a list of its classes, to the front of which it adds.
static void note_new_classes(struct objects *objects, const struct vm *vm)
{
	static const char thread[] = "java.lang.Thread";
	const uint64_t *known = map_find(&objects->classes, thread, strlen(thread));
	if (!known || !*known)
		return;
	uint64_t loader = vm_get(vm, *known, "Klass::_class_loader_data");
	uint64_t newest = vm_get(vm, loader, "ClassLoaderData::_klasses"), class = newest;
	for (; class && class != objects->newest_class;
	     class = vm_get(vm, class, "Klass::_next_link")) {
		char name[LONGEST_NAME];
		vm_class_name(vm, class, name, sizeof name);
		if (strstr(name, "Thread") && objects->classes.count < MOST_CLASSES)
			*(uint64_t *)map_get(&objects->classes, name, strlen(name), sizeof class) =
				class;
	}
	objects->newest_class = newest;
}

uint64_t objects_find_class(struct objects *objects, const struct vm *vm, const char *name)
{
	const uint64_t *class = map_get(&objects->classes, name, strlen(name), sizeof *class);
	if (!*class)
		note_new_classes(objects, vm);
	return *class;
}

// Static fields are in the object that stands for the class.
uint64_t objects_static(struct objects *objects, const struct vm *vm, const char *field)
{
	AUTO(free) char *name = xasprintf("%.*s", (int)(strrchr(field, '.') - field), field);
	uint64_t class = objects_find_class(objects, vm, name);
	uint64_t offset = class ? find_offset(objects, vm, class, field) : 0;
	uint64_t mirror = offset ? objects_root(vm, vm_get(vm, class, "Klass::_java_mirror")) : 0;
	return mirror ? objects_reference(vm, mirror + offset) : 0;
}

uint64_t objects_follow(struct objects *objects, const struct vm *vm, uint64_t object,
			const char *field)
{
	return objects_reference(vm, objects_field(objects, vm, object, field));
}

static char *append_utf8(char *out, uint32_t point)
{
	int more = point < 0x80 ? 0 : point < 0x800 ? 1 : point < 0x10000 ? 2 : 3;
	*out++ = (char)(more ? 0xff80 >> more | point >> 6 * more : point);
	while (more--)
		*out++ = (char)(0x80 | (point >> 6 * more & 0x3f));
	return out;
}

// Since JDK 9 it is an array of bytes, which are Latin-1 or UTF-16. Before, it was of chars.
char *objects_string(struct objects *objects, const struct vm *vm, uint64_t string)
{
	struct object_array array =
		objects_array(vm, objects_follow(objects, vm, string, "java.lang.String.value"));
	if (!array.data)
		return NULL;
	uint64_t data = array.data, length = array.length, unit = array.unit;
	if (unit == 1 &&
	    remote_uint(vm->remote, objects_field(objects, vm, string, "java.lang.String.coder"),
			1)) {
		unit = sizeof(uint16_t);
		length /= unit;
	}
	char text[4 * LONGEST_STRING + 1], *end = text;
	for (uint64_t i = 0; i < MIN(length, LONGEST_STRING); i++) {
		uint32_t point = (uint32_t)remote_uint(vm->remote, data + i * unit, unit);
		if (point >> 10 == 0xd800 >> 10 && i + 1 < length)
			point = 0x10000 + (point % 1024 << 10) +
				remote_uint(vm->remote, data + ++i * unit, unit) % 1024;
		end = append_utf8(end, point);
	}
	*end = '\0';
	return vm->remote->failed ? NULL : xstrdup(text);
}
