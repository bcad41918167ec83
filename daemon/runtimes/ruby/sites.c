#include "daemon/runtimes/ruby/sites.h"
#include "common/alloc.h"
#include "common/clock.h"
#include "common/hash.h"
#include "common/text.h"
#include <sys/param.h>

// Code that is compiled over and over can get the same addresses for all of its parts.
#define READ_AGAIN_US (5 * SECOND_US)

enum {
	MOST_SITES = 16384,
	DEEPEST_NESTING = 64,
	LINE_ENTRY_SIZE = 12,
	MOST_DOUBTS = 32, // A block that define_method has taken never agrees with its scope.
};

enum iseq_type {
	ISEQ_METHOD = 1,
	ISEQ_BLOCK = 2,
	ISEQ_RESCUE = 4,
	ISEQ_EVAL = 6,
};

void ruby_sites_clear(struct map *table)
{
	MAP_EACH(struct ruby_site, site, table)
		label_unref(site->label);
	map_clear(table);
}

uint64_t ruby_outer_scope(struct remote *remote, uint64_t scope)
{
	if (remote_word(remote, scope) & FRAME_IS_METHOD)
		return 0;
	return remote_word(remote, scope - 8) & ~(uint64_t)3;
}

// How many entries of the table of lines begin at or before `position`. They are the set bits of a
// vector, with running counts: for each of the first 54 positions, then for blocks of 512 and for
// each word of a block.
static uint64_t count_entries(struct remote *remote, uint64_t index, uint64_t position)
{
	if (position < 54)
		return remote_word(remote, index + position / 9 * 8) >> (position % 9 * 7) & 0x7f;
	struct {
		uint32_t before;
		uint64_t before_words, words[8];
	} block;
	position -= 54;
	remote_read(remote, index + 48 + position / 512 * sizeof block, &block, sizeof block);
	size_t word = position % 512 / 64;
	return block.before + (word ? block.before_words >> ((word - 1) * 9) & 0x1ff : 0) +
	       __builtin_popcountll(block.words[word] << (63 - position % 64));
}

static int read_line(struct ruby_heap *heap, uint64_t body, uint64_t position)
{
	struct {
		uint64_t entries, unpacked;
		uint32_t count;
		uint64_t index;
	} lines;
	remote_read(heap->remote, body + heap->layout->body.lines, &lines, sizeof lines);
	uint64_t number = lines.count > 1 ? count_entries(heap->remote, lines.index, position) : 1;
	if (!number || number > lines.count)
		return 0;
	return (int)remote_uint(heap->remote, lines.entries + (number - 1) * LINE_ENTRY_SIZE, 4);
}

// The body of the code that lexically encloses this, or 0.
static uint64_t parent_of(struct ruby_heap *heap, uint64_t body)
{
	uint64_t parent = remote_word(heap->remote, body + heap->layout->body.parent);
	return parent ? remote_word(heap->remote, parent + ISEQ_BODY) : 0;
}

static uint64_t method_of(struct ruby_heap *heap, uint64_t scope)
{
	for (size_t i = 0; scope && i < DEEPEST_NESTING; i++) {
		uint64_t method = remote_word(heap->remote, scope - 16);
		if (ruby_is_memo(heap, method, MEMO_SPECIAL_VARIABLES))
			method = remote_word(heap->remote, method + 8);
		if (ruby_is_memo(heap, method, MEMO_METHOD))
			return method;
		scope = ruby_outer_scope(heap->remote, scope);
	}
	return 0;
}

// Where backtraces name classes, a `rescue` or an `eval` has the name of the code around it, and
// the class goes before the method's name: "block in Lane#take". Only the scope tells the class,
// and if the call has just returned, that is another's.
static char *read_name(struct ruby_heap *heap, uint64_t body, uint64_t scope, bool *is_doubtful)
{
	struct remote *remote = heap->remote;
	for (size_t i = 0; heap->layout->class.path && i < DEEPEST_NESTING; i++) {
		uint64_t type = remote_uint(remote, body + BODY_TYPE, 4);
		if (type < ISEQ_RESCUE || type > ISEQ_EVAL || !parent_of(heap, body))
			break;
		body = parent_of(heap, body);
	}
	AUTO(free) char *name = ruby_string(heap, remote_word(remote, body + BODY_LABEL));
	if (!name || !heap->layout->class.path)
		return TAKE(name);
	uint64_t local_iseq = remote_word(remote, body + heap->layout->body.parent + 8);
	uint64_t local_body = remote_word(remote, local_iseq + ISEQ_BODY);
	if (remote_uint(remote, local_body + BODY_TYPE, 4) != ISEQ_METHOD)
		return TAKE(name);
	uint64_t method = method_of(heap, scope);
	uint64_t definition = method ? remote_word(remote, method + METHOD_DEFINITION) : 0;
	*is_doubtful = !method || remote_word(remote, definition + DEFINITION_ISEQ) != local_iseq;
	if (*is_doubtful)
		return TAKE(name);
	AUTO(free) char *prefix = ruby_method_prefix(heap, method);
	const char *space = strrchr(name, ' ');
	int before = space ? (int)(space + 1 - name) : 0;
	return xasprintf("%.*s%s%s", before, name, prefix ?: "", name + before);
}

