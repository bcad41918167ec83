#include "daemon/capture/socket_sites.h"
#include "daemon/arch/instructions.h"
#include "daemon/unwind/code.h"
#include "daemon/unwind/space.h"
#include <string.h>
#include <sys/syscall.h>

enum {
	LARGEST_LIBRARY = 8 << 20
};

static struct socket_sites scan(const struct mapping *mapping)
{
	static const long calls[] = { SYS_sendto, SYS_sendmsg, SYS_recvfrom, SYS_recvmsg };
	struct socket_sites sites = { 0 };
	uint64_t start = mapping->start - mapping->bias;
	size_t size = mapping->end - mapping->start;
	AUTO(free) uint8_t *code = size > LARGEST_LIBRARY ? NULL : xmalloc(size);
	if (!code || !code_read(mapping->module->code, start, code, size))
		return sites;
	for (size_t i = 0; i < ARRAY_SIZE(calls); i++)
		for (size_t at = 0; sites.count < ARRAY_SIZE(sites.addresses) &&
				    instructions_find_syscall(code, size, calls[i], &at);)
			sites.addresses[sites.count++] = start + at;
	return sites;
}

void socket_sites_find(const struct space *space, struct socket_sites *out)
{
	// A machine has few C libraries, and nearly all processes use the same one.
	static _Thread_local struct library {
		uint64_t hash;
		struct socket_sites sites;
	} libraries[4];
	FOR_EACH(mapping, &space->mappings) {
		if (!mapping->module->code || !strstr(mapping->path, "/libc.so"))
			continue;
		struct library *library = &libraries[mapping->module->hash % ARRAY_SIZE(libraries)];
		if (library->hash != mapping->module->hash)
			*library = (struct library){ mapping->module->hash, scan(mapping) };
		*out = library->sites;
		for (size_t i = 0; i < out->count; i++)
			out->addresses[i] += mapping->bias;
		return;
	}
}
