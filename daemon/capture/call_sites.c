#include "daemon/capture/call_sites.h"
#include "daemon/arch/instructions.h"
#include "daemon/arch/syscalls.h"
#include "daemon/elf/dynamic.h"
#include "daemon/unwind/code.h"

enum {
	LARGEST_LIBRARY = 8 << 20,
	MOST_LIBRARY_SITES = 4096,
};

struct call_site call_site_before(const struct space *space, uint64_t address)
{
	uint8_t code[KERNEL_SETUP_BYTES];
	struct call_site site = { 0 };
	if (!space_read_code(space, address - sizeof code, code, sizeof code) ||
	    !instructions_end_in_syscall(code, sizeof code, &site.number))
		return (struct call_site){ -1 };
	site.exists = true;
	if (KERNEL_REPLACES_ARGUMENT || site.number == SYSCALL_GIVEN)
		site.entry = address - instructions_syscall_entry(code, sizeof code);
	return site;
}

void call_sites_add(struct call_sites *sites, uint64_t address)
{
	for (size_t i = 0; i < sites->count; i++)
		if (sites->addresses[i] == address)
			return;
	if (sites->count < CALL_SITES)
		sites->addresses[sites->count++] = address;
}

struct syscall_sites {
	struct syscall_site {
		long number;
		uint64_t address;
	} * items;
	size_t count, capacity;
};

// In the order of `numbers`, which ends with -1.
static struct call_sites pick_sites(const struct syscall_sites *all, const long *numbers,
				    size_t most_each)
{
	struct call_sites out = { 0 };
	for (size_t found = 0; *numbers >= 0; numbers++, found = 0)
		FOR_EACH(site, all)
			if (site->number == *numbers && found++ < most_each)
				call_sites_add(&out, site->address);
	return out;
}

// Their system calls may be made in code that all kinds of call share.
static struct call_sites find_accepts(const struct image *image)
{
	static const char *const names[] = { "accept4", "accept" };
	struct call_sites out = { 0 };
	Elf64_Sym symbol;
	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (dynamic_find(image, names[i], &symbol))
			call_sites_add(&out, symbol.st_value);
	return out;
}

// One pass serves all: it is made on the sampling thread.
static void *scan_library(struct module *module)
{
	static const long sockets[] = { SYSCALL_GIVEN, SYS_sendto,  SYS_sendmsg,
					SYS_recvfrom,  SYS_recvmsg, -1 };
	const struct image *image = code_image(module->code);
	struct syscall_sites all = { 0 };
	FOR_EACH(segment, &image->segments) {
		size_t size = segment->p_filesz;
		if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X) ||
		    size > LARGEST_LIBRARY)
			continue;
		AUTO(free) uint8_t *code = image_load(image, segment->p_offset, size);
		long number;
		for (size_t at = 0; code && all.count < MOST_LIBRARY_SITES &&
				    instructions_find_syscall(code, size, &number, &at);)
			PUSH(&all, (struct syscall_site){ number, segment->p_vaddr + at });
	}
	struct library_sites *sites = NEW(struct library_sites);
	sites->sockets = pick_sites(&all, sockets, CALL_SITES);
	sites->accepts = find_accepts(image);
	sites->attempts = pick_sites(&all, syscalls_attempted, SITES_PER_CALL);
	sites->connect_results = pick_sites(&all, (long[]){ SYS_getsockopt, -1 }, 1);
	free(all.items);
	return sites;
}

static struct call_sites biased(struct call_sites sites, const struct mapping *mapping)
{
	for (size_t i = 0; i < sites.count; i++)
		sites.addresses[i] += mapping->bias;
	return sites;
}

struct library_sites call_sites_of_library(const struct space *space)
{
	static const struct derivation scan = { scan_library, free };
	FOR_EACH(mapping, &space->mappings) {
		if (!mapping->module->code ||
		    (!strstr(mapping->path, "/libc.so") && !strstr(mapping->path, "/ld-musl-")))
			continue;
		const struct library_sites *sites = module_derive(mapping->module, &scan);
		return (struct library_sites){ biased(sites->sockets, mapping),
					       biased(sites->attempts, mapping),
					       biased(sites->connect_results, mapping),
					       biased(sites->accepts, mapping) };
	}
	return (struct library_sites){ 0 };
}
