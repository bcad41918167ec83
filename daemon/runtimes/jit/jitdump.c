// jit-PID.dump, as in perf's jitdump-specification.txt. A process maps it, so that it can be found.
#include "common/text.h"
#include "daemon/elf/cursor.h"
#include "daemon/runtimes/jit/listing.h"
#include "daemon/runtimes/jit/names.h"
#include <fnmatch.h>
#include <sys/param.h>

enum {
	MAGIC = 0x4a695444,
	FILE_HEADER_BYTES = 40,
	RECORD_HEADER_BYTES = 16,
	FIXED_BYTES = 56, // Of a load, before its name. They are enough of a move too.
	MOST_LINE_BYTES = 4 << 20,
	// LLVM and V8 add the size of the ELF header that perf will put before the code.
	LINE_ADDRESS_SHIFT = 0x40,
};

enum record_kind {
	RECORD_LOAD,
	RECORD_MOVE,
	RECORD_LINES,
};

// In words: the header, the process and thread, a virtual address, and then the rest.
static void scan_record(struct listing *listing, uint64_t kind, struct cursor record, size_t at)
{
	uint64_t start = cursor_element(record, 4, 8), next = cursor_element(record, 5, 8);
	if (kind == RECORD_LOAD)
		listing_add(listing, (struct piece){ start, .lines = listing->pending_lines }, next,
			    at);
	else if (kind == RECORD_MOVE)
		listing_add(listing, (struct piece){ next, .moved_from = start },
			    cursor_element(record, 6, 8), at);
	if (kind <= RECORD_LINES)
		listing->pending_lines = kind == RECORD_LINES ? listing->file.consumed + at : 0;
}

static size_t scan(struct listing *listing, const uint8_t *bytes, size_t size)
{
	struct cursor all = cursor_over(bytes, size);
	uint64_t left = listing->file.size - listing->file.consumed, at = 0;
	if (!listing->file.consumed) {
		uint64_t header = cursor_element(all, 2, 4);
		bool valid = cursor_element(all, 0, 4) == MAGIC && header >= FILE_HEADER_BYTES;
		return valid && header <= left ? header : 0;
	}
	while (at < size) {
		struct cursor record = cursor_from(all, at);
		uint64_t length = cursor_element(record, 1, 4);
		if (length < RECORD_HEADER_BYTES || at + length > left ||
		    cursor_left(&record) < MIN(length, FIXED_BYTES))
			break;
		scan_record(listing, cursor_element(record, 0, 4),
			    cursor_over(record.at, MIN(length, FIXED_BYTES)), at);
		at += length;
	}
	return at;
}

struct position {
	char *file;
	int line;
};

// Rows name the innermost inlined call and not the chain that leads to it, so those of other files
// are passed over for the nearest of the function's own.
static struct position find_position(struct cursor rows, uint64_t offset, bool shifted)
{
	uint64_t start = cursor_uint(&rows, 8) + (shifted ? LINE_ADDRESS_SHIFT : 0);
	const char *own = NULL;
	int first = 0, found = 0;
	for (uint64_t count = cursor_uint(&rows, 8); count--;) {
		uint64_t address = cursor_uint(&rows, 8);
		int line = (int)(cursor_uint(&rows, 8) & INT32_MAX);
		const char *file = cursor_text(&rows);
		if (rows.failed || (own && address > start + offset))
			break;
		own = own ? own : file;
		first = first ? first : line;
		// Instructions that have no line of their own are given the function's first.
		if (line && (line != first || !found) &&
		    (text_equal(file, own) || text_equal(file, "\xff")))
			found = line;
	}
	return (struct position){ xstrdup(own), found };
}

static struct position read_position(const struct side_file *file, const struct piece *piece,
				     uint64_t address, bool shifted)
{
	uint32_t header[2] = { 0 };
	side_file_read(file, piece->lines, header, sizeof header);
	size_t size = MIN(header[1], MOST_LINE_BYTES);
	AUTO(free) uint8_t *bytes = xmalloc(size + 1);
	struct cursor record = cursor_over(bytes, side_file_read(file, piece->lines, bytes, size));
	return find_position(cursor_from(record, RECORD_HEADER_BYTES), address - piece->start,
			     shifted);
}

static struct label *describe(const struct listing *listing, const struct piece *piece,
			      uint64_t address)
{
	char name[LONGEST_JIT_NAME + 1] = "";
	side_file_read(&listing->file, piece->record + FIXED_BYTES, name, LONGEST_JIT_NAME);
	struct position position = { 0 };
	bool from_jvm_agent = fnmatch("L*;*(*)*", name, 0) == 0;
	if (piece->lines)
		position = read_position(&listing->file, piece, address, !from_jvm_agent);
	AUTO(free) char *file = position.file;
	return *name ? jit_label(name, file, position.line) : NULL;
}

static void *open_dump(struct host *host)
{
	FOR_EACH(mapping, &host->space->mappings) {
		if (mapping->module->is_elf || fnmatch("/*jit-[0-9]*.dump", mapping->path, 0))
			continue;
		struct listing *listing = NEW(struct listing);
		*listing = (struct listing){ side_file_make(mapping->path), scan, describe };
		return listing;
	}
	return NULL;
}

const struct provider jitdump_provider = {
	.detect = open_dump,
	.close = listing_free,
	.expand = listing_expand,
};
