#include "daemon/target/target.h"
#include "common/alloc.h"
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

size_t target_read(struct target *target, uint64_t address, void *buffer, size_t size)
{
	// The manual of process_vm_readv denies it, but a read stops short at the end of a mapping.
	// In case that ever changes, the first page is a piece of its own.
	size_t first = MIN(4096 - address % 4096, size);
	struct iovec pieces[] = { { (void *)address, first },
				  { (void *)(address + first), size - first } };
	return target->ops->read(target, pieces, ARRAY_SIZE(pieces), buffer);
}