static void read_iseq(struct ruby_heap *heap, const struct ruby_frame *frame,
		      struct ruby_site *site)
{
	struct remote *remote = heap->remote;
	uint64_t body = remote_word(remote, frame->iseq + ISEQ_BODY);
	uint64_t path = remote_word(remote, body + BODY_PATH);
	AUTO(free) char *file = ruby_string(heap, ruby_item(heap, path, 0) ?: path);
	bool is_doubtful = false;
	AUTO(free) char *name = read_name(heap, body, frame->scope, &is_doubtful);
	site->doubts = is_doubtful;
	// The PC is past the instruction that is running.
	uint64_t position = (frame->pc - remote_word(remote, body + BODY_CODE)) / 8;
	site->is_valid_pc = position <= remote_uint(remote, body + BODY_SIZE, 4);
	int line = site->is_valid_pc ? read_line(heap, body, position - !!position) : 0;
	site->argument_count = remote_uint(remote, body + BODY_ARGUMENT_COUNT, 4);
	for (size_t i = 0; body && i < RUBY_SCOPES; i++, body = parent_of(heap, body))
		site->local_counts[i] =
			remote_uint(remote, body + heap->layout->body.local_count, 4);
	if (!file || !name || remote->failed)
		return;
	site->is_built_in = text_starts_with(file, "<internal:");
	site->label = label_new(name, file, line);
}

static void read_c_method(struct ruby_heap *heap, uint64_t method, uint64_t id,
			  struct ruby_site *site)
{
	AUTO(free) char *name = heap->symbols ? ruby_symbol(heap, id) : xstrdup("[C method]");
	AUTO(free) char *prefix = ruby_method_prefix(heap, method);
	if (!name || heap->remote->failed)
		return;
	AUTO(free) char *whole = xasprintf("%s%s", prefix ?: "", name);
	site->is_valid_pc = site->is_built_in = true;
	site->label = label_new(whole, RUBY_BUILT_IN, 0);
}

// For a C method this is the id of its name. 0 if `object` is not what it should be.
static uint64_t read_signature(struct ruby_heap *heap, uint64_t object, bool is_iseq)
{
	struct remote *remote = heap->remote;
	if (!ruby_is_memo(heap, object, is_iseq ? MEMO_ISEQ : MEMO_METHOD))
		return 0;
	if (!is_iseq)
		return remote_word(remote, remote_word(remote, object + METHOD_DEFINITION) +
						   DEFINITION_NAME);
	uint8_t head[BODY_LABEL + 16]; // As far as its first line.
	remote_read(remote, remote_word(remote, object + ISEQ_BODY), head, sizeof head);
	return hash_bytes(0, head, sizeof head) | 1;
}

const struct ruby_site *ruby_site_find(struct map *table, struct ruby_heap *heap,
				       const struct ruby_frame *frame, int64_t since_us,
				       int64_t now_us)
{
	uint64_t object = frame->iseq ?: remote_word(heap->remote, frame->scope - 16);
	uint64_t key[] = { object, frame->pc };
	struct ruby_site *known = MAP_FIND(table, key);
	bool is_settled = known && (!known->doubts || known->doubts == MOST_DOUBTS);
	if (is_settled && known->checked_us >= since_us)
		return known;
	struct ruby_site fresh = { .signature = read_signature(heap, object, frame->iseq),
				   .read_us = now_us,
				   .checked_us = now_us };
	if (!fresh.signature || heap->remote->failed)
		return NULL;
	bool is_same = known && known->signature == fresh.signature;
	if (is_same && is_settled && now_us - known->read_us < READ_AGAIN_US) {
		known->checked_us = now_us;
		return known;
	}
	if (frame->iseq)
		read_iseq(heap, frame, &fresh);
	else
		read_c_method(heap, object, fresh.signature, &fresh);
	if (!fresh.label)
		return NULL;
	if (fresh.doubts && is_same)
		fresh.doubts = MIN(known->doubts + 1, MOST_DOUBTS);
	if (!known && table->count >= MOST_SITES)
		ruby_sites_clear(table);
	known = known ?: MAP_ADD(table, key, struct ruby_site);
	label_unref(known->label);
	*known = fresh;
	return known;
}
