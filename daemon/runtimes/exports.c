#include "daemon/runtimes/exports.h"
#include "daemon/elf/dynamic.h"
#include "daemon/unwind/code.h"

struct export exports_find(const struct mapping *mapping, const char *name)
{
	Elf64_Sym symbol;
	if (!mapping->module->code ||
	    !dynamic_find(code_image(mapping->module->code), name, &symbol))
		return (struct export){ 0 };
	return (struct export){ symbol.st_value + mapping->bias, symbol.st_size };
}
