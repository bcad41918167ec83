#include "daemon/sampler/ends.h"
#include "common/hash.h"
#include "daemon/unwind/code.h"
#include <gelf.h>
#include <utlist.h>

enum {
	// A server may have a thread for each of its idle connections. A few tell the story.
	MOST_IDLE_SIGHTINGS = 16,
};

static void send_sighting(struct thread *thread, int64_t end_us)
{
	struct lookout *lookout = &thread->lookout;
	if (lookout->kept && (lookout->changed || end_us))
		batch_add_ends(
			thread->process->session->batch,
			&(struct ends_record){ thread_key(thread), lookout->sighting, end_us });
	lookout->changed = false;
}

static void drop_sighting(struct thread *thread, int64_t end_us)
{
	send_sighting(thread, end_us);
	thread->process->idle_sightings -= thread->lookout.kept && thread->lookout.idle;
	thread->lookout.kept = false;
}

void ends_close(struct thread *thread)
{
	drop_sighting(thread, thread->process->now_us);
}

static void set_listed(struct thread *thread, bool listed)
{
	struct thread **list = &thread->process->waiters;
	if (listed && !thread->previous_waiter) {
		DL_APPEND2(*list, thread, previous_waiter, next_waiter);
	} else if (!listed && thread->previous_waiter) {
		DL_DELETE2(*list, thread, previous_waiter, next_waiter);
		thread->previous_waiter = NULL;
	}
}

static bool is_lock_or_join(const struct thread *thread)
{
	return thread->state.object[0] && futex_is_candidate(&thread->call);
}

static uint64_t wait_of(const struct thread *thread)
{
	enum state_kind kind = thread->state.kind;
	bool has_end =
		kind == STATE_DISK || (kind == STATE_SLEEPING &&
				       (is_lock_or_join(thread) || inquiry_covers(&thread->call)));
	if (!thread->asleep || !has_end)
		return 0;
	return hash_word(hash_word(thread->stack->hash, thread->call.arguments[0]), kind) | 1;
}

static void restart(struct thread *thread, uint64_t wait)
{
	drop_sighting(thread, thread->process->now_us);
	lookout_restart(&thread->lookout, wait, thread->process->now_us);
}

void ends_observe(struct thread *thread)
{
	uint64_t wait = wait_of(thread);
	if (wait == thread->lookout.wait)
		lookout_note_wake(&thread->lookout, thread->process->now_us);
	else
		restart(thread, wait);
	set_listed(thread, wait);
}

void ends_forget(struct thread *thread)
{
	restart(thread, 0);
	set_listed(thread, false);
}

static bool has_data_at(struct code *code, uint64_t address)
{
	GElf_Phdr segment;
	for (int i = 0; code && gelf_getphdr(code_elf(code), i, &segment); i++)
		if (segment.p_type == PT_LOAD && address - segment.p_vaddr < segment.p_memsz)
			return true;
	return false;
}

// It is stored as a stack, so that it gets its name as frames do. Data follows its module's code.
static struct stack *find_variable(const struct space *space, uint64_t address)
{
	const struct mapping *below = NULL;
	FOR_EACH(mapping, &space->mappings)
		if (mapping->start <= address)
			below = mapping;
	if (!below || !has_data_at(below->module->code, address - below->bias))
		return NULL;
	return stack_new(&(struct place){ below->module, address - below->bias }, 1, false);
}

static void ask(struct thread *thread)
{
	struct process *process = thread->process;
	struct question question = { process->pid, thread->task.tid, thread->call,
				     thread->state.kind == STATE_DISK };
	question.is_futex =
		futex_read(question.tid, &thread->call, &process->program->space, &question.futex);
	struct ticket *ticket = ticket_new(&question);
	if (question.is_futex && question.futex.kind != END_THREAD)
		ticket->answer->variable =
			find_variable(&process->program->space, question.futex.address);
	surveyor_ask(&process->session->surveyor, ticket);
	lookout_ask(&thread->lookout, ticket, process->now_us);
}

static int64_t *settled_us(const struct process *process, pid_t id)
{
	return &process->session->settled_us[id % ARRAY_SIZE(process->session->settled_us)];
}

static bool keep_sighting(struct thread *thread)
{
	struct process *process = thread->process;
	const struct answer *answer = thread->lookout.sighting.answer;
	bool idle = thread->lookout.idle;
	if (idle && process->idle_sightings >= MOST_IDLE_SIGHTINGS)
		return false;
	process->idle_sightings += idle;
	FOR_EACH(end, &answer->ends)
		if (end->pid && end->pid != process->pid && !(end->flags & END_HOLDER_GONE))
			pids_add(&process->session->awaited, end->pid);
	return true;
}

static void collect(struct thread *thread)
{
	struct lookout *lookout = &thread->lookout;
	if (lookout_is_contradicted(lookout))
		drop_sighting(thread, lookout->looked_us);
	if (lookout_accept(lookout) && !lookout->kept)
		lookout->kept = keep_sighting(thread);
	if (lookout->kept && lookout->sighting.steady_us == lookout->looked_us)
		*settled_us(thread->process, thread->task.tid) =
			*settled_us(thread->process, thread->process->pid) = lookout->looked_us;
}

// A holder that is asleep cannot let go. So once it has begun a lasting wait of its own, one more
// look shows for good whether it still holds this, and that is what confirms a cycle.
static bool holder_has_settled(const struct thread *thread)
{
	const struct sighting *seen = &thread->lookout.sighting;
	if (!thread->lookout.kept || !seen->steady_us)
		return false;
	FOR_EACH(end, &seen->answer->ends)
		if (end->pid &&
		    *settled_us(thread->process, end->tid ? end->tid : end->pid) > seen->checked_us)
			return true;
	return false;
}

// For the same reason, a confirmed answer stays true until its holder runs.
static bool holder_is_asleep(const struct thread *thread)
{
	const struct sighting *seen = &thread->lookout.sighting;
	if (!thread->lookout.kept || !seen->steady_us || seen->checked_us == seen->steady_us)
		return false;
	const struct thread *holder;
	HASH_FIND(hh, thread->process->threads, &seen->answer->ends.items->tid, sizeof(pid_t),
		  holder);
	return holder && holder->asleep && holder->captured_us < seen->checked_us;
}

static void attend(struct thread *thread, bool in_budget)
{
	struct lookout *lookout = &thread->lookout;
	if (lookout->ticket && lookout->ticket->done && thread->process->watched_us)
		collect(thread);
	if (lookout->ticket)
		return;
	int64_t due_us = lookout_due_us(lookout);
	bool is_due = due_us <= thread->process->now_us && !holder_is_asleep(thread);
	// Naming a mutex's owner takes no search, and must not wait behind those that do.
	bool may_ask = !thread->process->session->surveyor.current &&
		       (in_budget || is_lock_or_join(thread));
	if (may_ask && (is_due || holder_has_settled(thread)))
		ask(thread);
	else if (due_us == LOOKOUT_NEVER && !(lookout->kept && lookout->changed))
		set_listed(thread, false);
}

void ends_tick(struct process *process)
{
	bool in_budget = surveyor_is_free(&process->session->surveyor, process->now_us);
	struct thread *thread, *next;
	DL_FOREACH_SAFE2(process->waiters, thread, next, next_waiter)
	attend(thread, in_budget);
}

void ends_flush(struct process *process)
{
	struct thread *thread;
	DL_FOREACH2(process->waiters, thread, next_waiter)
	send_sighting(thread, 0);
}
