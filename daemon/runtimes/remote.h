// Reading small values from a process whose pointers may lead anywhere.
//
// Whole pages are fetched and kept, so a chain of neighbouring objects costs one system call, and
// they are seen as they were at one instant. A read that fails gives zero and sets `failed`, which
// stays set, so a reader need only check once it has read a whole object.
//
// Every read is charged to a budget, and fails once that is spent. So a loop that ends when a read
// fails, or gives a null pointer, ends within tens of milliseconds whatever the process holds.
#pragma once
#include "daemon/target/target.h"

enum {
	REMOTE_PAGE = 4096,
	REMOTE_PAGES = 16,
	REMOTE_COPIED = 8,
	REMOTE_BUDGET = 1 << 22, // It lists 10,000 threads with room to spare.
};

struct remote {
	struct target *target;
	bool failed;
	int64_t budget;

	size_t fetched; // Beyond REMOTE_PAGES, each replaces the oldest.
	uint64_t starts[REMOTE_PAGES];
	uint8_t pages[REMOTE_PAGES][REMOTE_PAGE];

	size_t copied_count;
	uint64_t copied_starts[REMOTE_COPIED];
	uint8_t copies[2 * REMOTE_COPIED][REMOTE_PAGE];
	uint8_t (*copy)[REMOTE_PAGE]; // The one that is being read, or NULL.
};

// The calling thread's reader, with no pages and a full budget.
struct remote *remote_begin(struct target *target);
// Forgets the pages and the failure, and leaves the copy.
void remote_forget(struct remote *remote);
// Copies the first few of the kept pages afresh, twice in one system call.
void remote_copy_twice(struct remote *remote);
// Forgets the rest, and reads those pages from copy 0 or 1 until the next remote_forget().
void remote_use_copy(struct remote *remote, size_t which);

// Charges for work that is done some other way, in reads of a page that is at hand. False if the
// budget is spent.
bool remote_charge(struct remote *remote, size_t reads);
// Copies a block straight from the process, past the kept pages.
bool remote_fetch(struct remote *remote, uint64_t address, void *buffer, size_t size);
// The same for a few small pieces, in one system call.
bool remote_gather(struct remote *remote, const struct iovec *pieces, size_t count, void *buffer);
bool remote_read(struct remote *remote, uint64_t address, void *buffer, size_t size);
// A copy of the C string at `address`, cut to `longest` bytes; or NULL.
char *remote_text(struct remote *remote, uint64_t address, size_t longest);
// An unsigned integer of at most 8 bytes.
uint64_t remote_uint(struct remote *remote, uint64_t address, size_t size);

static inline uint64_t remote_word(struct remote *remote, uint64_t address)
{
	return remote_uint(remote, address, sizeof(uint64_t));
}
