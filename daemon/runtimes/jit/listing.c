#include "daemon/runtimes/jit/listing.h"
#include <string.h>

enum {
	CHUNK_BYTES = 64 << 10,
	CHUNKS_PER_TICK = 512,
	MOST_PIECES = 2 << 20,
	PIECES_PER_READ = 16, // That many are searched in the time of one read of the process.
	MOST_ANSWERS = 32768,
};

struct answer {
	size_t pieces_seen;
	struct label *label; // Or NULL.
};

static void forget_answers(struct listing *listing)
{
	MAP_EACH(struct answer, answer, &listing->answers)
		label_unref(answer->label);
	map_clear(&listing->answers);
}

void listing_free(void *self)
{
	struct listing *listing = self;
	forget_answers(listing);
	side_file_clear(&listing->file);
	module_unref(listing->module);
	free(listing->pieces.items);
	free(listing);
}

void listing_add(struct listing *listing, struct piece piece, uint64_t size, size_t at)
{
	piece.size = (uint32_t)size;
	piece.record = (uint32_t)(listing->file.consumed + at);
	if (size && size == piece.size)
		PUSH(&listing->pieces, piece);
}

static void drop_older_half(struct listing *listing)
{
	size_t half = listing->pieces.count / 2;
	listing->pieces.count -= half;
	memmove(listing->pieces.items, listing->pieces.items + half,
		listing->pieces.count * sizeof(struct piece));
	forget_answers(listing);
}

static void read_on(struct listing *listing)
{
	struct side_file *file = &listing->file;
	AUTO(free) uint8_t *bytes = xmalloc(CHUNK_BYTES);
	size_t step = 1;
	for (size_t i = 0; i < CHUNKS_PER_TICK && step && file->consumed < file->size; i++) {
		step = listing->scan(listing, bytes,
				     side_file_read(file, file->consumed, bytes, CHUNK_BYTES));
		file->consumed += step;
		if (listing->pieces.count > MOST_PIECES)
			drop_older_half(listing);
	}
	listing->behind = step && file->consumed < file->size;
	side_file_mark(file);
}

static void catch_up(struct listing *listing, struct host *host)
{
	if (listing->file.looked_us != host->now_us && listing->answers.count > MOST_ANSWERS)
		forget_answers(listing);
	enum side_file_news news = side_file_look(&listing->file, host);
	if (news == SIDE_FILE_REPLACED) {
		forget_answers(listing);
		listing->pieces.count = listing->pending_lines = 0;
	}
	if (news != SIDE_FILE_SAME)
		read_on(listing);
}

static struct label *look_up(struct listing *listing, struct host *host, uint64_t address)
{
	struct answer *answer = MAP_FIND(&listing->answers, address)
					?: MAP_ADD(&listing->answers, address, struct answer);
	size_t oldest = answer->pieces_seen;
	if (!remote_charge(host->remote, (listing->pieces.count - oldest) / PIECES_PER_READ))
		return NULL;
	answer->pieces_seen = listing->pieces.count;
	for (size_t i = listing->pieces.count; i-- > oldest;) {
		const struct piece *piece = &listing->pieces.items[i];
		if (address - piece->start >= piece->size)
			continue;
		label_unref(TAKE(answer->label));
		if (!piece->moved_from)
			return answer->label = listing->describe(listing, piece, address);
		address += piece->moved_from - piece->start;
		remote_charge(host->remote, oldest / PIECES_PER_READ);
		oldest = 0;
	}
	return answer->label;
}

enum expansion listing_expand(void *self, struct host *host, const struct frame *frame,
			      struct frames *out)
{
	struct listing *listing = self;
	catch_up(listing, host);
	if (listing->file.fd < 0)
		return EXPANSION_UNKNOWN;
	struct label *label =
		listing->behind ? NULL : look_up(listing, host, frame->pc - !frame->interrupted);
	if (!label)
		return EXPANSION_UNKNOWN;
	if (!listing->module)
		listing->module = module_named(JIT_MODULE);
	frames_add(out, frame, (struct place){ listing->module, label->hash, label });
	return EXPANSION_DONE;
}
