#include "daemon/runtimes/host.h"
#include "common/text.h"
#include "daemon/runtimes/exports.h"
#include <fnmatch.h>

enum {
	MOST_NOTICES = 32
};

void host_notice(struct host *host, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	AUTO(free) char *text = xvasprintf(format, arguments);
	va_end(arguments);
	FOR_EACH(notice, &host->notices)
		if (text_equal(*notice, text))
			return;
	if (host->notices.count < MOST_NOTICES)
		PUSH(&host->notices, TAKE(text));
}

pid_t host_inner_tid(struct host *host)
{
	if (!*host->inner_tid)
		*host->inner_tid = host->target->ops->inner_id(host->target, host->target->tid);
	return *host->inner_tid;
}

static bool is_named(const struct mapping *mapping, const char *glob)
{
	return !fnmatch(glob, basename(mapping->module->path), FNM_EXTMATCH);
}

static bool is_executable(const struct host *host, const struct mapping *mapping)
{
	return text_equal(mapping->path, host->target->identity->executable) ||
	       mapping == host->space->mappings.items;
}

const struct mapping *host_find_module(const struct host *host, const char *glob)
{
	FOR_EACH(mapping, &host->space->mappings)
		if (is_named(mapping, glob))
			return mapping;
	return NULL;
}

const struct mapping *host_find_exporter(const struct host *host, const char *glob,
					 const char *symbol)
{
	FOR_EACH(mapping, &host->space->mappings)
		if ((is_executable(host, mapping) || is_named(mapping, glob)) &&
		    exports_find(mapping, symbol).address)
			return mapping;
	return NULL;
}

// A program that uses a library's variable has the linker move it into the program.
uint64_t host_find_variable(const struct host *host, const struct mapping *module, const char *name)
{
	FOR_EACH(mapping, &host->space->mappings) {
		uint64_t copy =
			is_executable(host, mapping) ? exports_find(mapping, name).address : 0;
		if (copy)
			return copy;
	}
	return exports_find(module, name).address;
}
