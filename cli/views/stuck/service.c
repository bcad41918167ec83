#include "cli/views/stuck/service.h"
#include "cli/views/sites.h"
#include "common/times.h"

struct site finding_site(const struct finding *finding)
{
	const struct subject *subject = finding->subject;
	struct site site = { 0 };
	if (finding->verdict == VERDICT_BLOCKED) {
		struct wait wait = wait_as_spent(subject->wait, subject->stack, subject->state);
		site.peer = site_of(subject->stack, subject->state, wait).peer;
	}
	site.frame = state_is_connection(subject->state) ? NULL : finding_frame(finding);
	site.wait.activity = site.peer ? ACTIVITY_REPLY : ACTIVITY_RUNNING;
	return site;
}

void explain_connections(FILE *out, const struct finding *finding)
{
	fprintf(out, "the event loop is free, but has been waiting for a reply since %s%c",
		time_format_local(finding->window.since_us).text, '\0');
}

// A master holds the socket, and its children of the same name serve.
static struct pool pool_of(const struct evidence *evidence, const struct queue *queue)
{
	struct pool pool = { .queued = (double)queue->count, .address = queue->address };
	FOR_EACH(subject, &evidence->subjects) {
		const struct process *process = subject->thread->process, *holder = queue->process;
		bool is_related = process == holder || process->parent_pid == holder->pid ||
				  (process->parent_pid == holder->parent_pid &&
				   process->name == holder->name);
		pool.workers += is_related && !subject->episode && !subject->task.noun &&
				stack_is_serving(subject->stack);
	}
	return pool;
}

void queues_draw(const struct assessment *assessment, struct page *page)
{
	const struct evidence *evidence = &assessment->report->evidence;
	FOR_EACH(queue, &evidence->queues) {
		struct pool pool = pool_of(evidence, queue);
		if (!pool.workers && !assessment->stuck.count)
			continue;
		AUTO(free) char *text = pool_describe(pool, true);
		page_skip_line(page);
		page_add_wrapped(page, STYLE_YELLOW, "%s %d: %s", queue->process->name,
				 queue->process->pid, text);
	}
}

json_object *queues_json(const struct assessment *assessment)
{
	const struct evidence *evidence = &assessment->report->evidence;
	json_object *list = json_object_new_array();
	FOR_EACH(queue, &evidence->queues) {
		json_object *object = pool_json(pool_of(evidence, queue));
		document_set(object, "pid", document_id(queue->process->pid));
		document_set(object, "process", document_text(queue->process->name));
		document_append(list, object);
	}
	return list;
}
