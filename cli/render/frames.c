#include "cli/render/frames.h"
#include "cli/query/site.h"
#include "cli/render/buffer.h"
#include "common/text.h"
#include <stdio.h>
#include <sys/param.h>

enum {
	LONGEST_CYCLE = 32,
	FEWEST_ROUNDS = 3,
	WIDEST_PADDING = 36,
};

char *frame_place(const struct frame *frame)
{
	if (!frame->file)
		return NULL;
	return frame->line ? xasprintf("%s:%d", basename(frame->file), frame->line)
			   : xstrdup(basename(frame->file));
}

char *state_describe(const struct state *state)
{
	AUTO(free) char *peer = state->peer.address ? peer_describe(&state->peer) : NULL;
	if (state->syscall && (peer || state->wchan))
		return xasprintf(peer ? "%s, on %s" : "%s, in %s", state->syscall,
				 peer ?: state->wchan);
	return xstrdup(state->syscall ? state->syscall : state->wchan);
}

enum style function_style(const struct function *function)
{
	if (function->kind == FUNCTION_LOST || function->kind == FUNCTION_CUT)
		return STYLE_YELLOW;
	return function->marks.runtime || function->marks.library ? STYLE_DIM : STYLE_PLAIN;
}

const char *frame_mark(const struct frame *frame)
{
	return frame && frame_is_users(frame) ? "*" : "";
}

// Frames that repeat: `length` of them, `rounds` times in all.
struct cycle {
	size_t length, rounds;
};

// The one that covers most from `first` on. Without recursion it is one frame, once.
static struct cycle find_cycle(const struct stack *stack, size_t first, bool with_lines)
{
	const struct frame *const *frames = stack->frames + first;
	size_t depth = stack->depth - first;
	struct cycle best = { 1, 1 };
	bool is_known = false; // Frames that are all unknown only look alike.
	// The innermost call of a recursion is on another line than the rest, and worth seeing.
	for (size_t length = 1; length <= LONGEST_CYCLE && length * FEWEST_ROUNDS <= depth;
	     length++) {
		size_t end = length;
		while (end < depth && frames[end]->function == frames[end - length]->function &&
		       (!with_lines || first || frames[end]->line == frames[end - length]->line))
			end++;
		size_t rounds = end / length;
		is_known |= !function_is_unknown(frames[length - 1]->function);
		if (is_known && rounds >= FEWEST_ROUNDS &&
		    rounds * length > best.rounds * best.length)
			best = (struct cycle){ length, rounds };
	}
	return best;
}

static void draw_frames(const struct stack *stack, struct page *page, int indent, bool with_lines,
			void (*more)(const void *context, struct page *page, size_t index),
			const void *context)
{
	size_t name_end = indent;
	for (size_t i = 0; i < stack->depth; i++) {
		size_t columns = strlen(stack->frames[i]->function->name);
		if (columns <= WIDEST_PADDING)
			name_end = MAX(name_end, indent + columns);
	}
	for (size_t first = 0; first < stack->depth;) {
		struct cycle cycle = find_cycle(stack, first, with_lines);
		for (size_t i = first; i < first + cycle.length; i++) {
			const struct frame *frame = stack->frames[i];
			page_add(page, STYLE_PLAIN, "%*s ", indent - 1, frame_mark(frame));
			const struct function *function = frame->function;
			AUTO(free) char *place = with_lines ? frame_place(frame) : NULL;
			const char *where = place || function->kind != FUNCTION_NAMED
						    ? place
						    : function->module;
			const char *inlined = frame->inlined ? " (inlined)" : "";
			if (function->kind == FUNCTION_CUT)
				where = "frames are missing here";
			page_add_name(page, function_style(function), function->name,
				      where ? 2 + strlen(where) + strlen(inlined) : 0);
			int padding = (int)(name_end - MIN(name_end, page->open.columns));
			if (where)
				page_add(page, STYLE_DIM, "%*s  %s%s", padding, "", where, inlined);
			page_end_line(page);
			if (more)
				more(context, page, i);
		}
		if (cycle.rounds > 1) {
			page_add(page, STYLE_CYAN,
				 cycle.length == 1 ? "%*s... this frame"
						   : "%*s... these %zu frames",
				 indent, "", cycle.length);
			page_add(page, STYLE_CYAN, " %zu times in all (recursion)", cycle.rounds);
			page_end_line(page);
		}
		first += cycle.length * cycle.rounds;
	}
}

