#include "cli/views/thread_dump.h"
#include "cli/render/buffer.h"
#include "cli/render/frames.h"
#include "cli/views/locals.h"
#include "common/map.h"
#include "common/text.h"
#include "common/times.h"

enum {
	MOST_LISTED_THREADS = 12
};

struct group {
	VEC(const struct snapshot_thread *) members;
};

static bool is_stale(const struct snapshot *snapshot, const struct snapshot_thread *seen)
{
	return seen->at_us < snapshot->at_us - WINDOW_RESOLUTION_US;
}

static int by_interest(const void *left, const void *right)
{
	const struct group *a = left, *b = right;
	const struct snapshot_thread *first_a = *a->members.items, *first_b = *b->members.items;
	if (first_a->wait.activity != first_b->wait.activity)
		return first_a->wait.activity < first_b->wait.activity ? -1 : 1;
	if (a->members.count != b->members.count)
		return a->members.count > b->members.count ? -1 : 1;
	return first_a < first_b ? -1 : 1;
}

static void draw_heading(const struct group *group, struct page *page)
{
	const struct snapshot_thread *first = *group->members.items;
	AUTO(free) char *wait = wait_describe(first->wait);
	AUTO(free) char *state = state_describe(first->state);
	page_add(page, STYLE_BOLD, "%zu thread%s  ", group->members.count,
		 group->members.count == 1 ? "" : "s");
	page_add(page, style_of_activity(first->wait.activity), "%s", wait);
	int64_t least_us = INT64_MAX, most_us = 0;
	FOR_EACH(member, &group->members) {
		least_us = MIN(least_us, (*member)->asleep_us);
		most_us = MAX(most_us, (*member)->asleep_us);
	}
	if (most_us >= 2 * SECOND_US)
		page_add(page, STYLE_PLAIN, " for %s%s",
			 most_us - least_us > SECOND_US ? "up to " : "",
			 duration_format(most_us).text);
	if (state || (first->state->kind && !text_equal(first->state->kind, wait)))
		page_add(page, STYLE_DIM, "  (%s%s%s)",
			 first->state->kind ? first->state->kind : "?", state ? ": " : "",
			 state ? state : "");
	page_end_line(page);
}

// indexd 4121: 4130 "merge", 4131; indexd 4200: 4200 "indexd"
static void draw_members(const struct group *group, struct page *page)
{
	AUTO(buffer_clear) struct buffer list = { 0 };
	size_t count = group->members.count;
	const struct thread *before = &(struct thread){ 0 };
	for (size_t i = 0; i < MIN(count, MOST_LISTED_THREADS); i++) {
		const struct thread *thread = group->members.items[i]->thread;
		bool is_sibling = before->process == thread->process;
		if (!is_sibling)
			buffer_printf(&list, "%s%s%s:", i ? "; " : "", thread->process->name,
				      id_after_name(thread->process->pid).text);
		buffer_printf(&list, "%s%s", is_sibling ? "," : "",
			      id_after_name(thread->tid).text);
		if (!is_sibling || !thread->tid || before->name != thread->name)
			buffer_printf(&list, " \"%s\"", thread->name);
		before = thread;
	}
	if (count > MOST_LISTED_THREADS)
		buffer_printf(&list, " and %zu more", count - MOST_LISTED_THREADS);
	page_add(page, STYLE_PLAIN, "  ");
	page_add_wrapped(page, STYLE_CYAN, "%s", list.text);
}

void thread_dump_draw(const struct snapshot *snapshot, struct page *page)
{
	AUTO(map_clear) struct map by_key = { 0 };
	FOR_EACH(seen, &snapshot->threads) {
		uint64_t key[] = { locals_hash(snapshot_thread_locals(snapshot, seen)),
				   stack_signature(seen->stack, true), (uintptr_t)seen->state,
				   (uintptr_t)seen->thread->process->name,
				   is_stale(snapshot, seen) };
		PUSH(&MAP_GET(&by_key, key, struct group)->members, seen);
	}
	VEC(struct group) groups = { 0 };
	MAP_EACH(struct group, group, &by_key)
		PUSH(&groups, *group);
	SORT(&groups, by_interest);
	FOR_EACH(group, &groups) {
		page_skip_line(page);
		draw_heading(group, page);
		draw_members(group, page);
		if (is_stale(snapshot, *group->members.items))
			page_add_wrapped(page, STYLE_YELLOW, "  as of %s, when its recording ended",
					 time_format_local(group->members.items[0]->at_us).text);
		locals_draw_stack(snapshot_thread_locals(snapshot, *group->members.items), page);
		free(group->members.items);
	}
	free(groups.items);
}

json_object *thread_dump_json(const struct snapshot *snapshot)
{
	json_object *threads = json_object_new_array();
	FOR_EACH(seen, &snapshot->threads) {
		json_object *object = json_object_new_object();
		document_set(object, "pid", document_id(seen->thread->process->pid));
		document_set(object, "tid", document_id(seen->thread->tid));
		document_set(object, "name", document_text(seen->thread->name));
		document_set(object, "process", document_text(seen->thread->process->name));
		document_set(object, "host", document_text(seen->thread->process->host));
		document_set(object, "at", document_time(seen->at_us));
		document_set(object, "state", document_text(seen->state->kind));
		document_set(object, "activity",
			     document_text(activity_names[seen->wait.activity]));
		document_set(object, "wait", document_text(seen->wait.name));
		document_set(object, "syscall", document_text(seen->state->syscall));
		document_set(object, "wchan", document_text(seen->state->wchan));
		document_set(object, "asleep_seconds",
			     seen->asleep_us ? document_seconds((double)seen->asleep_us) : NULL);
		document_set(object, "truncated", json_object_new_boolean(seen->stack->cut));
		document_set(object, "stack",
			     locals_stack_json(snapshot_thread_locals(snapshot, seen)));
		document_append(threads, object);
	}
	return threads;
}
