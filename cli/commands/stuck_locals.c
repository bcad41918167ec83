#include "cli/commands/stuck_locals.h"
#include "common/log.h"
#include "common/text.h"

static bool shows(const struct finding *finding, const struct snapshot_thread *seen)
{
	const struct thread *thread = finding->subject->thread;
	// Since it was recorded, its id may have gone to another program.
	if (thread->process->pid != seen->thread->process->pid ||
	    !text_equal(thread->process->name, seen->thread->process->name))
		return false;
	// A task may have moved to any thread.
	for (size_t i = 0; thread->tid < 0 && i < seen->stack->depth; i++)
		if (text_equal(seen->stack->frames[i]->function->name,
			       finding_frame(finding)->function->name))
			return true;
	return thread->tid == seen->thread->tid;
}

static void keep_wanted(struct snapshot *snapshot, const struct selection *wanted)
{
	size_t kept = 0;
	FOR_EACH(seen, &snapshot->threads) {
		size_t i = 0;
		while (i < wanted->count && !shows(wanted->items[i], seen))
			i++;
		if (i < wanted->count)
			snapshot->threads.items[kept++] = *seen;
	}
	snapshot->threads.count = kept;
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
	AUTO(source_close) struct source *source = NULL;
	AUTO(locals_free) struct locals *locals = NULL;
	err = err ? err
		  : recording_run(&(struct recording){ .is_silent = true, .locals = &locals },
				  &query, &source);
	err = err ? err : snapshot_load(source, &query, out);
	if (!err)
		(*out)->locals = TAKE(locals);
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
