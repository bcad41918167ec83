#include "daemon/waits/waits.h"
#include "common/clock.h"
#include "common/hash.h"
#include "daemon/select/census.h"
#include "daemon/waits/namespace.h"
#include "daemon/waits/waiter.h"
#include <sys/param.h>

#define LONGEST_UNCHECKED_US SECOND_US
#define FIRST_ANSWER_US (500 * MILLISECOND_US) // It has come by then, unless searches are slow.
#define OLD_THREAD_US (2 * SECOND_US)
enum {
	// A server may have a thread for each of its idle connections. A few tell the story.
	MOST_IDLE_ANSWERS = 16,
};

struct known_thread {
	pid_t tid;
	uint64_t start_ticks;
	int64_t asleep_us; // Since when it has not run; 0 while it is awake.
	struct proc_syscall call;
	bool uninterruptible, on_futex;
	bool may_be_old; // The wait was under way when the thread was met, and that was not new.
	struct snapshot *snapshot; // If its runtime may know who it waits for.
	struct waiter waiter;
	struct query *query; // A look under way.
	int64_t overdue_us; // Since when the database says that the first is awaited; or 0.
};

struct waits {
	struct resolver *resolver;
	struct namespace_threads own;
	struct map threads; // By tid.
	struct map pending; // Pointers to those whose waits need looking at, now or later.
	size_t idle_answers;
	int64_t tick_us; // The latest.
	VEC(struct wait_record) records;
};

struct waits *waits_new(struct resolver *resolver, pid_t pid)
{
	struct waits *waits = NEW(struct waits);
	*waits = (struct waits){ resolver, { pid, namespace_depth(pid) } };
	return waits;
}

void waits_free(struct waits *waits)
{
	if (!waits)
		return;
	waits_clear(waits, 0);
	FOR_EACH(record, &waits->records)
		answer_unref(record->seen.answer);
	free(waits->records.items);
	free(waits);
}

static void add_record(struct waits *waits, struct known_thread *thread, int64_t end_us)
{
	struct waiter *waiter = &thread->waiter;
	if (waiter->kept && (waiter->changed || end_us)) {
		answer_ref(waiter->seen.answer);
		PUSH(&waits->records, { thread->tid, thread->start_ticks, waiter->seen, end_us });
	}
	waiter->changed = false;
}

static void add_pending_record(struct waits *waits, const struct known_thread *thread,
			       int64_t end_us)
{
	struct answer *answer = answer_new();
	answer_add(answer, &(struct end){ END_PENDING });
	PUSH(&waits->records, { thread->tid,
				thread->start_ticks,
				{ answer, thread->overdue_us, thread->overdue_us },
				end_us });
}

static bool awaits_first_answer(const struct known_thread *thread, int64_t now_us)
{
	return !thread->waiter.seen.answer &&
	       (thread->query || waiter_due_us(&thread->waiter) <= now_us);
}

// No look is due until a wait has been seen to last, but a recording may end before that.
static bool awaits_last_answer(const struct known_thread *thread, int64_t now_us)
{
	return awaits_first_answer(thread, now_us) ||
	       (thread->may_be_old && !thread->waiter.seen.answer);
}

// A wait with no other end looks idle, so readers have to know if it was never looked up.
static void note_overdue(struct waits *waits, struct known_thread *thread)
{
	if (thread->overdue_us)
		return;
	// The answer will be dated from its look, and has to come later.
	thread->overdue_us = (thread->query ? thread->waiter.looked_us : waits->tick_us) - 1;
	add_pending_record(waits, thread, 0);
}

static void end_answer(struct waits *waits, struct known_thread *thread, int64_t end_us)
{
	// A watch of a single tick counts as a microsecond long.
	if (thread->overdue_us)
		add_pending_record(waits, thread, end_us + 1);
	thread->overdue_us = 0;
	add_record(waits, thread, end_us);
	waits->idle_answers -= thread->waiter.kept && thread->waiter.idle;
	thread->waiter.kept = false;
}

static void set_pending(struct waits *waits, struct known_thread *thread, bool pending)
{
	struct known_thread **entry = MAP_FIND(&waits->pending, thread->tid);
	if (pending && !entry)
		*MAP_ADD(&waits->pending, thread->tid, struct known_thread *) = thread;
	else if (!pending && entry)
		map_remove(&waits->pending, entry);
}

static void restart(struct waits *waits, struct known_thread *thread, uint64_t wait, int64_t now_us)
{
	end_answer(waits, thread, now_us);
	query_unref(TAKE(thread->query));
	thread->may_be_old = false;
	waiter_restart(&thread->waiter, wait, now_us);
}

// A runtime may poll for its lock, as CPython does for the GIL every 5 ms, and on a busy machine a
// look often catches that. It takes two in a row to end such a wait.
static bool may_be_polling(const struct known_thread *thread)
{
	const struct waiter *waiter = &thread->waiter;
	const struct answer *answer = waiter->seen.answer;
	return thread->asleep_us && waiter->woke_us > waiter->since_us && answer &&
	       answer->ends.count && answer->ends.items->kind == END_RUNTIME_LOCK;
}

