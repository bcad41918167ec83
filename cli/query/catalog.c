#include "cli/query/catalog.h"
#include "cli/query/cmdline_shown.h"
#include "cli/query/names.h"
#include "cli/runtimes/runtimes.h"
#include "common/cgroups.h"
#include "common/hash.h"
#include "common/map.h"
#include <inttypes.h>

struct catalog {
	const struct rules *rules;
	bool full_names;
	struct map texts, modules, functions, frames, processes, threads, states;
	VEC(struct function *) function_list;
	VEC(struct stack *) stacks;
	const struct frame *lost, *cut;
};

// Keys are arrays of words, because structs have padding.
#define WORD(value) ((uint64_t)(uintptr_t)(value))

static const void *intern(struct map *map, const uint64_t *key, size_t key_size, const void *value,
			  size_t value_size)
{
	void *known = map_find(map, key, key_size);
	return known ? known : memcpy(map_add(map, key, key_size, value_size), value, value_size);
}

const char *catalog_text(struct catalog *catalog, const char *text)
{
	if (!text || !*text)
		return NULL;
	size_t size = strlen(text) + 1;
	char *known = map_find(&catalog->texts, text, size);
	return known ? known : memcpy(map_add(&catalog->texts, text, size, size), text, size);
}

const struct module *catalog_module(struct catalog *catalog, const struct module *module)
{
	struct module copy = {
		.path = catalog_text(catalog, module->path),
		.build_id = catalog_text(catalog, module->build_id),
		.note = catalog_text(catalog, module->note),
		.is_elf = module->is_elf,
	};
	copy.name = copy.path ? catalog_text(catalog, basename(copy.path)) : NULL;
	uint64_t key[] = { WORD(copy.path), WORD(copy.build_id) };
	return intern(&catalog->modules, key, sizeof key, &copy, sizeof copy);
}

static const struct function *intern_function(struct catalog *catalog,
					      const struct function *function)
{
	uint64_t key[] = { WORD(function->name), WORD(function->module), WORD(function->file),
			   function->kind };
	struct function *known = MAP_FIND(&catalog->functions, key);
	if (known)
		return known;
	known = MAP_ADD(&catalog->functions, key, struct function);
	*known = *function;
	known->index = catalog->function_list.count;
	known->label = known->name;
	known->marks = rules_mark(catalog->rules, known->short_name, known->module, known->file);
	PUSH(&catalog->function_list, known);
	return known;
}

static const char *take_text(struct catalog *catalog, char *text)
{
	const char *copy = catalog_text(catalog, *text ? text : "?");
	free(text);
	return copy;
}

const struct function *catalog_function(struct catalog *catalog, const struct module *module,
					const char *symbol, const char *file, uint64_t start)
{
	struct function function = { .symbol = catalog_text(catalog, symbol),
				     .module = module->name,
				     .file = catalog_text(catalog, file) };
	char *demangled;
	if (!function.symbol) {
		function.kind = FUNCTION_UNNAMED;
		function.start = start;
		const char *name = module->name ? module->name : "[unknown]";
		AUTO(free) char *place = xasprintf("%s+0x%" PRIx64, name, start);
		function.name = catalog_text(catalog, start || module->is_elf ? place : name);
		function.short_name = function.name;
	} else if ((demangled = runtimes_demangle(symbol, file))) {
		function.name = function.short_name = take_text(catalog, demangled);
	} else if (!module->is_elf && (symbol[0] != '_' || !strchr("ZR", symbol[1]))) {
		function.name = function.short_name = function.symbol;
	} else {
		function.name = function.short_name = take_text(catalog, name_short(symbol));
		if (catalog->full_names)
			function.name = take_text(catalog, name_full(symbol));
	}
	return intern_function(catalog, &function);
}

const struct frame *catalog_frame(struct catalog *catalog, const struct frame *frame)
{
	struct frame copy = *frame;
	copy.file = catalog_text(catalog, frame->file);
	uint64_t key[] = { WORD(copy.function), WORD(copy.module), WORD(copy.file),
			   copy.address,        copy.line,         copy.inlined };
	const struct function *function = copy.function;
	copy.is_library = function->marks.library;
	// Some compilers say which file a line is in, but not which file a function is in.
	if (!function->file && copy.file && !MAP_FIND(&catalog->frames, key)) {
		struct marks marks = rules_mark(catalog->rules, NULL, function->module, copy.file);
		copy.is_library |= marks.library;
		marks_clear(&marks);
	}
	return intern(&catalog->frames, key, sizeof key, &copy, sizeof copy);
}

const char *catalog_command(struct catalog *catalog, const char *stored)
{
	AUTO(free) char *shown = cmdline_shown(stored);
	return catalog_text(catalog, shown);
}

const char *const owner_names[OWNER_COUNT] = { "unit", "container", "name" };

const char *process_owner(const struct process *process, enum owner_kind by)
{
	if (by == OWNER_CONTAINER)
		return process->container ?: "[host]";
	return by == OWNER_UNIT && process->unit ? process->unit : process->name;
}

static const char *intern_part(struct catalog *catalog, struct cgroups_part part)
{
	AUTO(free) char *text = part.length ? xstrndup(part.start, part.length) : NULL;
	return catalog_text(catalog, text);
}

const struct process *catalog_process(struct catalog *catalog, const struct process *process)
{
	struct process copy = *process;
	copy.host = catalog_text(catalog, process->host);
	copy.name = catalog_text(catalog, process->name && *process->name ? process->name : "?");
	copy.command = catalog_command(catalog, process->command);
	copy.unit = intern_part(catalog, cgroups_unit(process->cgroups));
	copy.container = intern_part(catalog, cgroups_container(process->cgroups));
	copy.cgroups = NULL;
	uint64_t key[] = { copy.id, copy.pid, WORD(copy.host), WORD(copy.name) };
	return intern(&catalog->processes, key, sizeof key, &copy, sizeof copy);
}

