#include "daemon/runtimes/hotspot/vm.h"
#include "common/text.h"
#include "daemon/runtimes/exports.h"
#include <stdio.h>
#include <sys/param.h>

enum {
	MOST_ROWS = 8192,
	LONGEST_NAME = 128,
	WORD = 8,
};

struct entry {
	uint64_t value;
	uint64_t size; // Of a field.
};

static const struct entry *find(const struct vm *vm, const char *name)
{
	for (;; name++) {
		size_t length = strcspn(name, "|");
		const struct entry *entry = map_find(&vm->entries, name, length);
		name += length;
		if (entry || !*name)
			return entry;
	}
}

static void add(struct vm *vm, const char *name, struct entry entry)
{
	*(struct entry *)map_get(&vm->entries, name, strlen(name), sizeof entry) = entry;
}

// One of the exported tables, and the row that is being read.
struct table {
	struct vm *vm;
	const struct mapping *libjvm;
	const char *kind;
	uint64_t row, stride;
};

// The value of the variable gHotSpotVM<kind><suffix>.
static uint64_t exported(const struct table *table, const char *suffix)
{
	char name[LONGEST_NAME];
	snprintf(name, sizeof name, "gHotSpotVM%s%s", table->kind, suffix);
	return remote_word(table->vm->remote, exports_find(table->libjvm, name).address);
}

static struct table open_table(struct vm *vm, const struct mapping *libjvm, const char *kind)
{
	struct table table = { vm, libjvm, kind };
	table.row = exported(&table, "s");
	table.stride = exported(&table, "EntryArrayStride");
	return table;
}

// False if the column is null, as it is in the row that ends a table.
static bool read_text(const struct table *table, uint64_t column, char out[LONGEST_NAME])
{
	uint64_t text = remote_word(table->vm->remote, table->row + column);
	*out = '\0';
	if (text)
		vm_string(table->vm, text, out, LONGEST_NAME);
	return text && !table->vm->remote->failed;
}

static void read_numbers(struct table table, const char *name_is, const char *value_is, size_t size)
{
	uint64_t name_at = exported(&table, name_is), value_at = exported(&table, value_is);
	char name[LONGEST_NAME];
	for (int i = 0; i < MOST_ROWS && read_text(&table, name_at, name); i++) {
		uint64_t value = remote_uint(table.vm->remote, table.row + value_at, size);
		add(table.vm, name, (struct entry){ value });
		table.row += table.stride;
	}
}

static uint64_t size_of(const struct vm *vm, const char *type)
{
	static const char *const qualifiers[] = { "const ", "volatile " };
	for (size_t i = 0; i < ARRAY_SIZE(qualifiers); i++)
		if (text_starts_with(type, qualifiers[i]))
			type += strlen(qualifiers[i]);
	const struct entry *entry = find(vm, type);
	return entry ? entry->value : WORD;
}

static void read_fields(struct table table)
{
	struct vm *vm = table.vm;
	uint64_t owner_at = exported(&table, "EntryTypeNameOffset");
	uint64_t field_at = exported(&table, "EntryFieldNameOffset");
	uint64_t type_at = exported(&table, "EntryTypeStringOffset");
	uint64_t is_static_at = exported(&table, "EntryIsStaticOffset");
	uint64_t offset_at = exported(&table, "EntryOffsetOffset");
	uint64_t address_at = exported(&table, "EntryAddressOffset");
	char owner[LONGEST_NAME], field[LONGEST_NAME], type[LONGEST_NAME];
	for (int i = 0; i < MOST_ROWS && read_text(&table, owner_at, owner); i++) {
		read_text(&table, field_at, field);
		read_text(&table, type_at, type);
		bool is_static = remote_uint(vm->remote, table.row + is_static_at, sizeof(int32_t));
		uint64_t value =
			remote_word(vm->remote, table.row + (is_static ? address_at : offset_at));
		AUTO(free) char *name = xasprintf("%s::%s", owner, field);
		add(vm, name, (struct entry){ value, size_of(vm, type) });
		table.row += table.stride;
	}
}

// Those that choose a collector or a layout of objects. The last row is empty.
static void read_options(struct vm *vm)
{
	uint64_t row = vm_get(vm, 0, "JVMFlag::flags|Flag::flags");
	uint64_t count = vm_get(vm, 0, "JVMFlag::numFlags|Flag::numFlags");
	for (uint64_t i = 1; i < MIN(count, MOST_ROWS); i++, row += vm_value(vm, "JVMFlag|Flag")) {
		char name[LONGEST_NAME];
		vm_string(vm, vm_get(vm, row, "JVMFlag::_name|Flag::_name"), name, sizeof name);
		uint64_t address = vm_get(vm, row, "JVMFlag::_addr|Flag::_addr");
		if (text_starts_with(name, "Use") || text_equal(name, "ZGenerational"))
			add(vm, name, (struct entry){ address, sizeof(bool) });
	}
}

