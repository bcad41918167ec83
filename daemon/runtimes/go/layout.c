// Stripping removes the names of variables, but not those of functions, nor the descriptions of
// types that the collector and reflection need. So each thing is found among the addresses that one
// function's code refers to, by what is there, and no table of releases is needed.
#include "daemon/runtimes/go/layout.h"
#include "common/text.h"
#include "daemon/arch/instructions.h"
#include <sys/param.h>

// In abi.Type and the types that begin with one, and in abi.StructField.
enum {
	WORD = sizeof(uint64_t),
	TYPE_KIND = 23,
	KIND_MASK = 31,
	KIND_STRUCT = 25,
	POINTER_ELEMENT = 48,
	STRUCT_FIELDS = 56,
	FIELD_TYPE = 8,
	FIELD_OFFSET = 16,
	FIELD_SIZE = 24,
	MOST_FIELDS = 200,
};

static const char *const field_names[G_FIELD_COUNT] = {
	[G_STACK] = "stack",
	[G_M] = "m",
	[G_SCHED] = "sched",
	[G_SYSCALL_SP] = "syscallsp",
	[G_SYSCALL_PC] = "syscallpc",
	[G_STATUS] = "atomicstatus",
	[G_ID] = "goid",
	[G_WAIT_SINCE] = "waitsince",
	[G_WAIT_REASON] = "waitreason",
	[G_SWITCHES] = "trackingSeq",
	[G_RUNNABLE_TIME] = "runnableTime",
	[G_CREATOR] = "gopc",
	[G_START] = "startpc",
};

// The address of a struct type's field, or 0. A name is flags, a length and the text.
static uint64_t find_field(struct remote *remote, uint64_t type, const char *name)
{
	uint64_t fields = remote_word(remote, type + STRUCT_FIELDS);
	uint64_t count = remote_word(remote, type + STRUCT_FIELDS + WORD);
	if ((remote_uint(remote, type + TYPE_KIND, 1) & KIND_MASK) != KIND_STRUCT ||
	    count > MOST_FIELDS)
		return 0;
	size_t length = strlen(name);
	for (uint64_t i = 0; i < count && !remote->failed; i++) {
		uint64_t field = fields + i * FIELD_SIZE, at = remote_word(remote, field);
		char text[16];
		if (remote_uint(remote, at + 1, 1) == length &&
		    remote_read(remote, at + 2, text, length) && !memcmp(text, name, length))
			return field;
	}
	return 0;
}

// The reading fails if there is no such field.
static uint64_t offset_of(struct remote *remote, uint64_t type, const char *name)
{
	uint64_t field = find_field(remote, type, name);
	remote->failed |= !field;
	return remote_word(remote, field + FIELD_OFFSET);
}

static bool try_g_type(struct remote *remote, uint64_t type, struct g_layout *out)
{
	uint64_t guard = find_field(remote, type, "stackguard0");
	if (!guard)
		return false;
	// It follows two words. 1.18 keeps a flag in the lowest bit of an offset.
	unsigned shift = remote_word(remote, guard + FIELD_OFFSET) != 2 * (uint64_t)WORD;
	out->size = 0;
	for (size_t i = 0; i < G_FIELD_COUNT; i++) {
		out->offsets[i] = offset_of(remote, type, field_names[i]) >> shift;
		if (remote->failed || out->offsets[i] > GO_LARGEST_G - 2 * WORD)
			return false;
		out->size = MAX(out->size, out->offsets[i] + 2 * (size_t)WORD);
	}
	uint64_t to_m = remote_word(remote, find_field(remote, type, "m") + FIELD_TYPE);
	uint64_t m = remote_word(remote, to_m + POINTER_ELEMENT);
	uint64_t context = remote_word(remote, find_field(remote, type, "sched") + FIELD_TYPE);
	out->m_thread_id = offset_of(remote, m, "procid") >> shift;
	out->m_goroutine = offset_of(remote, m, "curg") >> shift;
	out->link = out->offsets[G_SCHED] + (offset_of(remote, context, "lr") >> shift);
	if (out->link > GO_LARGEST_G - WORD)
		return false;
	out->size = MAX(out->size, out->link + WORD);
	return !remote->failed;
}

// The first goroutine is the main one, for good.
static bool try_list(struct remote *remote, uint64_t slice, struct g_layout *out)
{
	uint64_t count = remote_word(remote, slice + WORD);
	uint64_t capacity = remote_word(remote, slice + 2 * (uint64_t)WORD);
	if (!count || count > capacity || capacity > UINT32_MAX)
		return false;
	uint64_t first = remote_word(remote, remote_word(remote, slice));
	out->all = slice;
	return remote_word(remote, first + out->offsets[G_ID]) == 1 && !remote->failed;
}

// An array of strings, of which only the first is empty.
static bool try_reasons(struct remote *remote, uint64_t array, struct g_layout *out)
{
	bool is_known = false;
	memset(out->reasons, 0, sizeof out->reasons);
	if (remote_word(remote, array + WORD))
		return false;
	for (uint64_t i = 1; i < GO_MOST_REASONS; i++) {
		uint64_t string = array + 2 * i * WORD, length = remote_word(remote, string + WORD);
		if (!length || length > 2 * sizeof *out->reasons ||
		    !remote_read(remote, remote_word(remote, string), out->reasons[i],
				 MIN(length, sizeof *out->reasons - 1)))
			break;
		is_known |= text_equal(out->reasons[i], "chan receive");
	}
	return is_known;
}

static bool search(struct remote *remote, struct go_range function, uint64_t bias,
		   bool (*try)(struct remote *, uint64_t, struct g_layout *), struct g_layout *out)
{
	uint8_t code[4096];
	size_t size = MIN(function.end - function.start, sizeof code);
	if (!size || !remote_fetch(remote, function.start + bias, code, size))
		return false;
	struct decoder decoder = { 0 };
	for (size_t at = 0; at < size;) {
		struct instruction next = instructions_decode_next(&decoder, code + at, size - at,
								   function.start + bias + at);
		remote->failed = false;
		if (next.variable && try(remote, next.variable, out))
			return true;
		at += MAX(next.length, 1);
	}
	return false;
}

enum g_search g_layout_find(struct remote *remote, const struct go_frames *frames, uint64_t bias,
			    struct g_layout *out)
{
	if (!search(remote, go_frames_landmark(frames, GO_MAKES_G), bias, try_g_type, out) ||
	    !(search(remote, go_frames_landmark(frames, GO_PRINTS_G), bias, try_reasons, out) ||
	      search(remote, go_frames_landmark(frames, GO_NAMES_REASON), bias, try_reasons, out)))
		return G_UNKNOWN;
	return search(remote, go_frames_landmark(frames, GO_LISTS_G), bias, try_list, out)
		       ? G_FOUND
		       : G_NO_LIST;
}
