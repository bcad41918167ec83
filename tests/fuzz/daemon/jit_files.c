// Perf maps and jitdump files, which the target writes. Each input is read as both.
#include "daemon/runtimes/jit/listing.h"
#include "tests/fuzz/fuzz.h"
#include <sys/param.h>

enum {
	MOST_LOOKUPS = 64
};

extern const struct provider jitdump_provider, perf_map_provider;

static void expand(struct listing *listing, struct host *host, uint64_t address)
{
	struct frames frames = { 0 };
	listing_expand(listing, host, &(struct frame){ address, .interrupted = true }, &frames);
	free(frames.items);
}

static void read_as(const struct provider *runtime, struct host *host, int fd)
{
	struct listing *listing = runtime->detect(host);
	// As if it had just been opened, so that its path is left alone.
	listing->file.fd = dup(fd);
	listing->file.opened_us = host->now_us;
	expand(listing, host, 0);
	for (size_t i = 0; i < MIN(listing->pieces.count, MOST_LOOKUPS); i++) {
		struct piece piece = listing->pieces.items[i];
		expand(listing, host, piece.start);
		expand(listing, host, piece.start + piece.size - 1);
	}
	runtime->close(listing);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO(close) int fd = fuzz_file(data, size);
	struct mapping dump = { .module = &(struct module){ 0 }, .path = "/jit-1.dump" };
	struct identity self = { .references = 1, .pid = getpid() };
	AUTO(target_close) struct target *target = target_open_live(&self, self.pid);
	struct host host = { .target = target,
			     .remote = remote_begin(target),
			     .space = &(struct space){ .mappings = { &dump, 1 } },
			     .now_us = 1 };
	read_as(&perf_map_provider, &host, fd);
	read_as(&jitdump_provider, &host, fd);
	return 0;
}
