#include "daemon/runtimes/merge.h"
#include <string.h>

struct merger {
	struct merging with;
	struct view *view; // Its frames are being filled.
	const struct frame *native, *end; // What is left of the native ones.
	size_t next_call;
};

static enum role role_of(const struct merger *merger, const struct frame *frame)
{
	// An interpreted frame has the PC of some other interpreter's evaluator.
	return frame->token ? ROLE_FOREIGN : merger->with.provider->role(merger->with.self, frame);
}

// The first evaluator from `from` on, or the end.
static const struct frame *find_evaluator(const struct merger *merger, const struct frame *from)
{
	while (from < merger->end && role_of(merger, from) != ROLE_EVALUATOR)
		from++;
	return from;
}

static size_t count_evaluators(const struct merger *merger)
{
	size_t count = 0;
	for (const struct frame *frame = merger->native; frame < merger->end; frame++)
		count += role_of(merger, frame) == ROLE_EVALUATOR;
	return count;
}

static size_t count_entries(const struct chain *chain)
{
	size_t count = 0;
	FOR_EACH(call, &chain->calls)
		count += call->is_entry;
	return count;
}

static void add_native(struct merger *merger, const struct frame *until, bool with_interpreter)
{
	for (; merger->native < until; merger->native++) {
		struct frame frame = *merger->native;
		enum role role = role_of(merger, &frame);
		frame.never_nests |= role == ROLE_REQUEST;
		if (with_interpreter || role == ROLE_FOREIGN || role == ROLE_REQUEST)
			PUSH(&merger->view->frames, frame);
	}
}

static void add_label(struct merger *merger, struct label *label, uint64_t token)
{
	struct frame frame = { 0 };
	if (merger->native < merger->end)
		frame = *merger->native;
	frame.place = (struct place){ merger->with.module, label->hash, label };
	frame.token = token;
	frame.interpreted = 0;
	PUSH(&merger->view->frames, frame);
}

// Adds the calls that the next native frame evaluates, or all that remain.
static void add_calls(struct merger *merger, bool all)
{
	const struct chain *chain = merger->with.chain;
	while (merger->next_call < chain->calls.count) {
		const struct interpreted_call *call = &chain->calls.items[merger->next_call++];
		add_label(merger, call->label, call->token);
		merger->view->frames.items[merger->view->frames.count - 1].interpreted =
			call->address;
		if (call->is_entry && !all)
			break;
	}
	merger->native += merger->native < merger->end;
}

// Moves past the evaluators that have no calls of their own to show, and returns the first that
// has.
static const struct frame *align(struct merger *merger)
{
	size_t evaluators = count_evaluators(merger), entries = count_entries(merger->with.chain);
	const struct frame *first = find_evaluator(merger, merger->native);
	if (!merger->with.exact) {
		// The native stack is of another instant, and only its outer part still holds.
		for (; evaluators != entries && evaluators > 1; evaluators--)
			first = find_evaluator(merger, first + 1);
		merger->native = first;
	} else if (evaluators == entries + 1 && !merger->with.asleep) {
		first = find_evaluator(merger, first + 1); // It is on its way in or out.
	}
	return first;
}

static void add_innermost(struct merger *merger, const struct frame *evaluator)
{
	bool has_callee = merger->native < evaluator;
	add_native(merger, evaluator, merger->with.asleep);
	if (merger->with.innermost) {
		add_label(merger, merger->with.innermost, merger->with.innermost->hash | 1);
	} else if (has_callee && !merger->view->frames.count) {
		PUSH(&merger->view->frames, evaluator[-1]);
		merger->view->first_is_hidden = true;
	}
}

size_t merge_chain(const struct merging *merging, struct view *view)
{
	AUTO(free) struct frame *native = view->frames.items;
	struct merger merger = { *merging, view, native, native + view->frames.count };
	memset(&view->frames, 0, sizeof view->frames);
	add_innermost(&merger, align(&merger));
	size_t inner = view->frames.count;
	while (merger.next_call < merging->chain->calls.count) {
		add_native(&merger, find_evaluator(&merger, merger.native), false);
		// Where the native stack was cut, the last evaluator takes the rest.
		add_calls(&merger,
			  merger.native == merger.end ||
				  find_evaluator(&merger, merger.native + 1) == merger.end);
	}
	// The outermost stays, so that calls have the same depths as when nothing is interpreted.
	add_native(&merger, merger.end - (!view->cut && merger.native < merger.end), false);
	add_native(&merger, merger.end, true);
	return inner;
}
