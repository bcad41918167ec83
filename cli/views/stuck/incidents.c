#include "cli/views/stuck/incidents.h"
#include "cli/query/site.h"
#include "cli/render/buffer.h"
#include "cli/render/frames.h"
#include "cli/views/stuck/explain.h"
#include "common/times.h"

enum {
	MOST_STALLS = 8
};

// "report shop.py:39"
static void add_line(struct buffer *text, const struct finding *finding)
{
	const struct frame *frame =
		finding->call ? finding_frame(finding) : stack_user_frame(finding->stack);
	AUTO(free) char *place = frame_place(frame);
	buffer_printf(text, "%s%s%s", frame->function->name, place ? " " : "", place ?: "");
}

char *incident_summary(const struct incident *incident)
{
	const struct finding *cause = incident->cause, *victim = NULL;
	const struct finding *shown = finding_is_stuck(cause) ? cause : incident->gravest;
	const struct process *process = shown->subject->thread->process;
	AUTO(map_clear) struct map threads = { 0 };
	FOR_EACH(finding, &incident->findings) {
		const struct thread *thread = (*finding)->subject->thread;
		MAP_INSERT(&threads, thread->id);
		if (!victim && thread->process->name != process->name)
			victim = *finding;
	}

	struct buffer text = { 0 };
	buffer_printf(&text, "%s %d, %s in ", process->name, process->pid,
		      verdict_names[shown->verdict]);
	add_line(&text, shown);
	const struct thread *root = cause->subject->thread;
	if (shown != cause && root->process != process)
		buffer_printf(&text, ", behind %s %d", root->process->name, root->process->pid);
	else if (shown != cause && root->tid > 0)
		buffer_printf(&text, ", behind thread %d", root->tid);
	// The user's own program is often not the one that is nearest to the cause.
	if (victim) {
		buffer_printf(&text, "; also %s in ", victim->subject->thread->process->name);
		add_line(&text, victim);
	}
	if (threads.count > 1)
		buffer_printf(&text, " (%zu threads)", threads.count);
	return text.text;
}

static void draw_row(struct page *page, struct window window, bool ended, const char *summary)
{
	page_add(page, STYLE_PLAIN, "  %s ", time_format_local(window.since_us).text);
	page_add(page, STYLE_YELLOW, "%6s%s  ", duration_format(window_length_us(window)).text,
		 ended ? "" : " so far");
	page_add_wrapped(page, STYLE_PLAIN, "%s", summary);
}

void incidents_draw(const struct assessment *assessment, struct page *page)
{
	if (assessment->down.count)
		page_add_title(page, "Targets that have no process:");
	FOR_EACH(service, &assessment->down)
		page_add_wrapped(page, STYLE_RED, "  %s, since %s", (*service)->name,
				 time_format_local((*service)->since_us).text);
	if (assessment->recovered.count)
		page_add_title(page, "Recovered:");
	FOR_EACH(recovery, &assessment->recovered)
		draw_row(page, recovery->window, true, recovery->summary);
}

struct stall_list {
	const struct incident **items;
	size_t count, capacity;
};

static void add_windows(struct map *listed, const struct selection *findings)
{
	FOR_EACH(finding, findings) {
		uint64_t key = incident_thread_key(*finding);
		coverage_add(MAP_GET(listed, key, struct coverage), (*finding)->window);
	}
}

static int longest_first(const void *left, const void *right)
{
	int64_t a_us = window_length_us((*(const struct incident *const *)left)->window);
	int64_t b_us = window_length_us((*(const struct incident *const *)right)->window);
	return (a_us < b_us) - (a_us > b_us);
}

