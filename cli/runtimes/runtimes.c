#include "cli/runtimes/runtimes.h"
#include "common/macros.h"

char *runtimes_demangle(const char *symbol, const char *file)
{
	static char *(*const demanglers[])(const char *, const char *) = { julia_demangle };
	char *name = NULL;
	for (size_t i = 0; i < ARRAY_SIZE(demanglers) && !name; i++)
		name = demanglers[i](symbol, file);
	return name;
}
