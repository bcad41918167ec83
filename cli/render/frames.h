// Frames, stacks and waits as text.
#pragma once
#include "cli/query/catalog.h"
#include "cli/render/page.h"

// "tree.c:88", or NULL if the file is unknown. The caller frees these.
char *frame_place(const struct frame *frame);
// "futex, in futex_wait_queue" or "poll, on postgres 127.0.0.1:5432", or NULL if the kernel said
// nothing.
char *state_describe(const struct state *state);

enum style function_style(const struct function *function);
// "*" for the user's own code, and otherwise "". Accepts NULL.
const char *frame_mark(const struct frame *frame);
#define MARK_LEGEND "* is your own code."

// A line for each frame, innermost first, with recursion folded.
void stack_draw(const struct stack *stack, struct page *page, int indent, bool with_lines);
// The same with lines, and `more` is called after each frame that is drawn.
void stack_draw_with(const struct stack *stack, struct page *page, int indent,
		     void (*more)(const void *context, struct page *page, size_t index),
		     const void *context);
// "climb tree.c:88 < rebuild tree.c:140", from frame `first` outward, with recursion folded.
// Runtime frames are left out, unless there are no others. The caller frees it.
char *stack_summary(const struct stack *stack, size_t first, size_t most_frames, bool with_lines);

// The rest is about a function that has no symbol, and is known only as "module+0x1a20".

// The nearest function with a name that leads to it in `stack`. NULL if it has a name itself.
const char *unnamed_caller(const struct function *function, const struct stack *stack);
// "module+0x1a20 < caller", or just the name of a function that has one.
char *unnamed_label(const struct function *function, const struct stack *stack);

// The module whose missing symbols hide what `stack` is doing, or NULL.
const struct module *unnamed_module(const struct stack *stack);
// How to get that module's names, as a clause.
char *unnamed_remedy(const struct module *module);

struct id_text {
	char text[16];
};

// A space and a pid or a tid. Nothing for 0, which is what a dump that does not give one has.
struct id_text id_after_name(pid_t id);
