#include "daemon/runtimes/remote.h"
#include <string.h>
#include <sys/param.h>

enum {
	FETCH_COST = 64, // In reads of a page that is at hand.
	BUDGET = 1 << 22, // It lists 10,000 threads with room to spare.
};

struct remote *remote_begin(struct target *target)
{
	static _Thread_local struct remote remote;
	remote.target = target;
	remote.budget = BUDGET;
	remote_forget(&remote);
	return &remote;
}

void remote_forget(struct remote *remote)
{
	remote->failed = false;
	remote->fetched = 0;
	remote->copy = NULL;
}

void remote_copy_twice(struct remote *remote)
{
	struct iovec pieces[2 * REMOTE_COPIED];
	size_t count = MIN(remote->fetched, REMOTE_COPIED);
	for (size_t i = 0; i < count; i++) {
		remote->copied_starts[i] = remote->starts[i];
		pieces[i] = pieces[count + i] =
			(struct iovec){ (void *)remote->starts[i], REMOTE_PAGE };
	}
	size_t got = remote->target->ops->read(remote->target, pieces, 2 * count, remote->copies);
	remote->copied_count = got == 2 * count * REMOTE_PAGE ? count : 0;
}

void remote_use_copy(struct remote *remote, size_t which)
{
	remote_forget(remote);
	remote->copy = remote->copies + which * remote->copied_count;
}

static const uint8_t *page_at(struct remote *remote, uint64_t start)
{
	if (!start || --remote->budget < 0)
		return NULL;
	for (size_t i = 0; remote->copy && i < remote->copied_count; i++)
		if (remote->copied_starts[i] == start)
			return remote->copy[i];
	for (size_t i = 0; i < MIN(remote->fetched, REMOTE_PAGES); i++)
		if (remote->starts[i] == start)
			return remote->pages[i];
	size_t slot = remote->fetched % REMOTE_PAGES;
	remote->budget -= FETCH_COST;
	if (!target_read_all(remote->target, start, remote->pages[slot], REMOTE_PAGE))
		return NULL;
	remote->starts[slot] = start;
	remote->fetched++;
	return remote->pages[slot];
}

bool remote_read(struct remote *remote, uint64_t address, void *buffer, size_t size)
{
	for (size_t done = 0, part; done < size; done += part) {
		size_t offset = (address + done) % REMOTE_PAGE;
		const uint8_t *page = page_at(remote, address + done - offset);
		if (!page) {
			memset(buffer, 0, size);
			remote->failed = true;
			return false;
		}
		part = MIN(size - done, REMOTE_PAGE - offset);
		memcpy((uint8_t *)buffer + done, page + offset, part);
	}
	return true;
}

uint64_t remote_uint(struct remote *remote, uint64_t address, size_t size)
{
	uint64_t value = 0;
	remote_read(remote, address, &value, MIN(size, sizeof value));
	return value;
}
