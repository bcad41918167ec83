#include "cli/views/task_dump.h"
#include "cli/query/site.h"
#include "cli/query/subject.h"
#include "cli/render/frames.h"
#include "cli/views/locals.h"
#include "common/times.h"
#include <inttypes.h>

char *task_describe_frame(const struct frame *frame)
{
	return frame->file && frame->line ? xasprintf("%s %s:%d", frame->function->name,
						      basename(frame->file), frame->line)
					  : xstrdup(frame->function->name);
}

// 412 goroutines, 6m, sync.(*RWMutex).RLock in main.(*Store).Count store.go:21
static void draw_heading(const struct stored_task *task, struct page *page)
{
	const struct task_group *group = &task->group;
	struct wait wait = task->wait;
	size_t own = stack_own_index(group->stack);
	int64_t age_us = group->checked_us - group->start_us;
	AUTO(free) char *place = task_describe_frame(group->stack->frames[own]);
	AUTO(free) char *activity = wait_describe(wait);
	page_skip_line(page);
	page_add(page, STYLE_BOLD, "%" PRId64 " %s%s, ", group->count, group->noun,
		 group->count == 1 ? "" : "s");
	if (age_us >= 2 * SECOND_US)
		page_add(page, STYLE_PLAIN, "%s, ", duration_format(age_us).text);
	if (state_is_connection(group->state) && group->state->peer.address) {
		AUTO(free) char *peer = peer_describe(&group->state->peer);
		page_add_wrapped(page, style_of_activity(ACTIVITY_REPLY),
				 "of %s %d, waiting for %s", task->thread->process->name,
				 task->thread->process->pid, peer);
		return;
	}
	page_add_wrapped(page, style_of_activity(wait.activity), "%s%s%s",
			 own ? group->stack->frames[own - 1]->function->name : "",
			 own ? " in " : "", place);

	AUTO(free) char *name = group->name ? xasprintf(" \"%s\"", group->name) : NULL;
	AUTO(free)
	char *carrier = group->carrier_tid ? xasprintf(", on thread %d", group->carrier_tid) : NULL;
	page_add(page, STYLE_PLAIN, "  ");
	page_add_wrapped(page, STYLE_CYAN, "%s%s: %s%s%s%s; %s", task->thread->process->name,
			 id_after_name(task->thread->process->pid).text,
			 task_id_text(group->id).text, name ?: "", carrier ?: "",
			 group->count > 1 ? " and others" : "", activity);
	if (group->creator) {
		AUTO(free) char *creator = task_describe_frame(group->creator->frames[0]);
		page_add(page, STYLE_PLAIN, "  ");
		page_add_wrapped(page, STYLE_DIM, "created by %s", creator);
	}
}

void task_dump_draw(const struct snapshot *snapshot, struct page *page)
{
	FOR_EACH(task, &snapshot->tasks) {
		draw_heading(task, page);
		locals_draw_stack(snapshot_task_locals(snapshot, task), page);
	}
}

json_object *task_json(const struct task_group *group)
{
	json_object *object = json_object_new_object();
	document_set(object, "kind", document_text(group->noun));
	document_set(object, "count", json_object_new_int64(group->count));
	document_set(object, "id", json_object_new_uint64(group->id));
	document_set(object, "name", document_text(group->name));
	document_set(object, "state", document_text(group->state->wchan));
	document_set(object, "peer", document_text(group->asked_us ? group->object : NULL));
	document_set(object, "carrier_tid", document_id(group->carrier_tid));
	document_set(object, "created_by", group->creator ? document_stack(group->creator) : NULL);
	return object;
}

json_object *task_dump_json(const struct snapshot *snapshot)
{
	json_object *list = json_object_new_array();
	FOR_EACH(task, &snapshot->tasks) {
		const struct task_group *group = &task->group;
		const struct process *process = task->thread->process;
		struct wait wait = task->wait;
		int64_t age_us = group->checked_us - group->start_us;
		json_object *object = task_json(group);
		document_set(object, "pid", document_id(process->pid));
		document_set(object, "process", document_text(process->name));
		document_set(object, "at", document_time(group->checked_us));
		document_set(object, "activity", document_text(activity_names[wait.activity]));
		document_set(object, "wait", document_text(wait.name));
		document_set(object, "seconds",
			     age_us > 0 ? document_seconds((double)age_us) : NULL);
		document_set(object, "truncated", json_object_new_boolean(group->stack->cut));
		document_set(object, "stack",
			     locals_stack_json(snapshot_task_locals(snapshot, task)));
		document_append(list, object);
	}
	return list;
}

double task_growth_per_minute(const struct task_group *group)
{
	return (double)(group->count - group->growth.first_count) * MINUTE_US /
	       (double)MAX(group->checked_us - group->growth.start_us, 1);
}
