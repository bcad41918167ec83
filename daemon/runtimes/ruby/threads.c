#include "daemon/runtimes/ruby/threads.h"
#include "common/clock.h"
#include "common/text.h"
#include "daemon/runtimes/ruby/frames.h"
#include "daemon/unwind/code.h"
#include <inttypes.h>
#include <stdio.h>

#define STARTING_US (2 * SECOND_US) // A VM that is starting does not fit its layout either.

enum {
	MOST_THREADS = 1 << 15,
	MOST_RACTORS = 1024,
	MOST_LINKS = 4096,
	FARTHEST_GROUP = 400,
	NATIVE_THREAD_SIZE = 88,
	SCHEDULER_SIZE = 208,
};

enum status {
	STATUS_RUNNABLE,
	STATUS_STOPPED, // With a timeout.
	STATUS_STOPPED_FOREVER,
	STATUS_KILLED,
};

static uint64_t word(struct ruby *ruby, uint64_t address)
{
	return remote_word(ruby->heap.remote, address);
}

// One of the fields that are given from the thread's group.
static uint64_t field(struct ruby *ruby, uint64_t thread, int offset)
{
	return word(ruby,
		    thread + ruby->thread_group + offset + (offset > 0 ? ruby->mutex_extra : 0));
}

static enum status status_of(struct ruby *ruby, uint64_t thread)
{
	return field(ruby, thread, ruby->heap.layout->thread.status) & 3;
}

uint64_t ruby_context(struct ruby *ruby, uint64_t thread)
{
	return word(ruby, thread + ruby->heap.layout->thread.context);
}

// Lists are rings. Follows one to its head in `ractor`, and returns the offset of that, or 0.
static size_t find_head(struct ruby *ruby, uint64_t link, uint64_t ractor)
{
	uint64_t at = link;
	for (size_t i = 0; i < MOST_THREADS; i++) {
		uint64_t next = word(ruby, at);
		if (!next || next == link || word(ruby, next + 8) != at)
			break;
		if (next - ractor < RACTOR_SIZE)
			return next - ractor;
		at = next;
	}
	return 0;
}

static void find_symbols(struct ruby *ruby)
{
	// The function uses the table by name, and the array by id is the next member.
	for (size_t i = 0; i < ruby->symbol_variables.count; i++) {
		ruby->heap.symbols = ruby->symbol_variables.addresses[i] + 8;
		AUTO(free) char *plus = ruby_symbol(&ruby->heap, '+');
		if (plus && text_equal(plus, "+"))
			return;
	}
	ruby->heap.symbols = 0;
}

static bool fit_layout(struct ruby *ruby, struct host *host, uint64_t vm, uint64_t main)
{
	uint64_t ractor = word(ruby, main + THREAD_RACTOR), context = ruby_context(ruby, main);
	ruby->ractor_link = word(ruby, vm + VM_RACTORS) - ractor;
	ruby->ractor_threads = find_head(ruby, main, ractor);
	if (word(ruby, context + CONTEXT_THREAD) != main || ruby->ractor_link >= RACTOR_SIZE ||
	    !ruby->ractor_threads)
		return false;

	uint64_t pc = ruby_find_evaluator(ruby, context), start, end;
	const struct mapping *mapping = space_find(host->space, pc);
	if (!mapping || !mapping->module->code ||
	    !code_function(mapping->module->code, pc - mapping->bias, &start, &end))
		return false;
	for (ruby->thread_group = 0; ruby->thread_group < FARTHEST_GROUP; ruby->thread_group += 8)
		if (ruby_data(&ruby->heap, field(ruby, main, 0), "thgroup")) {
			ruby->evaluator =
				(struct pc_range){ start + mapping->bias, end + mapping->bias };
			return true;
		}
	return false;
}

bool ruby_find_vm(struct ruby *ruby, struct host *host)
{
	for (size_t i = 0; !ruby->vm && i < ruby->vm_variables.count; i++) {
		host->remote->failed = false;
		uint64_t vm = word(ruby, ruby->vm_variables.addresses[i]);
		uint64_t main = vm ? word(ruby, vm + VM_MAIN_THREAD) : 0;
		if (!main || word(ruby, main + THREAD_VM) != vm)
			continue;
		if (fit_layout(ruby, host, vm, main)) {
			ruby->vm = vm;
			ruby->inner_pid = host->target->ops->inner_id(host->target,
								      host->target->identity->pid);
			find_symbols(ruby);
		} else if (!ruby->misfit_us) {
			ruby->misfit_us = host->now_us;
		} else if (host->now_us - ruby->misfit_us > STARTING_US) {
			host_notice(host, "This build of Ruby shows only native frames: it is not "
					  "laid out as its release is.");
		}
		remote_forget(host->remote);
	}
	return ruby->vm;
}

