#include "cli/views/stuck/diagram.h"
#include "cli/render/frames.h"
#include "cli/views/stuck/explain.h"
#include "cli/views/stuck/groups.h"
#include "cli/views/stuck/service.h"
#include "common/hash.h"
#include "common/times.h"
#include <inttypes.h>

enum {
	MOST_DIAGRAMS = 12,
	MOST_BOXES = 16,
};

struct tracer {
	struct map by_tid; // Of struct selection: a thread's findings.
	struct map drawn;
	struct diagrams diagrams;
};

static uint64_t key_of_thread(const struct finding *finding, pid_t tid)
{
	return HASH((uintptr_t)finding->subject->thread->process->host, tid);
}

static pid_t awaited_tid(const struct finding *finding)
{
	return finding->waits_for_tid ?: finding->waits_for_pid;
}

// The finding on the thread that it waits for, at that time; or else on its root cause; or NULL.
static const struct finding *find_next(const struct tracer *tracer, const struct finding *waiter)
{
	uint64_t key = key_of_thread(waiter, awaited_tid(waiter));
	const struct selection *holder =
		awaited_tid(waiter) ? MAP_FIND(&tracer->by_tid, key) : NULL;
	for (size_t i = 0; holder && i < holder->count; i++) {
		const struct finding *next = holder->items[i];
		if (next->ended == waiter->ended &&
		    (!next->ended ||
		     window_length_us(window_overlap(next->window, waiter->window))))
			return next;
	}
	return finding_is_victim(waiter) ? waiter->cause : NULL;
}

static struct box box_of(const struct finding *finding, int64_t count)
{
	const struct subject *subject = finding->subject;
	const struct thread *thread = subject->thread;
	const struct process *process = thread->process;
	struct page *text = page_new(0);
	int64_t age_us = window_length_us(finding->window);
	page_add_wrapped(text, finding_is_stuck(finding) ? STYLE_RED : STYLE_GREEN, "%s %s%s",
			 verdict_names[finding->verdict],
			 age_us ? duration_format(age_us).text : "",
			 finding->ended ? ", ended" : "");
	page_add(text, STYLE_BOLD, "%s%s", process->name, id_after_name(process->pid).text);
	if (subject->task.noun)
		page_add(text, STYLE_PLAIN, ", %" PRId64 " %s%s", count, subject->task.noun,
			 plural((size_t)count));
	else if (thread->name != process->name)
		page_add(text, STYLE_PLAIN, ", \"%s\"", thread->name);
	else if (thread->tid > 0 && thread->tid != process->pid)
		page_add(text, STYLE_PLAIN, ", thread %d", thread->tid);
	if (!subject->task.noun && count > 1)
		page_add(text, STYLE_PLAIN, " and %" PRId64 " more", count - 1);
	page_end_line(text);
	AUTO(free) char *place = site_label((struct site){ finding_site(finding).frame });
	page_add_wrapped(text, STYLE_CYAN, "%s", place);
	return (struct box){ text, .is_stuck = finding_is_stuck(finding) };
}

static const char *arrow_of(const struct finding *finding)
{
	const struct subject *subject = finding->subject;
	struct wait wait = wait_as_spent(subject->wait, subject->stack, subject->state);
	return wait.activity == ACTIVITY_REPLY ? "a reply" : wait.name ?: "";
}

// The other end, where all that is known of it is its address or its pid.
static void add_unseen_end(struct diagram *diagram, const struct finding *last)
{
	const struct peer *peer = finding_site(last).peer;
	if (!finding_is_stuck(last) || (!peer && !awaited_tid(last)))
		return;
	AUTO(free)
	char *name = peer ? peer_describe(peer)
			  : xasprintf("%s %d", last->waits_for_tid ? "thread" : "process",
				      awaited_tid(last));
	struct page *text = page_new(0);
	page_add_wrapped(text, STYLE_BOLD, "%s", name);
	diagram->boxes.items[diagram->boxes.count - 1].arrow = arrow_of(last);
	PUSH(&diagram->boxes, { text });
}

static void trace(struct tracer *tracer, const struct selection *group)
{
	int64_t count = 0;
	const struct finding *path[MOST_BOXES] = { group_oldest(group) };
	if (MAP_FIND(&tracer->drawn, path[0]))
		return;
	if (tracer->diagrams.count == MOST_DIAGRAMS) {
		tracer->diagrams.left_out++;
		return;
	}
	FOR_EACH(finding, group)
		count += MAX((*finding)->subject->task.count, 1);
	struct diagram diagram = { 0 };
	for (size_t i = 0;; i++) {
		const struct finding *at = path[i];
		MAP_INSERT(&tracer->drawn, at);
		PUSH(&diagram.boxes, box_of(at, i ? MAX(at->subject->task.count, 1) : count));
		bool goes_on = finding_is_stuck(at) || finding_root(path[0]) != at;
		const struct finding *next = goes_on ? find_next(tracer, at) : NULL;
		if (!next || i + 1 == MOST_BOXES) {
			add_unseen_end(&diagram, at);
			break;
		}
		diagram.boxes.items[i].arrow = arrow_of(at);
		for (diagram.cycle = 0; diagram.cycle <= i && path[diagram.cycle] != next;)
			diagram.cycle++;
		if (diagram.cycle <= i)
			break;
		path[i + 1] = next;
	}
	PUSH(&tracer->diagrams, diagram);
}

// The members of a cycle are alike, and yet each needs its own box.
static uint64_t key_of_start(const struct finding *finding)
{
	if (finding->verdict == VERDICT_DEADLOCK)
		return (uintptr_t)finding;
	return hash_word(group_key_place(finding), (uintptr_t)finding->cause);
}

// Those that others wait for are drawn in their waiters' diagrams, unless they are a cycle alone.
static void trace_all(struct tracer *tracer, const struct selection *findings)
{
	AUTO(map_clear) struct map awaited = { 0 };
	FOR_EACH(finding, findings) {
		const struct finding *next = find_next(tracer, *finding);
		MAP_INSERT(&awaited, next);
	}
	AUTO(groups_clear) struct map starts = { 0 };
	FOR_EACH(finding, findings)
		if (!MAP_FIND(&awaited, *finding))
			groups_add(&starts, key_of_start(*finding), *finding);
	FOR_EACH(finding, findings)
		if (MAP_FIND(&awaited, *finding) && (*finding)->verdict == VERDICT_DEADLOCK)
			groups_add(&starts, key_of_start(*finding), *finding);
	MAP_EACH(struct selection, group, &starts)
		trace(tracer, group);
}

struct diagrams diagrams_find(const struct assessment *assessment)
{
	struct tracer tracer = { 0 };
	FOR_EACH(finding, &assessment->report->findings)
		groups_add(&tracer.by_tid, key_of_thread(finding, finding->subject->thread->tid),
			   finding);
	trace_all(&tracer, &assessment->stuck);
	trace_all(&tracer, &assessment->past);
	groups_clear_auto(&tracer.by_tid);
	map_clear(&tracer.drawn);
	return tracer.diagrams;
}

void diagrams_clear_auto(struct diagrams *diagrams)
{
	FOR_EACH(diagram, diagrams) {
		FOR_EACH(box, &diagram->boxes)
			page_free(box->text);
		free(diagram->boxes.items);
	}
	free(diagrams->items);
}
