#include "daemon/runtimes/hotspot/methods.h"
#include "common/hash.h"

enum {
	LONGEST_NAME = 512,
	MOST_LINES = 1 << 16,
	LONG_STEP = 0xff,
};

static void method_clear(struct method *method)
{
	FOR_EACH(line, &method->lines)
		label_unref(line->label);
	label_unref(method->lineless);
	free(method->lines.items);
	free(method->name);
	free(method->file);
	*method = (struct method){ 0 };
}

void methods_clear(struct map *methods)
{
	MAP_EACH(struct method, method, methods)
		method_clear(method);
	map_clear(methods);
}

static uint32_t read_signed(const struct vm *vm, uint64_t *address)
{
	uint32_t packed = vm_packed(vm, address);
	return packed >> 1 ^ -(packed & 1);
}

// The table follows the bytecodes. Each step is a byte that has both differences, if they fit.
static void read_lines(const struct vm *vm, struct method *method)
{
	uint64_t at = method->code + method->code_size;
	uint32_t bci = 0, number = 0, step;
	while (method->lines.count < MOST_LINES &&
	       (step = (uint32_t)remote_uint(vm->remote, at++, 1))) {
		bci += step == LONG_STEP ? read_signed(vm, &at) : step >> 3;
		number += step == LONG_STEP ? read_signed(vm, &at) : step & 7;
		PUSH(&method->lines, { bci, number });
	}
}

// A class records only the name of its file. By custom that is in the folder of its package.
static char *read_file(const struct vm *vm, uint64_t class, uint64_t pool, const char *class_name)
{
	static const char *const newer = "ConstantPool::_source_file_name_index";
	uint64_t index = vm_has(vm, newer)
				 ? vm_get(vm, pool, newer)
				 : vm_get(vm, class, "InstanceKlass::_source_file_name_index");
	if (!index)
		return NULL;
	char name[LONGEST_NAME];
	vm_symbol(vm, remote_word(vm->remote, vm_pool_slot(vm, pool, index)), name, sizeof name);
	const char *last_dot = strrchr(class_name, '.');
	int folder = last_dot ? (int)(last_dot + 1 - class_name) : 0;
	char *path = xasprintf("%.*s%s", folder, class_name, name);
	for (int i = 0; i < folder; i++)
		if (path[i] == '.')
			path[i] = '/';
	return path;
}

static bool read_method(const struct vm *vm, uint64_t address, struct method *method)
{
	uint64_t constant = vm_get(vm, address, "Method::_constMethod");
	uint64_t pool = vm_get(vm, constant, "ConstMethod::_constants");
	uint64_t class = vm_get(vm, pool, "ConstantPool::_pool_holder");
	// A class that has been redefined has a newer pool than its old methods do.
	uint64_t newest_pool = vm_get(vm, class, "InstanceKlass::_constants");
	if (vm_get(vm, newest_pool, "ConstantPool::_pool_holder") != class || vm->remote->failed)
		return false;

	char class_name[LONGEST_NAME], name[LONGEST_NAME];
	uint64_t name_slot =
		vm_pool_slot(vm, pool, vm_get(vm, constant, "ConstMethod::_name_index"));
	vm_class_name(vm, class, class_name, sizeof class_name);
	vm_symbol(vm, remote_word(vm->remote, name_slot), name, sizeof name);
	method->name = xasprintf("%s.%s", class_name, name);
	method->hash = hash_text(0, method->name);
	method->file = read_file(vm, class, pool, class_name);
	method->code = constant + vm_value(vm, "ConstMethod");
	method->code_size = vm_get(vm, constant, "ConstMethod::_code_size");
	if (vm_get(vm, constant, "ConstMethod::_flags._flags|ConstMethod::_flags") &
	    vm_value(vm, "ConstMethodFlags::_misc_has_linenumber_table|"
			 "ConstMethod::_has_linenumber_table"))
		read_lines(vm, method);

	const uint64_t witnesses[METHOD_WITNESSES] = {
		address + vm_value(vm, "Method::_constMethod"),
		constant + vm_value(vm, "ConstMethod::_code_size"), // And the index of its name.
		name_slot,
		class + vm_value(vm, "Klass::_name"),
		vm_get(vm, class, "Klass::_name"), // A symbol begins with a random hash.
	};
	for (size_t i = 0; i < METHOD_WITNESSES; i++) {
		method->witnesses[i] = (struct iovec){ (void *)witnesses[i], sizeof(uint64_t) };
		method->witnessed[i] = remote_word(vm->remote, witnesses[i]);
	}
	return !vm->remote->failed && *class_name && *name;
}

static bool is_current(const struct vm *vm, const struct method *method)
{
	uint64_t words[METHOD_WITNESSES];
	return method->checked_us == vm->now_us ||
	       (remote_gather(vm->remote, method->witnesses, METHOD_WITNESSES, words) &&
		!memcmp(words, method->witnessed, sizeof words));
}

struct method *methods_find(struct map *methods, const struct vm *vm, uint64_t address)
{
	if (!address || address % sizeof(uint64_t))
		return NULL;
	struct method *method = MAP_GET(methods, address, struct method);
	if (!method->name || !is_current(vm, method)) {
		method_clear(method);
		vm->remote->failed = false;
		if (!read_method(vm, address, method)) {
			method_clear(method);
			map_remove(methods, method);
			return NULL;
		}
	}
	method->checked_us = vm->now_us;
	return method;
}

struct label *method_label(struct method *method, uint32_t bci)
{
	// The table need not be in order. Of equal entries, HotSpot takes the first only if it is
	// exact.
	struct method_line *best = NULL;
	FOR_EACH(line, &method->lines)
		if (line->bci <= bci && (!best || (line->bci >= best->bci && best->bci != bci)))
			best = line;
	struct label **label = best ? &best->label : &method->lineless;
	if (!*label)
		*label = label_new(method->name, method->file, best ? (int)best->number : 0);
	return *label;
}
