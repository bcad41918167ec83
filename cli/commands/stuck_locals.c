#include "cli/commands/stuck_locals.h"
#include "cli/views/locals.h"
#include "cli/views/task_dump.h"
#include "cli/views/thread_dump.h"
#include "common/log.h"
#include "common/text.h"
#include "common/times.h"

static bool shows(const struct finding *finding, const struct thread *thread,
		  const struct stack *stack, uint64_t task)
{
	const struct subject *subject = finding->subject;
	// Since it was recorded, its id may have gone to another program.
	if (subject->thread->process->pid != thread->process->pid ||
	    !text_equal(subject->thread->process->name, thread->process->name))
		return false;
	if (!subject->task.noun)
		return !task && subject->thread->tid == thread->tid;
	// A task that runs may be on any thread. One that waits may have another speak for its
	// group.
	const struct frame *blamed = finding_frame(finding);
	for (size_t i = 0; i < stack->depth; i++)
		if (text_equal(stack->frames[i]->function->name, blamed->function->name) &&
		    (finding->call || stack->frames[i]->line == blamed->line))
			return true;
	return false;
}

static bool is_wanted(const struct selection *wanted, const struct thread *thread,
		      const struct stack *stack, uint64_t task)
{
	FOR_EACH(finding, wanted)
		if (shows(*finding, thread, stack, task))
			return true;
	return false;
}

static void keep_wanted(struct snapshot *snapshot, const struct selection *wanted)
{
	size_t threads = 0, tasks = 0;
	FOR_EACH(seen, &snapshot->threads)
		if (is_wanted(wanted, seen->thread, seen->stack, 0))
			snapshot->threads.items[threads++] = *seen;
	FOR_EACH(task, &snapshot->tasks)
		if (!task->group.carrier_tid &&
		    is_wanted(wanted, task->thread, task->group.stack, task->group.id))
			snapshot->tasks.items[tasks++] = *task;
	snapshot->threads.count = threads;
	snapshot->tasks.count = tasks;
}

static struct error *look_again(const struct session *session, const struct selection *wanted,
				struct snapshot **out)
{
	struct query query = { .window = WINDOW_ALL,
			       .no_children = true,
			       .rules = session->rules,
			       .full_names = session->query.full_names };
	AUTO(map_clear) struct map pids = { 0 };
	struct error *err = NULL;
	FOR_EACH(finding, wanted) {
		pid_t pid = (*finding)->subject->thread->process->pid;
		AUTO(free) char *word = xasprintf("%d", pid);
		if (!err && MAP_INSERT(&pids, pid))
			err = selectors_add_word(&query.targets, word);
	}
	struct session now = { .query = query };
	err = err ? err : session_record_locals(&now, false);
	err = err ? err : snapshot_load(now.source, &query, out);
	if (!err)
		(*out)->locals = TAKE(now.locals);
	locals_free(now.locals);
	source_close(now.source);
	selectors_clear(&query.targets);
	return err;
}

struct snapshot *stuck_locals_take(struct session *session, const struct assessment *assessment,
				   bool with_healthy)
{
	struct selection wanted = { 0 };
	FOR_EACH(finding, &assessment->stuck)
		PUSH(&wanted, finding_is_victim(*finding) ? finding_root(*finding) : *finding);
	for (size_t i = 0; with_healthy && i < assessment->healthy.count; i++)
		PUSH(&wanted, assessment->healthy.items[i]);
	struct snapshot *snapshot = NULL;
	struct error *err = NULL;
	if (session->locals) // A core has only its one moment.
		err = snapshot_load(session->source, &session->query, &snapshot);
	else if (session->is_extract)
		err = error_new("%s is an export or an import, and those have no values",
				session->source->name);
	else if (wanted.count)
		err = look_again(session, &wanted, &snapshot);
	log_error(error_wrap(err, "cannot show variables"));
	if (snapshot) {
		snapshot->locals = snapshot->locals ?: TAKE(session->locals);
		keep_wanted(snapshot, &wanted);
	}
	free(wanted.items);
	return snapshot;
}

void stuck_locals_draw(const struct snapshot *snapshot, struct page *page)
{
	page_skip_line(page);
	page_add_wrapped(page, STYLE_BOLD,
			 "With their variables, at %s:", time_format_local(snapshot->at_us).text);
	thread_dump_draw(snapshot, page);
	task_dump_draw(snapshot, page);
	locals_draw_advice(snapshot, page);
}