void stack_draw(const struct stack *stack, struct page *page, int indent, bool with_lines)
{
	draw_frames(stack, page, indent, with_lines, NULL, NULL);
}

void stack_draw_with(const struct stack *stack, struct page *page, int indent,
		     void (*more)(const void *context, struct page *page, size_t index),
		     const void *context)
{
	draw_frames(stack, page, indent, true, more, context);
}

enum interest {
	INTEREST_RUNTIME,
	INTEREST_SCRIPT_LIBRARY, // Says more than the interpreter that runs it.
	INTEREST_OWN,
};

static enum interest interest_of(const struct frame *frame)
{
	if (!frame->function->marks.runtime)
		return INTEREST_OWN;
	return frame->file && frame->module && !frame->module->is_elf ? INTEREST_SCRIPT_LIBRARY
								      : INTEREST_RUNTIME;
}

char *stack_summary(const struct stack *stack, size_t first, size_t most_frames, bool with_lines)
{
	struct buffer text = { 0 };
	size_t shown = 0;
	enum interest wanted = INTEREST_RUNTIME;
	for (size_t i = first; i < stack->depth && wanted < INTEREST_OWN; i++)
		if (stack->frames[i]->function->kind != FUNCTION_CUT)
			wanted = MAX(wanted, interest_of(stack->frames[i]));
	for (size_t next = first; next < stack->depth && shown <= most_frames;) {
		struct cycle cycle = find_cycle(stack, next, with_lines);
		for (size_t i = next; i < next + cycle.length; i++) {
			if (i > first && interest_of(stack->frames[i]) < wanted)
				continue;
			if (shown++ == most_frames)
				break;
			AUTO(free) char *place = with_lines ? frame_place(stack->frames[i]) : NULL;
			buffer_printf(&text, "%s%s%s%s", shown > 1 ? " < " : "",
				      stack->frames[i]->function->name, place ? " " : "",
				      place ? place : "");
		}
		if (cycle.rounds > 1 && shown <= most_frames &&
		    interest_of(stack->frames[next]) >= wanted)
			buffer_printf(&text, " (%zu times)", cycle.rounds);
		next += cycle.length * cycle.rounds;
	}
	buffer_printf(&text, "%s", shown > most_frames ? " < ..." : "");
	return text.text;
}

const char *unnamed_caller(const struct function *function, const struct stack *stack)
{
	bool is_past = false;
	for (size_t i = 0; function->kind == FUNCTION_UNNAMED && i < stack->depth; i++) {
		const struct function *outer = stack->frames[i]->function;
		if (is_past && outer->kind == FUNCTION_NAMED)
			return outer->name;
		is_past |= outer == function;
	}
	return NULL;
}

char *unnamed_label(const struct function *function, const struct stack *stack)
{
	const char *caller = unnamed_caller(function, stack);
	return caller ? xasprintf("%s < %s", function->name, caller) : xstrdup(function->name);
}

const struct module *unnamed_module(const struct stack *stack)
{
	const struct frame *frame = stack->frames[0];
	if (frame->function->kind != FUNCTION_UNNAMED)
		frame = stack_own_frame(stack);
	if (frame->function->kind != FUNCTION_UNNAMED || !frame->module->name)
		return NULL;
	// Its caller says what it does, and only the kernel's debug package has its names.
	return text_equal(frame->module->name, "[vdso]") ? NULL : frame->module;
}

char *unnamed_remedy(const struct module *module)
{
	if (!module->is_elf)
		return xstrdup("the code was made at run time");
	return xasprintf(
		"install the debug symbols of %s (its -dbgsym or -debuginfo package) and run "
		"`pmpd symbolize`, which also takes --debug-dir and --debuginfod",
		module->path);
}

struct id_text id_after_name(pid_t id)
{
	struct id_text out = { "" };
	if (id)
		snprintf(out.text, sizeof out.text, " %d", id);
	return out;
}
