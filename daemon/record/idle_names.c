#include "daemon/record/idle_names.h"
#include "common/text.h"

struct process {
	pid_t pid;
	bool is_wanted;
	VEC(struct stack *) stacks; // Of its threads, until it is wanted.
};

// Whether the kernel's account is enough to judge the wait by. On a futex it takes names to tell
// a lock from a wait for work, and the rules for an interpreter look at its native frames too.
static bool is_plainly_idle(const struct thread_record *record)
{
	static const char waits[] =
		"epoll_wait|epoll_pwait|epoll_pwait2|poll|ppoll|select|pselect6|"
		"accept|accept4|pause|rt_sigsuspend|rt_sigtimedwait|"
		"nanosleep|clock_nanosleep";
	const struct state *state = &record->state;
	for (size_t i = 0; i < record->stack->depth; i++)
		if (record->stack->places[i].label)
			return false;
	return state->kind == STATE_SLEEPING && !record->exited_us &&
	       (text_position(state->syscall, waits) >= 0 ||
		(text_equal(state->syscall, "read") && text_equal(state->object, "terminal")));
}

static void release_stack(struct naming *naming, const struct stack *stack)
{
	for (size_t i = 0; naming && stack && i < stack->depth; i++)
		naming_release(naming, stack->places[i].module);
}

static void release(struct naming *naming, struct process *process)
{
	if (!process)
		return;
	FOR_EACH(stack, &process->stacks) {
		release_stack(naming, *stack);
		stack_unref(*stack);
	}
	free(process->stacks.items);
	*process = (struct process){ process->pid, .is_wanted = true };
}

static void sift_thread(struct idle_names *idle, struct naming *naming,
			const struct thread_record *record)
{
	pid_t pid = record->thread.process->pid;
	struct process *process = MAP_GET(&idle->processes, pid, struct process);
	process->pid = pid;
	if (process->is_wanted || !is_plainly_idle(record)) {
		release(naming, process);
		release_stack(naming, record->stack);
		return;
	}
	FOR_EACH(stack, &process->stacks)
		if ((*stack)->hash == record->stack->hash)
			return;
	PUSH(&process->stacks, stack_ref(record->stack));
	for (size_t i = 0; i < record->stack->depth; i++)
		naming_hold(naming, record->stack->places[i].module);
}

static bool could_be_hang(const struct end *end)
{
	bool is_polled = (end->kind == END_PIPE_READ || end->kind == END_SOCKET_READ) &&
			 end->flags & END_LOOSE && !(end->flags & (END_UNANSWERED | END_ORPHAN));
	return !is_polled && end->kind != END_FILE && end->kind != END_CHILD &&
	       end->kind != END_PENDING;
}

void idle_names_sift(struct idle_names *idle, struct naming *naming, const struct batch *batch)
{
	FOR_EACH(record, &batch->threads)
		if (record->stack)
			sift_thread(idle, naming, record);
	FOR_EACH(sample, &batch->samples) {
		release(naming, MAP_FIND(&idle->processes, sample->thread.process->pid));
		release_stack(naming, sample->stack);
	}
	FOR_EACH(record, &batch->ends) {
		FOR_EACH(end, &record->seen.answer->ends) {
			if (!could_be_hang(end))
				continue;
			release(naming, MAP_FIND(&idle->processes, record->thread.process->pid));
			release(naming, MAP_FIND(&idle->processes, end->pid));
		}
	}
	FOR_EACH(watch, &batch->watches) {
		struct process *process = MAP_FIND(&idle->processes, watch->process->pid);
		if (process && watch->exited) {
			release(naming, process);
			map_remove(&idle->processes, process);
		}
	}
}

void idle_names_serve(struct idle_names *idle, struct naming *naming, const struct locks *locks)
{
	if (!idle->processes.count || !locks_are_names_wanted(locks, 0))
		return;
	MAP_EACH(struct process, process, &idle->processes)
		if (!process->is_wanted && locks_are_names_wanted(locks, process->pid))
			release(naming, process);
}

void idle_names_release(struct idle_names *idle, struct naming *naming)
{
	MAP_EACH(struct process, process, &idle->processes)
		release(naming, process);
	map_clear(&idle->processes);
}
