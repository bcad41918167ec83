#include "cli/views/stuck/process_tree.h"
#include "cli/render/frames.h"
#include "cli/render/table.h"
#include "cli/render/terminal.h"
#include "cli/views/stuck/explain.h"
#include "common/hash.h"
#include "common/map.h"
#include "common/times.h"

enum {
	MOST_ROWS = 20,
	MOST_PLACES = 3, // Of one process.
	MOST_LEVELS = 12,
	COMMAND_BYTES = 32,
};

// Threads or tasks of one process that are on the same line.
struct place {
	const struct subject *subject;
	const struct finding *finding; // NULL for healthy tasks.
	const struct frame *frame;
	int64_t count;
};

struct member {
	const struct process *process;
	VEC(struct place) places; // The most telling first.
	VEC(struct member *) children;
	uint64_t shape; // Equal for families that would be drawn alike.
	bool matters; // It, or a descendant, is stuck or is what the stuck wait for.
};

struct drawing {
	struct table *table;
	size_t rows, left_out;
};

static int interest(const struct place *place)
{
	const struct thread *thread = place->subject->thread;
	return 8 * (place->finding && finding_is_stuck(place->finding)) +
	       4 * !place->frame->function->marks.runtime +
	       2 * (place->subject->wait.activity != ACTIVITY_IDLE) +
	       (thread->tid == thread->process->pid);
}

static int by_interest(const void *left, const void *right)
{
	return interest(right) - interest(left);
}

static int by_matter(const void *left, const void *right)
{
	const struct member *a = *(struct member *const *)left, *b = *(struct member *const *)right;
	return a->matters != b->matters ? b->matters - a->matters
					: a->process->pid - b->process->pid;
}

static void add_subject(struct member *member, const struct subject *subject,
			const struct finding *finding)
{
	const struct frame *frame =
		finding ? finding_frame(finding) : stack_own_frame(subject->stack);
	int64_t count = MAX(subject->task.count, 1);
	member->process = subject->thread->process;
	member->matters |= finding && finding_is_stuck(finding);
	FOR_EACH(place, &member->places) {
		if (place->frame == frame && place->subject->state == subject->state) {
			place->count += count;
			return;
		}
	}
	PUSH(&member->places, { subject, finding, frame, count });
}

static void settle(struct member *member)
{
	SORT(&member->places, by_interest);
	member->shape = hash_text(0, member->process->name);
	FOR_EACH(place, &member->places)
		member->shape += HASH((uintptr_t)place->frame, (uintptr_t)place->subject->state);
	FOR_EACH(child, &member->children) {
		settle(*child);
		member->matters |= (*child)->matters;
		member->shape += hash_word(1, (*child)->shape);
	}
	SORT(&member->children, by_matter);
}

// The first clause about the other end, or else the kind of wait.
static char *describe_wait(const struct place *place)
{
	const struct subject *subject = place->subject;
	if (subject->ends.count > 1 && subject->ends.items->kind == END_CHILD)
		return xstrdup("waits for its children");
	struct sentences ends = { 0 };
	FILE *out = open_memstream(&ends.text, &ends.size);
	if (!out)
		abort();
	explain_ends(out, &(struct finding){ subject });
	fclose(out);
	ends.text[strcspn(ends.text, ";")] = '\0';
	if (*ends.text)
		return ends.text;
	free(ends.text);
	if (subject->wait.activity == ACTIVITY_RUNNING)
		return xstrdup("runs");
	const char *kind = subject->task.noun ? subject->state->object : subject->state->syscall;
	const char *name = subject->wait.name;
	return xasprintf("waits in %s%s%s%s", kind ?: "the kernel", name ? " (" : "", name ?: "",
			 name ? ")" : "");
}

