// What a target in which nothing is stuck is doing.
#include "cli/query/slack.h"
#include "cli/render/frames.h"
#include "cli/views/stuck/explain.h"
#include "common/map.h"
#include "common/times.h"

// Threads or tasks with the same innermost function of the program's own.
struct place {
	const struct subject *first;
	int64_t count;
};

static void add(struct map *places, const struct subject *subject)
{
	const struct function *function = stack_own_frame(subject->stack)->function;
	struct place *place = MAP_GET(places, function, struct place);
	place->first = place->first ?: subject;
	place->count += MAX(subject->task.count, 1);
}

// The function of the program's own that it is in, if that has a name; or NULL.
static const struct frame *named_frame(const struct subject *subject)
{
	const struct frame *frame = stack_own_frame(subject->stack);
	return frame->function->marks.runtime || frame->function->kind != FUNCTION_NAMED ? NULL
											 : frame;
}

// Such a function says most, and then the main thread does, however many others there are.
static int64_t weight(const struct place *place)
{
	const struct thread *thread = place->first->thread;
	if (named_frame(place->first))
		return place->count + INT32_MAX;
	return thread->tid == thread->process->pid ? INT32_MAX : place->count;
}

// "waiting in take_job (pool.c:31) and 2 other places"
static void tell_places(FILE *out, const char *verb, const struct map *places)
{
	const struct place *best = NULL;
	MAP_EACH(struct place, place, places)
		if (!best || weight(place) > weight(best))
			best = place;
	if (!best)
		return;
	const struct subject *subject = best->first;
	const struct frame *frame = named_frame(subject);
	const char *name = frame || !subject->state->syscall
				   ? stack_own_frame(subject->stack)->function->name
				   : subject->state->syscall;
	AUTO(free) char *line = frame ? frame_place(frame) : NULL;
	size_t others = places->count - 1;
	fprintf(out, "%s in %s", verb, name);
	if (line)
		fprintf(out, " (%s)", line);
	if (others)
		fprintf(out, " and %zu other place%s", others, plural(others));
}

char *explain_calm(const struct assessment *assessment)
{
	const struct evidence *evidence = &assessment->report->evidence;
	AUTO(map_clear) struct map running = { 0 };
	AUTO(map_clear) struct map waiting = { 0 };
	int64_t worked_us = 0; // A wait lasts through wakes that bring no work.
	FOR_EACH(subject, &evidence->subjects) {
		if (subject->episode || subject->is_bystander || !subject_shows_progress(subject))
			continue;
		bool runs = subject->wait.activity == ACTIVITY_RUNNING;
		add(runs ? &running : &waiting, subject);
		int64_t start_us =
			subject->task.noun ? subject->task.start_us : subject->facts.wait.start_us;
		worked_us = MAX(worked_us, start_us && !runs ? start_us : subject->at_us);
		// That much cannot be said of a loop around a plain sleep.
		if (subject->facts.wait.wakes && subject->facts.wait.wakers == WAKER_TIMER)
			worked_us = MAX(worked_us, subject->facts.wait.observed_us);
	}
	if (!worked_us)
		return NULL;
	char *text = NULL;
	size_t size = 0;
	FILE *out = open_memstream(&text, &size);
	if (!out)
		abort();
	int64_t idle_us = evidence->at_us - worked_us;
	if (idle_us >= assessment->criteria.options.thresholds.stuck_us)
		fprintf(out, "It has done no work at all for %s, since %s. It is ",
			duration_format(idle_us).text, time_format_local(worked_us).text);
	else if (idle_us >= NOTICE_US)
		fprintf(out, "It last did some work %s ago. It is ", duration_format(idle_us).text);
	else
		fputs("It has just run, and was last seen ", out);
	tell_places(out, "running", &running);
	tell_places(out, running.count ? "; and waiting" : "waiting", &waiting);
	putc('.', out);
	fclose(out);
	return text;
}
