#include "daemon/unwind/module.h"
#include "common/alloc.h"
#include "common/hash.h"
#include "daemon/unwind/code.h"
#include <sys/mman.h>
#include <sys/stat.h>

struct derived {
	const struct derivation *kind;
	void *made;
	struct derived *next;
};

static struct module *create(char *build_id, uid_t owner, const char *path)
{
	struct module *module = NEW(struct module);
	*module = (struct module){
		.references = 1,
		.hash = hash_text(owner, build_id),
		.build_id = build_id,
		.owner = owner,
		.path = xstrdup(path),
		.fd = -1,
	};
	return module;
}

static struct module *from_descriptor(int taken, const char *path, pid_t pid, const uid_t *owner)
{
	AUTO(close) int fd = taken;
	struct stat file;
	struct code *code = fstat(fd, &file) ? NULL : code_open(fd);
	if (!code)
		return NULL;
	struct module *module =
		create(image_identify(code_image(code)), owner ? *owner : file.st_uid, path);
	module->is_elf = true;
	module->fd = TAKE_FD(fd);
	module->pid = pid;
	module->code = code;
	return module;
}

struct module *module_from_file(int fd, const char *path, pid_t pid)
{
	return from_descriptor(fd, path, pid, NULL);
}

struct module *module_from_memory(const void *bytes, size_t size, const char *name, uid_t owner)
{
	AUTO(close) int fd = memfd_create("module", MFD_CLOEXEC);
	if (fd < 0 || write(fd, bytes, size) != (ssize_t)size)
		return NULL;
	return from_descriptor(TAKE_FD(fd), name, 0, &owner);
}

struct module *module_recalled(const char *build_id, uid_t owner, const char *path, int fd)
{
	struct module *module = create(xstrdup(build_id), owner, path);
	module->is_elf = true;
	module->fd = fd;
	return module;
}

struct module *module_named(const char *name)
{
	return create(xstrdup(name), 0, name);
}

// Two threads may both make it, which wastes a little and needs no lock.
const void *module_derive(struct module *module, const struct derivation *kind)
{
	for (const struct derived *known = module->derived; known; known = known->next)
		if (known->kind == kind)
			return known->made;
	struct derived *derived = NEW(struct derived);
	*derived = (struct derived){ kind, kind->make(module) };
	while (!atomic_compare_exchange_weak(&module->derived, &derived->next, derived))
		;
	return derived->made;
}

struct module *module_ref(struct module *module)
{
	module->references++;
	return module;
}

void module_unref(struct module *module)
{
	if (!module || --module->references)
		return;
	for (struct derived *derived = module->derived, *next; derived; derived = next) {
		next = derived->next;
		if (derived->made)
			derived->kind->release(derived->made);
		free(derived);
	}
	code_free(module->code);
	close_auto(&module->fd);
	free(module->build_id);
	free(module->path);
	free(module);
}