void waits_observe(struct waits *waits, const struct wait_thread *seen, int64_t now_us)
{
	struct known_thread *thread = MAP_GET(&waits->threads, seen->tid, struct known_thread);
	bool is_met = !thread->tid;
	thread->tid = seen->tid;
	thread->start_ticks = seen->start_ticks;
	uint64_t wait = !seen->call && may_be_polling(thread) ? thread->waiter.wait : 0;
	thread->asleep_us = seen->call ? now_us : 0;
	if (seen->call) {
		enum state_kind kind = seen->state->kind;
		thread->call = *seen->call;
		thread->uninterruptible = kind == STATE_DISK;
		thread->on_futex = kind == STATE_SLEEPING && seen->state->object[0] &&
				   futex_is_candidate(seen->call);
		bool in_runtime = kind != STATE_DISK && seen->snapshot->view.knows_holders;
		thread->snapshot = in_runtime ? seen->snapshot : NULL;
		// A runtime's wait may sleep on another word each time that it wakes.
		if (in_runtime)
			wait = seen->stack_hash | 1;
		if (kind == STATE_DISK ||
		    (kind == STATE_SLEEPING && (thread->on_futex || lookup_covers(seen->call))))
			wait = hash_word(hash_word(seen->stack_hash, seen->call->arguments[0]),
					 kind) |
			       1;
	}
	if (wait == thread->waiter.wait)
		waiter_note_wake(&thread->waiter, now_us);
	else
		restart(waits, thread, wait, now_us);
	if (is_met && wait)
		thread->may_be_old = census_age_us(seen->start_ticks) >= OLD_THREAD_US;
	set_pending(waits, thread, wait);
}

void waits_remove(struct waits *waits, pid_t tid, int64_t now_us)
{
	struct known_thread *thread = MAP_FIND(&waits->threads, tid);
	if (!thread)
		return;
	restart(waits, thread, 0, now_us);
	set_pending(waits, thread, false);
	map_remove(&waits->threads, thread);
}

void waits_clear(struct waits *waits, int64_t now_us)
{
	MAP_EACH(struct known_thread, thread, &waits->threads) {
		if (awaits_last_answer(thread, waits->tick_us))
			note_overdue(waits, thread);
		restart(waits, thread, 0, now_us);
	}
	map_clear(&waits->threads);
	map_clear(&waits->pending);
	map_clear(&waits->own.tids);
}

// Looks among the waiter's own threads, which takes no search and cannot hang. False, with nothing
// added, if the owner is not one of them and may be in another process.
static bool answer_own_lock(struct namespace_threads *threads, const struct futex_wait *futex,
			    struct answer *out)
{
	pid_t tid = futex->owner ? namespace_find_thread(threads, futex->owner) : 0;
	struct end holder = { .pid = tid ? threads->pid : 0, .tid = tid };
	if (futex->owner && !tid) {
		// A join of a thread that has gone is about to end.
		if (futex->shared || futex->kind == END_THREAD)
			return !futex->shared;
		holder.flags = END_HOLDER_GONE;
		// A dead owner's id means something to the user only if it is from pmpd's
		// namespace.
		holder.pid = threads->depth ? 0 : threads->pid;
		holder.tid = threads->depth ? 0 : futex->owner;
	}
	futex_add_end(futex, holder, out);
	return true;
}

static void answer_runtime_lock(struct namespace_threads *threads, const struct runtime_lock *lock,
				struct answer *out)
{
	pid_t tid = lock->holder ? namespace_find_thread(threads, lock->holder) : 0;
	tid = tid || !lock->holder_task ? tid : task_tid(lock->holder_task);
	answer_add(out, &(struct end){ lock->kind, lock->flags, *lock->name ? lock->name : NULL,
				       tid ? threads->pid : 0, tid, tid < 0 ? "a task" : NULL });
}

// The owner of a lock is named at once, and never waits behind a search.
static void ask(struct waits *waits, struct program *program, struct known_thread *thread,
		bool may_search, int64_t now_us)
{
	struct question question = { waits->own.pid, thread->tid, thread->call,
				     thread->uninterruptible };
	const struct space *space = &program->space;
	program->target->tid = thread->tid;
	question.is_futex = thread->on_futex && futex_read(&thread->call, space, &question.futex);
	struct query *query = thread->query = query_new(&question);
	thread->waiter.looked_us = now_us;
	if (question.is_futex)
		query->answer->variable = futex_variable(&question.futex, space);
	struct runtime_lock lock;
	bool in_runtime =
		thread->snapshot && !question.is_futex &&
		snapshot_find_holder(program, thread->snapshot, &thread->call, now_us, &lock);
	if (in_runtime)
		answer_runtime_lock(&waits->own, &lock, query->answer);
	bool has_end = question.is_futex || thread->uninterruptible || lookup_covers(&thread->call);
	if (in_runtime || !has_end ||
	    (question.is_futex && answer_own_lock(&waits->own, &question.futex, query->answer)))
		query->state = QUERY_ANSWERED;
	else if (may_search)
		resolver_ask(waits->resolver, query);
	else
		query->state = QUERY_DROPPED;
}