static void draw_place(struct drawing *drawing, const char *label, const struct place *place)
{
	const struct finding *finding = place->finding;
	bool is_stuck = finding && finding_is_stuck(finding);
	const char *noun = place->subject->task.noun;
	AUTO(free) char *line = frame_place(place->frame);
	AUTO(free)
	char *many = place->count > 1 || noun
			     ? xasprintf(" (%" PRId64 " %s%s)", place->count, noun ?: "thread",
					 plural((size_t)place->count))
			     : NULL;
	AUTO(free)
	char *where = xasprintf("%s%s%s%s", place->frame->function->name, line ? " " : "",
				line ?: "", many ?: "");
	AUTO(free) char *wait = describe_wait(place);
	int64_t age_us = finding ? window_length_us(finding->window) : 0;
	TABLE_ADD(drawing->table, TEXT_CELL(label), TEXT_CELL(where),
		  age_us ? CELL(DURATION, age_us) : TEXT_CELL(NULL),
		  STYLED_CELL(is_stuck ? verdict_names[finding->verdict] : "", STYLE_RED),
		  TEXT_CELL(wait));
	drawing->rows++;
}

static void draw_member(struct drawing *drawing, const struct member *member, size_t alike,
			int level)
{
	// Past the limit there is still room for the way to one hang.
	if (drawing->rows >= (member->matters ? MOST_ROWS + MOST_LEVELS / 2 : MOST_ROWS)) {
		drawing->left_out += 1 + alike;
	} else {
		const struct process *process = member->process;
		const char *command = process->command ?: process->name;
		const char *slash = memrchr(command, '/', strcspn(command, " "));
		AUTO(free) char *more = alike ? xasprintf(" (and %zu alike)", alike) : NULL;
		AUTO(free)
		char *label = xasprintf("%*s%s%d %.*s%s", 2 * MAX(MIN(level, MOST_LEVELS) - 1, 0),
					"", level ? terminal_glyph("└ ", "\\ ") : "", process->pid,
					COMMAND_BYTES, slash ? slash + 1 : command, more ?: "");
		FOR_EACH(place, &member->places) {
			size_t index = place - member->places.items;
			// A runtime's own threads say nothing beside one of the program's.
			if (!index || (index < MOST_PLACES && interest(place) >= 4))
				draw_place(drawing, index ? "" : label, place);
		}
	}
	AUTO(map_clear) struct map shapes = { 0 };
	FOR_EACH(child, &member->children)
		++*MAP_GET(&shapes, (*child)->shape, size_t);
	FOR_EACH(child, &member->children) {
		size_t *count = MAP_FIND(&shapes, (*child)->shape);
		if (*count)
			draw_member(drawing, *child, *count - 1, level + 1);
		*count = 0;
	}
}

void process_tree_draw(const struct assessment *assessment, struct page *page)
{
	static const struct column columns[] = {
		{ "PROCESS", NULL, COLUMN_SHRINKS | COLUMN_KEEPS_START },
		{ "AT", NULL, COLUMN_SHRINKS, STYLE_CYAN },
		{ "FOR", NULL, COLUMN_RIGHT },
		{ "VERDICT" },
		{ "DOING", NULL, COLUMN_SHRINKS | COLUMN_KEEPS_START },
	};
	const struct report *report = assessment->report;
	AUTO(map_clear) struct map findings = { 0 }; // By subject.
	AUTO(map_clear) struct map members = { 0 }; // By pid.
	VEC(struct member *) roots = { 0 };
	FOR_EACH(finding, &report->findings)
		*MAP_GET(&findings, finding->subject, const struct finding *) = finding;
	FOR_EACH(subject, &report->evidence.subjects)
		if (!subject->episode)
			add_subject(MAP_GET(&members, subject->thread->process->pid, struct member),
				    subject, *MAP_GET(&findings, subject, const struct finding *));
	MAP_EACH(struct member, member, &members) {
		struct member *parent = MAP_FIND(&members, member->process->parent_pid);
		if (parent)
			PUSH(&parent->children, member);
		else
			PUSH(&roots, member);
	}

	AUTO(table_free) struct table *table = table_new(columns, ARRAY_SIZE(columns));
	struct drawing drawing = { table };
	FOR_EACH(root, &roots)
		settle(*root);
	SORT(&roots, by_matter);
	FOR_EACH(root, &roots)
		draw_member(&drawing, *root, 0, 0);
	free(roots.items);
	table_draw(table, page);
	if (drawing.left_out)
		page_add_wrapped(page, STYLE_DIM, "... and %zu more processes; `pmp dump` has all",
				 drawing.left_out);
	MAP_EACH(struct member, member, &members) {
		free(member->places.items);
		free(member->children.items);
	}
}