bool vm_load(struct vm *vm, const struct mapping *libjvm)
{
	vm_clear(vm);
	read_numbers(open_table(vm, libjvm, "Type"), "EntryTypeNameOffset", "EntrySizeOffset",
		     WORD);
	read_numbers(open_table(vm, libjvm, "IntConstant"), "EntryNameOffset", "EntryValueOffset",
		     sizeof(int32_t));
	read_fields(open_table(vm, libjvm, "Struct"));
	read_options(vm);
	// Until JDK 9, HotSpot had version numbers of its own. Method is new in JDK 8.
	int major = (int)vm_get(vm, 0, "Abstract_VM_Version::_vm_major_version");
	vm->version = vm_has(vm, "CodeCache::_heaps") ? major : vm_has(vm, "Method") ? 8 : 0;
	return !vm->remote->failed && vm->version >= 8 && vm->version <= 25;
}

bool vm_read_heap_format(struct vm *vm)
{
	// The interpreter is made after the heap.
	if (!vm_get(vm, 0, "AbstractInterpreter::_code"))
		return false;
	struct heap_format *heap = &vm->heap;
	heap->is_zgc = vm_option(vm, "UseZGC");
	heap->is_shenandoah = vm_option(vm, "UseShenandoahGC");
	heap->has_narrow_references = vm_option(vm, "UseCompressedOops");
	heap->header_size = vm_option(vm, "UseCompactObjectHeaders")      ? WORD
			    : vm_option(vm, "UseCompressedClassPointers") ? WORD + sizeof(uint32_t)
									  : WORD + WORD;
	heap->references.base = vm_get(vm, 0,
				       "CompressedOops::_base|CompressedOops::_narrow_oop._base|"
				       "Universe::_narrow_oop._base");
	heap->references.shift = vm_get(vm, 0,
					"CompressedOops::_shift|CompressedOops::_narrow_oop._shift|"
					"Universe::_narrow_oop._shift");
	heap->classes.base = vm_get(vm, 0,
				    "CompressedKlassPointers::_base|Universe::_narrow_klass._base|"
				    "CompressedKlassPointers::_narrow_klass._base");
	heap->classes.shift =
		vm_get(vm, 0,
		       "CompressedKlassPointers::_shift|Universe::_narrow_klass._shift|"
		       "CompressedKlassPointers::_narrow_klass._shift");
	return !vm->remote->failed;
}

void vm_clear(struct vm *vm)
{
	map_clear(&vm->entries);
}

bool vm_has(const struct vm *vm, const char *name)
{
	return find(vm, name);
}

uint64_t vm_value(const struct vm *vm, const char *name)
{
	const struct entry *entry = find(vm, name);
	vm->remote->failed |= !entry;
	return entry ? entry->value : 0;
}

uint64_t vm_get(const struct vm *vm, uint64_t object, const char *name)
{
	const struct entry *entry = find(vm, name);
	vm->remote->failed |= !entry;
	return entry ? remote_uint(vm->remote, object + entry->value, entry->size) : 0;
}

bool vm_option(const struct vm *vm, const char *name)
{
	return vm_has(vm, name) && vm_get(vm, 0, name);
}

void vm_string(const struct vm *vm, uint64_t address, char *out, size_t size)
{
	// The page after the text may not be mapped.
	size_t first = MIN(size - 1, REMOTE_PAGE - address % REMOTE_PAGE);
	remote_read(vm->remote, address, out, first);
	if (!memchr(out, 0, first))
		remote_read(vm->remote, address + first, out + first, size - 1 - first);
	out[size - 1] = '\0';
}

void vm_symbol(const struct vm *vm, uint64_t symbol, char *out, size_t size)
{
	size_t length = vm_get(vm, symbol, "Symbol::_length");
	length = MIN(length, size - 1);
	remote_read(vm->remote, symbol + vm_value(vm, "Symbol::_body"), out, length);
	out[length] = '\0';
}

uint64_t vm_pool_slot(const struct vm *vm, uint64_t pool, uint64_t index)
{
	return pool + vm_value(vm, "ConstantPool") + index * WORD;
}

// "shop/Cart$$Lambda$14+0x0000000800c01200" becomes "shop.Cart$$Lambda".
void vm_class_name(const struct vm *vm, uint64_t class, char *out, size_t size)
{
	vm_symbol(vm, vm_get(vm, class, "Klass::_name"), out, size);
	char *lambda = strstr(out, "$$Lambda"), *address = strstr(out, "+0x");
	if (address)
		*address = '\0';
	if (lambda)
		lambda[strlen("$$Lambda")] = '\0';
	for (char *slash = out; (slash = strchr(slash, '/'));)
		*slash = '.';
}

uint32_t vm_packed(const struct vm *vm, uint64_t *address)
{
	uint32_t excluded = vm->version >= 20, sum = 0; // Since then, no byte is 0.
	for (unsigned i = 0; i < 5; i++) {
		uint32_t byte = (uint32_t)remote_uint(vm->remote, (*address)++, 1);
		sum += (byte - excluded) << 6 * i;
		if (byte < 192)
			break;
	}
	return sum;
}