static void accept_answer(struct waits *waits, struct known_thread *thread, struct answer *answer)
{
	struct waiter *waiter = &thread->waiter;
	if (waiter_is_contradicted(waiter, answer))
		end_answer(waits, thread, waiter->looked_us);
	bool lasted = waiter_accept(waiter, answer, waits->own.pid);
	if (lasted && !waiter->kept && (!waiter->idle || waits->idle_answers < MOST_IDLE_ANSWERS)) {
		waiter->kept = true;
		waits->idle_answers += waiter->idle;
		FOR_EACH(end, &answer->ends)
			if (end->pid && end->pid != waits->own.pid &&
			    !(end->flags & END_HOLDER_GONE))
				resolver_add_edge(waits->resolver,
						  (struct wait_edge){ waits->own.pid, end->pid });
	}
	if (waiter->kept && waiter->seen.steady_us == waiter->looked_us) {
		*resolver_settled_us(waits->resolver, thread->tid) = waiter->looked_us;
		*resolver_settled_us(waits->resolver, waits->own.pid) = waiter->looked_us;
	}
}

// A holder that is asleep cannot let go. So once it has begun a lasting wait of its own, one more
// look shows for good whether it still holds this, and that is what confirms a cycle.
static bool holder_has_settled(const struct waits *waits, const struct waiter *waiter)
{
	if (!waiter->kept || !waiter->seen.steady_us)
		return false;
	FOR_EACH(end, &waiter->seen.answer->ends)
		if (end->pid &&
		    *resolver_settled_us(waits->resolver, end->tid ? end->tid : end->pid) >
			    waiter->seen.checked_us)
			return true;
	return false;
}

// For the same reason, a confirmed answer stays true until its holder runs.
static bool holder_is_asleep(const struct waits *waits, const struct waiter *waiter)
{
	const struct dated_answer *seen = &waiter->seen;
	if (!waiter->kept || !seen->steady_us || seen->checked_us == seen->steady_us)
		return false;
	const struct known_thread *holder =
		MAP_FIND(&waits->threads, seen->answer->ends.items->tid);
	return holder && holder->asleep_us && holder->asleep_us < seen->checked_us;
}

void waits_tick(struct waits *waits, struct program *program, int64_t now_us)
{
	bool may_search =
		waits->pending.count && resolver_accepts(waits->resolver, waits->own.pid, now_us);
	waits->own.is_fresh = false;
	waits->tick_us = now_us;
	MAP_EACH(struct known_thread *, entry, &waits->pending) {
		struct known_thread *thread = *entry;
		struct waiter *waiter = &thread->waiter;
		if (thread->query) {
			enum query_state state = thread->query->state;
			if (state == QUERY_PENDING)
				continue;
			if (state == QUERY_ANSWERED)
				accept_answer(waits, thread, thread->query->answer);
			query_unref(TAKE(thread->query));
		}
		int64_t due_us = waiter_due_us(waiter);
		bool is_due = (due_us <= now_us && !holder_is_asleep(waits, waiter)) ||
			      holder_has_settled(waits, waiter);
		bool needs_search = thread->uninterruptible || lookup_covers(&thread->call);
		if (is_due && thread->asleep_us && (may_search || !needs_search))
			ask(waits, program, thread, may_search, now_us);
		else if (!is_due && due_us == WAITER_NEVER && !(waiter->kept && waiter->changed))
			map_remove(&waits->pending, entry);
	}
}

int64_t waits_due_us(const struct waits *waits, int64_t now_us)
{
	int64_t due_us = INT64_MAX;
	MAP_EACH(struct known_thread *, entry, &waits->pending) {
		const struct waiter *waiter = &(*entry)->waiter;
		// Its holder may settle at any time. And what is overdue waits for the resolver.
		int64_t own_us =
			(*entry)->query ? waiter->looked_us
					: MIN(waiter_due_us(waiter), now_us + LONGEST_UNCHECKED_US);
		if (own_us <= now_us)
			own_us = now_us + MIN(now_us - own_us + 1, LONGEST_UNCHECKED_US);
		due_us = MIN(due_us, own_us);
	}
	return due_us;
}

bool waits_are_behind(const struct waits *waits, int64_t now_us)
{
	MAP_EACH(struct known_thread *, entry, &waits->pending)
		if (awaits_last_answer(*entry, now_us) &&
		    ((*entry)->may_be_old || now_us - (*entry)->waiter.since_us >= FIRST_ANSWER_US))
			return true;
	return false;
}

void waits_flush(struct waits *waits, void (*emit)(void *context, const struct wait_record *record),
		 void *context)
{
	MAP_EACH(struct known_thread *, entry, &waits->pending) {
		add_record(waits, *entry, 0);
		if (awaits_first_answer(*entry, waits->tick_us))
			note_overdue(waits, *entry);
	}
	FOR_EACH(record, &waits->records) {
		emit(context, record);
		answer_unref(record->seen.answer);
	}
	waits->records.count = 0;
}