// 0 if it has ended, or has no native thread at the moment.
static pid_t tid_of(struct ruby *ruby, uint64_t thread)
{
	const struct ruby_layout *layout = ruby->heap.layout;
	if (word(ruby, thread + THREAD_VM) != ruby->vm || status_of(ruby, thread) == STATUS_KILLED)
		return 0;
	if (layout->forks && thread == word(ruby, ruby->vm + VM_MAIN_THREAD) &&
	    word(ruby, ruby->vm + layout->forks + ruby->mutex_extra))
		return ruby->inner_pid;
	uint64_t native =
		layout->thread.native ? word(ruby, thread + layout->thread.native) : thread;
	return native ? (pid_t)remote_uint(ruby->heap.remote, native + layout->thread.tid, 4) : 0;
}

void ruby_list_threads(struct ruby *ruby)
{
	ruby->threads.count = 0;
	uint64_t ractors = ruby->vm + VM_RACTORS, link = word(ruby, ractors);
	for (size_t i = 0; link && link != ractors && i < MOST_RACTORS; i++) {
		uint64_t head = link - ruby->ractor_link + ruby->ractor_threads;
		for (uint64_t at = word(ruby, head);
		     at && at != head && ruby->threads.count < MOST_THREADS; at = word(ruby, at))
			PUSH(&ruby->threads, { at, tid_of(ruby, at) });
		link = word(ruby, link);
	}
}

static uint64_t pick_thread(struct ruby *ruby, pid_t inner_tid)
{
	FOR_EACH(thread, &ruby->threads)
		if (thread->tid == inner_tid && tid_of(ruby, thread->address) == inner_tid)
			return thread->address;
	return 0;
}

bool ruby_find_thread(struct ruby *ruby, pid_t inner_tid, bool search, uint64_t *thread)
{
	if (!*thread || tid_of(ruby, *thread) != inner_tid)
		*thread = pick_thread(ruby, inner_tid);
	if (!*thread && search) {
		ruby_list_threads(ruby);
		*thread = pick_thread(ruby, inner_tid);
	}
	ruby->heap.remote->failed = false; // The search may have met one that was being freed.
	return *thread;
}

char *ruby_thread_name(struct ruby *ruby, uint64_t thread)
{
	return ruby_string(&ruby->heap, field(ruby, thread, ruby->heap.layout->thread.name));
}

uint64_t ruby_gvl_owner(struct ruby *ruby, uint64_t thread)
{
	const struct ruby_layout *layout = ruby->heap.layout;
	size_t owner =
		layout->gvl_owner + (layout->gvl_owner_follows_mutex ? ruby->mutex_extra : 0);
	return word(ruby, word(ruby, thread + THREAD_RACTOR) + ruby->ractor_threads + owner);
}

// It is in the ractor's queue, or has just been taken out to run, or waits for the lock on that.
bool ruby_awaits_gvl(struct ruby *ruby, uint64_t thread, uint64_t futex)
{
	const struct ruby_layout *layout = ruby->heap.layout;
	uint64_t ractor = word(ruby, thread + THREAD_RACTOR);
	if (futex - (ractor + ruby->ractor_threads) < SCHEDULER_SIZE + ruby->mutex_extra ||
	    find_head(ruby, thread + layout->thread.queue_link, ractor))
		return true;
	return layout->thread.native && ruby_gvl_owner(ruby, thread) == thread &&
	       futex - word(ruby, thread + layout->thread.native) < NATIVE_THREAD_SIZE;
}

uint64_t ruby_awaited_mutex(struct ruby *ruby, uint64_t thread)
{
	return ruby_data(&ruby->heap, field(ruby, thread, THREAD_LOCKING), "mutex");
}

// A mutex names only a fiber, but each thread lists those that it has locked.
static bool keeps(struct ruby *ruby, uint64_t thread, uint64_t mutex)
{
	uint64_t at = field(ruby, thread, THREAD_KEEPING);
	for (size_t i = 0; at && at != mutex && i < MOST_LINKS; i++)
		at = word(ruby, at + ruby->heap.layout->mutex_next);
	return at == mutex;
}

static bool is_joined_by(struct ruby *ruby, uint64_t thread, uint64_t joiner)
{
	uint64_t at = field(ruby, thread, ruby->heap.layout->thread.joiners);
	for (size_t i = 0; at && i < MOST_LINKS; i++, at = word(ruby, at))
		if (word(ruby, at + JOINER_THREAD) == joiner)
			return true;
	return false;
}

bool ruby_find_holder(struct ruby *ruby, uint64_t thread, struct runtime_lock *out)
{
	uint64_t mutex = ruby_awaited_mutex(ruby, thread);
	ruby_list_threads(ruby);
	FOR_EACH(other, &ruby->threads)
		if (mutex ? keeps(ruby, other->address, mutex)
			  : is_joined_by(ruby, other->address, thread))
			out->holder = other->tid;
	if (mutex) {
		snprintf(out->name, sizeof out->name, "Mutex %#" PRIx64, mutex);
		return true;
	}
	out->kind = END_THREAD;
	out->flags = status_of(ruby, thread) == STATUS_STOPPED ? END_TIMED : 0;
	return out->holder;
}