// Longest first. With --state there are none: they are either no news or not worth a mail.
static struct stall_list unlisted_stalls(const struct assessment *assessment)
{
	struct stall_list list = { 0 };
	if (!assessment->stalls)
		return list;
	AUTO(map_clear) struct map listed = { 0 }; // When each thread was.
	add_windows(&listed, &assessment->stuck);
	add_windows(&listed, &assessment->past);
	FOR_EACH(stall, &assessment->stalls->incidents) {
		bool is_listed = false;
		FOR_EACH(finding, &stall->findings) {
			uint64_t key = incident_thread_key(*finding);
			const struct coverage *times = MAP_FIND(&listed, key);
			is_listed |= times && coverage_within_us(times, (*finding)->window);
		}
		if (!is_listed)
			PUSH(&list, stall);
	}
	MAP_EACH(struct coverage, times, &listed)
		free(times->items);
	SORT(&list, longest_first);
	return list;
}

void incidents_draw_stalls(const struct assessment *assessment, struct page *page)
{
	struct stall_list list = unlisted_stalls(assessment);
	if (!list.count)
		return;
	page_skip_line(page);
	page_add_wrapped(page, STYLE_BOLD, "Stalls of %s or more in this window, longest first:",
			 duration_format(assessment->stalls->shortest_us).text);
	for (size_t i = 0; i < MIN(list.count, MOST_STALLS); i++) {
		AUTO(free) char *summary = incident_summary(list.items[i]);
		draw_row(page, list.items[i]->window, list.items[i]->ended, summary);
	}
	if (list.count > MOST_STALLS)
		page_add_wrapped(page, STYLE_DIM, "  ... and %zu more", list.count - MOST_STALLS);
	int64_t first_us = list.items[0]->window.since_us;
	page_add_wrapped(page, STYLE_DIM, "  For their stacks, add --threshold %s --since '%s'",
			 duration_format(assessment->stalls->shortest_us).text,
			 time_format_local(first_us).text);
	free(list.items);
}

void incidents_tell(FILE *out, const struct assessment *assessment)
{
	size_t recovered = assessment->recovered.count;
	if (recovered)
		fprintf(out, "; %zu incident%s recovered", recovered, plural(recovered));
	struct stall_list list = unlisted_stalls(assessment);
	if (list.count)
		fprintf(out, "; %zu stall%s in the window, %s %s", list.count, plural(list.count),
			list.count > 1 ? "the longest" : "of",
			duration_format(window_length_us(list.items[0]->window)).text);
	free(list.items);
}

static json_object *period_json(struct window window, bool ended, const char *summary)
{
	json_object *object = json_object_new_object();
	document_set(object, "since", document_time(window.since_us));
	document_set(object, "until", document_time(ended ? window.until_us : 0));
	document_set(object, "seconds", document_seconds((double)window_length_us(window)));
	document_set(object, "summary", document_text(summary));
	return object;
}

static json_object *stall_json(const struct incident *stall)
{
	AUTO(free) char *summary = incident_summary(stall);
	json_object *object = period_json(stall->window, stall->ended, summary);
	const struct finding *finding = stall->gravest;
	const struct frame *frame = finding_frame(finding);
	document_set(object, "verdict", document_text(verdict_names[finding->verdict]));
	document_set(object, "pid", document_id(finding->subject->thread->process->pid));
	document_set(object, "function", document_text(frame->function->name));
	document_set(object, "file", document_text(frame->file));
	document_set(object, "line", document_id(frame->line));
	return object;
}

void incidents_set_json(json_object *document, const struct assessment *assessment)
{
	json_object *targets = json_object_new_array();
	FOR_EACH(service, &assessment->services) {
		json_object *object = json_object_new_object();
		document_set(object, "name", document_text(service->name));
		document_set(object, "up", json_object_new_boolean(service->is_up));
		document_set(object, "since", document_time(service->since_us));
		document_append(targets, object);
	}
	document_set(document, "targets", targets);

	json_object *recovered = json_object_new_array();
	FOR_EACH(recovery, &assessment->recovered)
		document_append(recovered, period_json(recovery->window, true, recovery->summary));
	document_set(document, "recovered", recovered);

	json_object *stalls = json_object_new_array();
	struct stall_list list = unlisted_stalls(assessment);
	FOR_EACH(stall, &list)
		document_append(stalls, stall_json(*stall));
	free(list.items);
	document_set(document, "stalls", stalls);
}
