#include "daemon/runtimes/interpreter.h"
#include "common/hash.h"
#include "daemon/runtimes/merge.h"
#include "daemon/unwind/calls.h"
#include <sys/param.h>

enum {
	MOST_DROPPED = 3, // After that the thread has left the interpreter, or cannot be read.
	COMPARED_BYTES = 8192,
};

static void read_chain(const struct interpreter *interpreter, struct host *host,
		       struct chain *chain)
{
	if (!interpreter->provider->calls(interpreter->self, host, chain))
		chain_keep_outermost(chain, 0);
	chain_make_tokens(chain);
}

// Two copies are very unlikely to be torn alike. A call that ends between them is lost, and that
// takes more from short calls than from long ones, so both are made before either is decoded.
// Returns whether inner calls were lost.
static bool read_moving(const struct interpreter *interpreter, struct host *host,
			struct chain *chain)
{
	AUTO(chain_clear) struct chain skimmed = { .skim = true, .search = chain->search };
	AUTO(chain_clear) struct chain second = { 0 };
	read_chain(interpreter, host, &skimmed);
	remote_copy_twice(host->remote);
	remote_use_copy(host->remote, 0);
	read_chain(interpreter, host, chain);
	remote_use_copy(host->remote, 1);
	read_chain(interpreter, host, &second);
	size_t shared = chain_shared(chain, &second);
	bool lost = shared < chain->calls.count;
	chain_keep_outermost(chain, shared);
	return lost;
}

static uint64_t place_of(const struct chain *chain)
{
	const struct interpreted_call *innermost = chain->calls.items;
	return chain->calls.count ? hash_word(innermost->token, innermost->offset) : 0;
}

bool interpreter_prepare(const struct interpreter *interpreter, struct host *host,
			 struct interpreter_thread *thread)
{
	AUTO(chain_clear) struct chain chain = { .search = !thread->native_only };
	remote_forget(host->remote);
	bool read = interpreter->provider->calls(interpreter->self, host, &chain);
	chain_make_tokens(&chain);
	thread->place_before = read ? place_of(&chain) : 0;
	chain_clear(&thread->noted);
	return !read || chain.calls.count; // Only a thread that has calls can tear a reading.
}

void interpreter_note(const struct interpreter *interpreter, struct host *host,
		      struct interpreter_thread *thread)
{
	remote_forget(host->remote);
	if (read_moving(interpreter, host, &thread->noted))
		chain_clear(&thread->noted);
}

// Calls that have ended since have no frame to read variables from.
static void go_back(struct chain *chain, const struct chain *earlier)
{
	size_t ended = earlier->calls.count - chain_shared(chain, earlier);
	chain_clear(chain);
	*chain = chain_copy(earlier);
	for (size_t i = 0; i < ended; i++)
		chain->calls.items[i].address = 0;
}

static const struct frame *find_evaluator(const struct interpreter *interpreter,
					  const struct frames *frames)
{
	FOR_EACH(frame, frames)
		if (interpreter->provider->role(interpreter->self, frame) == ROLE_EVALUATOR)
			return frame;
	return NULL;
}

// A thread that has run on has written to its stack, unless it has only stayed in its evaluator.
static bool stack_is_unchanged(struct host *host, const struct capture *capture,
			       const struct frame *evaluator)
{
	uint8_t now[COMPARED_BYTES];
	uint64_t sp = capture->registers.value[REGISTER_SP];
	size_t size = MIN(MAX(evaluator->cfa, evaluator->sp) - sp, sizeof now);
	const uint8_t *then = capture_bytes(capture, sp, size);
	return then && target_read_all(host->target, sp, now, size) && !memcmp(now, then, size);
}

bool interpreter_read(const struct interpreter *interpreter, struct host *host,
		      struct interpreter_thread *thread, const struct moment *moment,
		      struct view *view, struct chain *keep)
{
	const struct provider *provider = interpreter->provider;
	const struct frame *evaluator = find_evaluator(interpreter, &view->frames);
	uint64_t place_before = thread->place_before;
	thread->place_before = 0;
	if (moment->still)
		chain_clear(&thread->noted);
	if (moment->capture)
		thread->native_only = !evaluator && !view->cut;
	if (moment->capture && thread->native_only)
		return true;

	AUTO(chain_clear) struct chain chain = { .search = true };
	bool lost = false;
	remote_forget(host->remote);
	if (moment->still)
		read_chain(interpreter, host, &chain);
	else
		lost = read_moving(interpreter, host, &chain);
	remote_forget(host->remote);
	view->is_blurred |= lost;
	bool same_instant = moment->still;
	if (!same_instant && !lost && moment->capture && chain.calls.count)
		same_instant = place_of(&chain) == place_before ||
			       (evaluator && stack_is_unchanged(host, moment->capture, evaluator));
	if (!same_instant && thread->noted.calls.count) {
		go_back(&chain, &thread->noted);
		lost = false;
	}
	thread->failures = chain.calls.count ? 0 : thread->failures + 1;
	if (thread->failures)
		return moment->still || (moment->capture && !evaluator) ||
		       thread->failures > MOST_DROPPED;

	view->is_blurred |= moment->capture && !same_instant;
	struct runtime_wait wait = { 0 };
	if (provider->waits)
		provider->waits(interpreter->self, host, &view->frames, moment->call, &wait);
	bool in_op = provider->ops_are_calls && evaluator && evaluator - view->frames.items <= 1;
	bool evaluating = evaluator ? evaluator == view->frames.items || in_op : !moment->capture;
	struct merging merging = { provider,
				   interpreter->self,
				   interpreter->module,
				   &chain,
				   same_instant,
				   moment->call,
				   lost ? interpreter->short_calls : wait.label };
	bool in_native = merge_chain(&merging, view) || (moment->capture && !same_instant);
	view->cut = chain.cut || (moment->capture && view->cut);

	// A system call is no job for a loop to hand out: one that achieves anything shows as I/O
	// or as a sleep.
	if (in_op ||
	    (moment->capture && calls_after_syscall(host->space, &moment->capture->registers)))
		in_native = false;
	if (!moment->call && !chain.unlocked && !lost)
		loops_add(&thread->loops, &chain, in_native, host->now_us);
	else if (moment->call && !wait.for_interpreter)
		thread->loops = (struct loops){ 0 };
	FOR_EACH(call, &chain.calls)
		PUSH(&keep->calls, *call);
	chain.calls.count = 0;
	// Of interpreters inside one another, the first in the list speaks for the thread.
	if (view->interpreted.present)
		return true;
	view->interpreted = (struct interpreted){
		.present = true,
		.evaluating = !moment->call && evaluating,
		.awaits_lock = wait.for_interpreter && wait.interpreter_contended,
		.lock_contended = wait.interpreter_contended,
	};
	loops_report(&thread->loops, &view->interpreted);
	return true;
}
