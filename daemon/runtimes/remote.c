#include "daemon/runtimes/remote.h"
#include "common/text.h"
#include <pthread.h>
#include <string.h>
#include <sys/param.h>

enum {
	FETCH_COST = 64 // In reads of a page that is at hand.
};

static pthread_key_t reader_key;

__attribute__((constructor)) static void make_reader_key(void)
{
	pthread_key_create(&reader_key, free);
}

// As a thread-local variable, its pages would be resident in every thread, used or not.
struct remote *remote_begin(struct target *target)
{
	struct remote *remote = pthread_getspecific(reader_key);
	if (!remote)
		pthread_setspecific(reader_key, remote = NEW(struct remote));
	remote->target = target;
	remote->budget = REMOTE_BUDGET;
	remote_forget(remote);
	return remote;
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

bool remote_charge(struct remote *remote, size_t reads)
{
	remote->budget -= (int64_t)MIN(reads, REMOTE_BUDGET);
	return remote->budget > 0;
}

bool remote_fetch(struct remote *remote, uint64_t address, void *buffer, size_t size)
{
	return remote_charge(remote, FETCH_COST * (1 + size / (4 * (size_t)REMOTE_PAGE))) &&
	       target_read_all(remote->target, address, buffer, size);
}

bool remote_gather(struct remote *remote, const struct iovec *pieces, size_t count, void *buffer)
{
	size_t size = 0;
	for (size_t i = 0; i < count; i++)
		size += pieces[i].iov_len;
	return remote_charge(remote, FETCH_COST + count) &&
	       remote->target->ops->read(remote->target, pieces, count, buffer) == size;
}

static const uint8_t *page_at(struct remote *remote, uint64_t start)
{
	if (!start || !remote_charge(remote, 1))
		return NULL;
	for (size_t i = 0; remote->copy && i < remote->copied_count; i++)
		if (remote->copied_starts[i] == start)
			return remote->copy[i];
	for (size_t i = 0; i < MIN(remote->fetched, REMOTE_PAGES); i++)
		if (remote->starts[i] == start)
			return remote->pages[i];
	size_t slot = remote->fetched % REMOTE_PAGES;
	if (!remote_fetch(remote, start, remote->pages[slot], REMOTE_PAGE))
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

char *remote_text(struct remote *remote, uint64_t address, size_t longest)
{
	AUTO(free) char *text = xcalloc(longest + 1, 1);
	for (size_t done = 0, part; done < longest && strlen(text) == done; done += part) {
		part = MIN(longest - done, REMOTE_PAGE - (address + done) % REMOTE_PAGE);
		if (!remote_read(remote, address + done, text + done, part))
			return NULL;
	}
	return text_cut(text, longest);
}

uint64_t remote_uint(struct remote *remote, uint64_t address, size_t size)
{
	uint64_t value = 0;
	remote_read(remote, address, &value, MIN(size, sizeof value));
	return value;
}
