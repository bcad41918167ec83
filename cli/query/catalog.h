// The things that samples refer to: stacks of named frames, threads and states.
//
// A catalog holds each once and owns it, so equal things are equal pointers, and so are its equal
// strings. It knows nothing of where they came from. Its text is raw and untrusted, and text that
// is unknown is NULL. An `index` counts from 0 within its kind, for use in arrays.
#pragma once
#include "cli/rules/rules.h"
#include <sys/types.h>

struct module {
	const char *path, *build_id;
	const char *note; // Why its names are poorer than they could be.
	bool is_elf; // Otherwise its addresses mean nothing, and its names are not mangled.
	const char *name; // The last part of the path; set by the catalog.
};

enum function_kind {
	FUNCTION_NAMED,
	FUNCTION_UNNAMED, // "module+0x1a20"
	FUNCTION_LOST, // "[lost]", the only frame of a capture that failed.
	FUNCTION_CUT, // "[cut]" stands where frames are missing, in the middle or outermost.
};

// One name in one file of one module name, so it stays the same function across an upgrade.
struct function {
	size_t index;
	enum function_kind kind;
	const char *name; // For display: short, or full if the catalog was asked for that.
	const char *short_name, *symbol;
	const char *module; // Its name.
	const char *file; // Where it is defined.
	uint64_t start; // If it has no symbol.
	// The name, and "(file)" if namesakes.h found another that has it. Reports that go by text
	// use this, or they would merge the two.
	const char *label;
	const char *short_file; // As much of the end of `file` as tells it from the others.
	struct marks marks; // What the rules say: runtime, request.
};

// It stands for all of a module's code that has neither a name nor a known start.
static inline bool function_is_unknown(const struct function *function)
{
	return function->kind == FUNCTION_UNNAMED && !function->start;
}

struct frame {
	const struct function *function;
	const struct module *module; // NULL in [lost] and [cut].
	const char *file;
	uint64_t address;
	int line; // Or 0.
	bool inlined; // Into the next frame.
	bool is_library; // Set by the catalog.
};

static inline bool frame_is_interpreted(const struct frame *frame)
{
	return frame->module && !frame->module->is_elf && frame->function->kind == FUNCTION_NAMED;
}

struct stack {
	size_t index;
	bool cut;
	size_t depth; // At least 1.
	const struct frame *frames[]; // Innermost first.
};

struct process {
	int64_t id; // Chosen by the source.
	pid_t pid;
	const char *host, *name, *command;
	pid_t parent_pid; // 0 unless that process was recorded too.
	// Both are 0 unless it ran on this machine, since that last booted.
	int64_t started_here_us;
	uid_t uid;
	const char *cgroups; // For catalog_process(), which keeps the next two in its place.
	const char *unit, *container; // Or NULL.
	bool has_terminal;
};

// What the processes of a host are grouped by.
enum owner_kind {
	OWNER_UNIT,
	OWNER_CONTAINER,
	OWNER_NAME,
	OWNER_COUNT,
};
extern const char *const owner_names[OWNER_COUNT];

// One with no unit goes by its name, and one in no container is "[host]". Equal texts from one
// catalog have the same address.
const char *process_owner(const struct process *process, enum owner_kind by);

struct thread {
	int64_t id; // Chosen by the source.
	const struct process *process;
	pid_t tid;
	const char *name;
};

struct catalog;

// `rules` must outlive the catalog.
struct catalog *catalog_new(const struct rules *rules, bool full_names);
void catalog_free(struct catalog *catalog); // Accepts NULL.
DEFINE_AUTO(struct catalog *, catalog_free)

// Each of these copies its argument and the text in it, unless it has an equal one already. The
// objects that an argument points to must be the catalog's own. "" counts as unknown.
const char *catalog_text(struct catalog *catalog, const char *text);
// A command line or a title, without what cmdline_shown() drops. A process's goes through this.
const char *catalog_command(struct catalog *catalog, const char *stored);
const struct module *catalog_module(struct catalog *catalog, const struct module *module);
// A function with no symbol is named after `start`.
const struct function *catalog_function(struct catalog *catalog, const struct module *module,
					const char *symbol, const char *file, uint64_t start);
const struct frame *catalog_frame(struct catalog *catalog, const struct frame *frame);
const struct process *catalog_process(struct catalog *catalog, const struct process *process);
const struct thread *catalog_thread(struct catalog *catalog, const struct thread *thread);
const struct state *catalog_state(struct catalog *catalog, const struct state *state);

// Always adds a stack: the source knows its stacks by id, and adds each once. A NULL frame becomes
// [cut], as does the end of a `cut` stack that has none, and no frames at all become [lost].
const struct stack *catalog_add_stack(struct catalog *catalog, const struct frame *const *frames,
				      size_t depth, bool cut);

size_t catalog_function_count(const struct catalog *catalog);
size_t catalog_stack_count(const struct catalog *catalog);
const struct function *catalog_function_at(const struct catalog *catalog, size_t index);
// For namesakes.c. A label of NULL is the name.
void catalog_label(struct catalog *catalog, size_t index, const char *label,
		   const char *short_file);

// What the rules make of a thread that is in `state` with `stack`.
struct wait catalog_wait(const struct catalog *catalog, const struct stack *stack,
			 const struct state *state);

// What they say about a finding on `thread`. `title` may be NULL.
struct policy catalog_policy(const struct catalog *catalog, const struct thread *thread,
			     const char *title, const struct stack *stack);

// The innermost frame outside the language's runtime, or the innermost of all if there is none.
const struct frame *stack_own_frame(const struct stack *stack);
size_t stack_own_index(const struct stack *stack);
// Equal for stacks of the same functions, and with `by_line` of the same lines, in one catalog.
uint64_t stack_signature(const struct stack *stack, bool by_line);
