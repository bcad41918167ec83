#include "cli/views/locals.h"
#include "cli/render/frames.h"
#include "common/hash.h"

// Those of the C library and its like would bury the program's own, so only JSON has them.
static json_object *find_drawn(struct stack_locals of, size_t index)
{
	const struct frame *frame = of.stack->frames[index];
	bool is_library = frame->function->marks.runtime && frame->module && frame->module->is_elf;
	return is_library ? NULL : locals_find(of, index);
}

uint64_t locals_hash(struct stack_locals of)
{
	uint64_t hash = 0;
	for (size_t i = 0; of.locals && i < of.stack->depth; i++) {
		json_object *list = find_drawn(of, i);
		hash = list ? hash_text(hash, json_object_to_json_string(list)) : hash;
	}
	return hash;
}

static void draw_frame(const void *of, struct page *page, size_t index)
{
	json_object *list = find_drawn(*(const struct stack_locals *)of, index);
	for (size_t i = 0; list && i < json_object_array_length(list); i++) {
		json_object *variable = json_object_array_get_idx(list, i);
		const char *name = json_object_get_string(json_object_object_get(variable, "name"));
		const char *value =
			json_object_get_string(json_object_object_get(variable, "value"));
		bool is_gone =
			json_object_get_boolean(json_object_object_get(variable, "optimised_out"));
		page_add(page, STYLE_CYAN, "        %s", name ?: "?");
		page_add(page, STYLE_PLAIN, " = ");
		page_add_wrapped(page, value ? STYLE_PLAIN : STYLE_DIM, "%s",
				 value
					 ?: is_gone ? "<optimised out>"
						    : "<unavailable>");
	}
}

void locals_draw_stack(struct stack_locals of, struct page *page)
{
	stack_draw_with(of.stack, page, 4, draw_frame, &of);
}

json_object *locals_stack_json(struct stack_locals of)
{
	json_object *frames = document_stack(of.stack);
	for (size_t i = 0; of.locals && i < json_object_array_length(frames); i++) {
		json_object *list = locals_find(of, i);
		document_set(json_object_array_get_idx(frames, i), "locals",
			     list ? json_object_get(list) : json_object_new_array());
	}
	return frames;
}

void locals_draw_advice(const struct snapshot *snapshot, struct page *page)
{
	bool is_needed = snapshot->locals && snapshot->threads.count + snapshot->tasks.count;
	FOR_EACH(seen, &snapshot->threads)
		is_needed = is_needed && !locals_hash(snapshot_thread_locals(snapshot, seen));
	FOR_EACH(task, &snapshot->tasks)
		is_needed = is_needed && !locals_hash(snapshot_task_locals(snapshot, task));
	if (!is_needed)
		return;
	page_skip_line(page);
	page_add_wrapped(
		page, STYLE_YELLOW,
		"No variables were found. pmp reads those of Python, and of native code that has "
		"full debug information: from -g, a debug package, or `julia -g2`.");
}