const struct thread *catalog_thread(struct catalog *catalog, const struct thread *thread)
{
	struct thread copy = *thread;
	copy.name = catalog_text(catalog, thread->name);
	if (!copy.name)
		copy.name = thread->process->name;
	uint64_t key[] = { copy.id, WORD(copy.process), copy.tid, WORD(copy.name) };
	return intern(&catalog->threads, key, sizeof key, &copy, sizeof copy);
}

const struct state *catalog_state(struct catalog *catalog, const struct state *state)
{
	struct state copy = {
		.kind = catalog_text(catalog, state->kind),
		.syscall = catalog_text(catalog, state->syscall),
		.wchan = catalog_text(catalog, state->wchan),
		.object = catalog_text(catalog, state->object),
		.queued = catalog_text(catalog, state->queued),
		.peer = { catalog_text(catalog, state->peer.address),
			  catalog_text(catalog, state->peer.name), state->peer.asked },
	};
	uint64_t key[] = { WORD(copy.kind),      WORD(copy.syscall), WORD(copy.wchan),
			   WORD(copy.object),    WORD(copy.queued),  WORD(copy.peer.address),
			   WORD(copy.peer.name), copy.peer.asked };
	return intern(&catalog->states, key, sizeof key, &copy, sizeof copy);
}

const struct stack *catalog_add_stack(struct catalog *catalog, const struct frame *const *frames,
				      size_t depth, bool cut)
{
	struct stack *stack = xmalloc(sizeof *stack + (depth + 1) * sizeof(void *));
	*stack = (struct stack){ .index = catalog->stacks.count, .depth = depth };
	for (size_t i = 0; i < depth; i++) {
		stack->frames[i] = frames[i] ? frames[i] : catalog->cut;
		stack->cut |= !frames[i];
	}
	if (!depth || (cut && !stack->cut))
		stack->frames[stack->depth++] = depth ? catalog->cut : catalog->lost;
	stack->cut |= cut || !depth;
	PUSH(&catalog->stacks, stack);
	return stack;
}

struct catalog *catalog_new(const struct rules *rules, bool full_names)
{
	struct catalog *catalog = NEW(struct catalog);
	catalog->rules = rules;
	catalog->full_names = full_names;
	const struct function lost = { .kind = FUNCTION_LOST, "[lost]", "[lost]" };
	const struct function cut = { .kind = FUNCTION_CUT, "[cut]", "[cut]" };
	catalog->lost = catalog_frame(catalog, &(struct frame){ intern_function(catalog, &lost) });
	catalog->cut = catalog_frame(catalog, &(struct frame){ intern_function(catalog, &cut) });
	return catalog;
}

void catalog_free(struct catalog *catalog)
{
	if (!catalog)
		return;
	FOR_EACH(function, &catalog->function_list)
		marks_clear(&(*function)->marks);
	FOR_EACH(stack, &catalog->stacks)
		free(*stack);
	free(catalog->function_list.items);
	free(catalog->stacks.items);
	struct map *maps[] = { &catalog->texts,  &catalog->modules,   &catalog->functions,
			       &catalog->frames, &catalog->processes, &catalog->threads,
			       &catalog->states };
	for (size_t i = 0; i < ARRAY_SIZE(maps); i++)
		map_clear(maps[i]);
	free(catalog);
}

size_t catalog_function_count(const struct catalog *catalog)
{
	return catalog->function_list.count;
}

size_t catalog_stack_count(const struct catalog *catalog)
{
	return catalog->stacks.count;
}

const struct function *catalog_function_at(const struct catalog *catalog, size_t index)
{
	return catalog->function_list.items[index];
}

void catalog_label(struct catalog *catalog, size_t index, const char *label, const char *short_file)
{
	struct function *function = catalog->function_list.items[index];
	function->label = catalog_text(catalog, label) ?: function->name;
	function->short_file = short_file;
}

static const struct marks *marks_at(const void *stack, size_t index)
{
	return &((const struct stack *)stack)->frames[index]->function->marks;
}

struct wait catalog_wait(const struct catalog *catalog, const struct stack *stack,
			 const struct state *state)
{
	return rules_classify(catalog->rules, state, marks_at, stack, stack->depth);
}

struct policy catalog_policy(const struct catalog *catalog, const struct thread *thread,
			     const char *title, const struct stack *stack)
{
	struct owner owner = { thread->process->name, thread->name,
			       title ? title : thread->process->command };
	return rules_policy(catalog->rules, &owner, marks_at, stack, stack->depth);
}

const struct frame *stack_own_frame(const struct stack *stack)
{
	for (size_t i = 0; i < stack->depth; i++) {
		const struct function *function = stack->frames[i]->function;
		if (!function->marks.runtime && function->kind != FUNCTION_CUT)
			return stack->frames[i];
	}
	return stack->frames[0];
}

size_t stack_own_index(const struct stack *stack)
{
	const struct frame *own = stack_own_frame(stack);
	size_t index = 0;
	while (stack->frames[index] != own)
		index++;
	return index;
}

uint64_t stack_signature(const struct stack *stack, bool by_line)
{
	uint64_t hash = 0;
	for (size_t i = 0; i < stack->depth; i++) {
		const struct frame *frame = stack->frames[i];
		hash = hash_word(hash, frame->function->index << 32 |
					       (by_line ? (uint32_t)frame->line : 0));
	}
	return hash;
}
