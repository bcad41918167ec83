#include "daemon/target/target.h"
#include "common/alloc.h"
#include <fcntl.h>
#include <sys/param.h>

struct target *target_new(const struct target_ops *ops, void *self, struct identity *identity,
			  pid_t tid)
{
	struct target *target = NEW(struct target);
	*target = (struct target){ ops, self, identity_ref(identity), tid };
	return target;
}

void target_close(struct target *target)
{
	if (!target)
		return;
	if (target->ops->close)
		target->ops->close(target);
	identity_unref(target->identity);
	free(target);
}

int target_reopen(int handle)
{
	AUTO(free) char *path = xasprintf("/proc/self/fd/%d", handle);
	return open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
}

size_t target_read(struct target *target, uint64_t address, void *buffer, size_t size)
{
	// The manual of process_vm_readv denies it, but a read stops short at the end of a mapping.
	// In case that ever changes, the first page is a piece of its own.
	size_t page = getpagesize(), first = MIN(page - address % page, size);
	struct iovec pieces[] = { { (void *)address, first },
				  { (void *)(address + first), size - first } };
	return target->ops->read(target, pieces, ARRAY_SIZE(pieces), buffer);
}
