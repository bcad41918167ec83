#include "daemon/runtimes/go/frames.h"
#include "common/alloc.h"
#include "common/text.h"
#include "daemon/elf/section.h"
#include "daemon/runtimes/go/table.h"

enum {
	LONGEST_SIZES = 4096, // Of one function.
	MOST_SIZES = 64 << 20,
};

struct function {
	uint64_t start;
	uint32_t sizes; // Where its table is.
	uint8_t kind;
	bool is_runtime;
};

// The whole table can be a quarter of the program, and this is the little that unwinding needs.
struct go_frames {
	VEC(struct function) functions; // Sorted. The last is only an end.
	VEC(uint8_t) sizes;
	uint64_t instruction_size;
	struct go_range landmarks[GO_LANDMARK_COUNT];
};

static const char package[] = "runtime.";
static const char *const landmark_names[GO_LANDMARK_COUNT] = {
	[GO_MAKES_G] = "runtime.malg",
	[GO_LISTS_G] = "runtime.allgadd",
	[GO_PRINTS_G] = "runtime.goroutineheader",
	[GO_NAMES_REASON] = "runtime.waitReason.String",
	[GO_AWAITS_MUTEX] = "sync.runtime_SemacquireMutex",
};

static enum go_kind kind_of(const char *name)
{
	// The scheduler runs under mcall and morestack for no goroutine in particular.
	static const struct {
		const char *name;
		enum go_kind kind;
	} special[] = {
		{ "goexit", GO_OUTERMOST },    { "mstart", GO_OUTERMOST },
		{ "rt0_go", GO_OUTERMOST },    { "mcall", GO_OUTERMOST },
		{ "morestack", GO_OUTERMOST }, { "asyncPreempt", GO_PREEMPTING },
		{ "sigpanic", GO_PANICKING },  { "systemstack", GO_SWITCH },
		{ "asmcgocall", GO_SWITCH },   { "nanotime1", GO_SWITCH },
		{ "walltime", GO_SWITCH },     { "vgetrandom1", GO_SWITCH },
		{ "sigreturn", GO_SIGNAL },    { "sigreturn__sigaction", GO_SIGNAL },
	};
	// crosscall2 keeps the link register where C would. time.now is assembly only on x86-64.
	if (text_equal(name, ARCH_HAS_LINK ? "crosscall2" : "time.now"))
		return GO_SWITCH;
	if (name && text_starts_with(name, package))
		for (size_t i = 0; i < ARRAY_SIZE(special); i++)
			if (text_equal(name + strlen(package), special[i].name))
				return special[i].kind;
	return GO_PLAIN;
}

static void add_function(struct go_frames *frames, const struct go_table *table, size_t index)
{
	struct cursor function = go_function(table, index);
	uint64_t offset = go_word(function, FUNCTION_FRAME_SIZES);
	struct cursor sizes = cursor_from(table->values, offset);
	// C code that was linked in has a name and no sizes.
	const char *name = cursor_text_at(table->names, go_word(function, FUNCTION_NAME));
	enum go_kind kind = offset && frames->sizes.count < MOST_SIZES ? kind_of(name) : GO_NONE;
	bool is_runtime = name && text_starts_with(name, package);
	uint64_t start = go_function_start(table, index);
	PUSH(&frames->functions, { start, (uint32_t)frames->sizes.count, kind, is_runtime });
	for (size_t i = 0; i < GO_LANDMARK_COUNT; i++)
		if (!frames->landmarks[i].end && text_equal(name, landmark_names[i]))
			frames->landmarks[i] =
				(struct go_range){ start, go_function_start(table, index + 1) };
	// Only the end of such a table is a zero.
	for (size_t i = 0; kind && i < LONGEST_SIZES && cursor_element(sizes, i, 1); i++)
		PUSH(&frames->sizes, sizes.at[i]);
	PUSH(&frames->sizes, 0);
}

struct go_frames *go_frames_read(int fd)
{
	elf_version(EV_CURRENT);
	Elf *elf = elf_begin(fd, ELF_C_READ, NULL);
	struct go_table *table = elf ? go_table_open(elf) : NULL;
	bool is_go = table || (elf && section_find(elf, ".noptrdata", &(struct section){ 0 }));
	struct go_frames *frames = is_go ? NEW(struct go_frames) : NULL;
	if (is_go && !table)
		PUSH(&frames->functions, { 0 });
	if (table) {
		frames->instruction_size = table->instruction_size;
		for (size_t i = 0; i < table->function_count; i++)
			add_function(frames, table, i);
		PUSH(&frames->functions, { go_function_start(table, table->function_count) });
	}
	free(table);
	elf_end(elf);
	return frames;
}

void go_frames_free(void *made)
{
	struct go_frames *frames = made;
	free(frames->functions.items);
	free(frames->sizes.items);
	free(frames);
}

static int compare_address(const void *key, const void *item)
{
	uint64_t address = *(const uint64_t *)key;
	const struct function *function = item;
	return address < function->start ? -1 : address >= function[1].start;
}

static const struct function *function_at(const struct go_frames *frames, uint64_t address)
{
	return bsearch(&address, frames->functions.items, frames->functions.count - 1,
		       sizeof(struct function), compare_address);
}

struct go_range go_frames_function(const struct go_frames *frames, uint64_t address)
{
	const struct function *function = function_at(frames, address);
	return function ? (struct go_range){ function->start, function[1].start }
			: (struct go_range){ 0 };
}

struct go_frame go_frames_find(const struct go_frames *frames, uint64_t address)
{
	const struct function *function = function_at(frames, address);
	if (!function)
		return (struct go_frame){ GO_NONE };
	struct cursor sizes = cursor_over(frames->sizes.items, frames->sizes.count);
	int32_t size = go_value_at(cursor_from(sizes, function->sizes), frames->instruction_size,
				   address - function->start);
	return size < 0 ? (struct go_frame){ GO_NONE }
			: (struct go_frame){ function->kind, size, function->is_runtime };
}

struct go_range go_frames_landmark(const struct go_frames *frames, enum go_landmark which)
{
	return frames->landmarks[which];
}
