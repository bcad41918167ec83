#include "daemon/runtimes/runtimes.h"
#include "common/clock.h"
#include <stdio.h>

#define RENAME_AFTER_US (10 * SECOND_US)
enum {
	EAGER_NAMINGS = 3 // A new thread takes a moment to register itself.
};

// A provider, and whether it is in this process.
struct runtime {
	struct interpreter interpreter; // Only `provider` and `self`, unless it has `calls`.
	bool present, has_stepped;
};

struct provider_thread {
	struct provider_thread *next;
	const struct provider *provider;
	struct interpreter_thread interpreter;
	max_align_t own[];
};

struct runtimes {
	struct space *space;
	struct host host;
	struct runtimes_thread *thread;
	VEC(struct runtime) all;
	unsigned generation; // Of the space, when the providers last saw it.
	size_t notices_taken;
	struct task_list tasks;
};

struct runtimes *runtimes_new(struct space *space)
{
	struct runtimes *runtimes = NEW(struct runtimes);
	runtimes->host = (struct host){ space->target, space };
	runtimes->space = space;
	runtimes->generation = space->generation - 1;
	for (const struct provider *const *provider = providers; *provider; provider++)
		PUSH(&runtimes->all, { { *provider }, !(*provider)->detect });
	return runtimes;
}

void runtimes_free(struct runtimes *runtimes)
{
	if (!runtimes)
		return;
	task_list_clear(&runtimes->tasks);
	FOR_EACH(runtime, &runtimes->all) {
		struct interpreter *it = &runtime->interpreter;
		if (it->self && it->provider->close)
			it->provider->close(it->self);
		module_unref(it->module);
		label_unref(it->short_calls);
	}
	FOR_EACH(notice, &runtimes->host.notices)
		free(*notice);
	free(runtimes->host.notices.items);
	free(runtimes->all.items);
	free(runtimes);
}

void runtimes_clear_thread(struct runtimes_thread *thread)
{
	while (thread->states) {
		AUTO(free) struct provider_thread *state = thread->states;
		thread->states = state->next;
		chain_clear(&state->interpreter.noted);
	}
	*thread = (struct runtimes_thread){ 0 };
}

static void detect(struct runtimes *runtimes)
{
	struct host *host = &runtimes->host;
	if (runtimes->generation == host->space->generation)
		return;
	runtimes->generation = host->space->generation;
	FOR_EACH(runtime, &runtimes->all) {
		struct interpreter *it = &runtime->interpreter;
		if (runtime->present)
			continue;
		remote_forget(host->remote);
		it->self = it->provider->detect(host);
		runtime->present = it->self;
		if (runtime->present && it->provider->calls) {
			it->module = module_named(it->provider->module);
			it->short_calls = label_new("[short calls]", NULL, 0);
		}
	}
}

void runtimes_begin(struct runtimes *runtimes, struct runtimes_thread *thread, int64_t now_us)
{
	struct host *host = &runtimes->host;
	runtimes->thread = thread;
	host->now_us = now_us;
	host->capture = NULL;
	host->inner_tid = &thread->inner_tid;
	host->remote = remote_begin(host->target);
	detect(runtimes);
}

// Points the host at what the provider keeps about the thread.
static struct interpreter_thread *enter(struct runtimes *runtimes, const struct provider *provider)
{
	if (!provider->thread_size && !provider->calls)
		return NULL;
	struct provider_thread *state = runtimes->thread->states;
	while (state && state->provider != provider)
		state = state->next;
	if (!state) {
		state = xcalloc(1, sizeof *state + provider->thread_size);
		*state = (struct provider_thread){ runtimes->thread->states, provider };
		runtimes->thread->states = state;
	}
	runtimes->host.thread = state->own;
	return &state->interpreter;
}

// Declares `it` as each runtime of the process that has this operation.
#define EACH_WITH(it, runtimes, operation)                                                         \
	FOR_EACH(runtime_, &(runtimes)->all)                                                       \
		for (struct interpreter *it = &runtime_->interpreter;                              \
		     it && runtime_->present && it->provider->operation; it = NULL)

bool runtimes_prepare(struct runtimes *runtimes)
{
	bool any = false;
	EACH_WITH(it, runtimes, calls)
		any |= interpreter_prepare(it, &runtimes->host, enter(runtimes, it->provider));
	return any;
}

void runtimes_note(struct runtimes *runtimes)
{
	EACH_WITH(it, runtimes, calls)
		interpreter_note(it, &runtimes->host, enter(runtimes, it->provider));
}

static enum step step(void *context, struct walk *walk, struct rule *rule)
{
	struct runtimes *runtimes = context;
	detect(runtimes); // The walk may have come upon a new library.
	EACH_WITH(it, runtimes, step) {
		enter(runtimes, it->provider);
		enum step answer = it->provider->step(it->self, &runtimes->host, walk, rule);
		if (answer == STEP_DECLINED)
			continue;
		runtime_->has_stepped = true;
		return answer;
	}
	return STEP_DECLINED;
}

struct stepper runtimes_stepper(struct runtimes *runtimes)
{
	return (struct stepper){ step, runtimes };
}

// False if the stack is lost.
static bool expand_generated(struct runtimes *runtimes, const struct frame *frame,
			     struct frames *out)
{
	struct host *host = &runtimes->host;
	EACH_WITH(it, runtimes, expand) {
		enter(runtimes, it->provider);
		enum expansion answer = it->provider->expand(it->self, host, frame, out);
		if (answer != EXPANSION_UNKNOWN)
			return answer == EXPANSION_DONE;
	}
	PUSH(out, *frame);
	return true;
}

static void update_name(struct runtimes *runtimes, struct view *view)
{
	struct runtimes_thread *thread = runtimes->thread;
	bool eager = !*view->name && thread->namings < EAGER_NAMINGS;
	if (!eager && runtimes->host.now_us - thread->named_us < RENAME_AFTER_US)
		return;
	thread->named_us = runtimes->host.now_us;
	thread->namings++;
	EACH_WITH(it, runtimes, thread_name) {
		enter(runtimes, it->provider);
		remote_forget(runtimes->host.remote);
		AUTO(free) char *name = it->provider->thread_name(it->self, &runtimes->host);
		if (name)
			snprintf(view->name, sizeof view->name, "%s", name);
	}
}

struct stack *runtimes_expand(struct runtimes *runtimes, const struct trace *trace,
			      const struct moment *moment, struct view *view)
{
	view->frames.count = 0;
	view->first_is_hidden = view->is_blurred = false;
	view->cut = !trace->complete || trace->left_out;
	view->interpreted = (struct interpreted){ 0 };
	EACH_WITH(it, runtimes, holder)
		view->knows_holders = true;
	runtimes->host.capture = moment->capture;
	FOR_EACH(frame, &trace->frames) {
		if (!frame->generated && (!frame->place.module || frame->place.module->is_elf))
			PUSH(&view->frames, *frame);
		else if (!expand_generated(runtimes, frame, &view->frames))
			return NULL;
	}
	EACH_WITH(it, runtimes, annotate) {
		enter(runtimes, it->provider);
		it->provider->annotate(it->self, &runtimes->host, moment->call, &view->frames);
	}
	// The view borrows its labels from the readings, until the stack has them.
	AUTO(chain_clear) struct chain read = { 0 };
	EACH_WITH(it, runtimes, calls)
		if (!interpreter_read(it, &runtimes->host, enter(runtimes, it->provider), moment,
				      view, &read))
			return NULL;
	size_t depth = view->frames.count - view->first_is_hidden;
	AUTO(free) struct place *places = xmalloc(depth * sizeof *places);
	bool has_labels = false;
	for (size_t i = 0; i < depth; i++) {
		places[i] = view->frames.items[i + view->first_is_hidden].place;
		has_labels |= places[i].label != NULL;
	}
	struct stack *stack = stack_new(places, depth, view->cut);
	if (has_labels)
		update_name(runtimes, view);
	return stack;
}

bool runtimes_find_holder(struct runtimes *runtimes, const struct view *view,
			  const struct proc_syscall *call, struct runtime_lock *out)
{
	EACH_WITH(it, runtimes, holder) {
		enter(runtimes, it->provider);
		remote_forget(runtimes->host.remote);
		*out = (struct runtime_lock){ END_RUNTIME_LOCK };
		if (it->provider->holder(it->self, &runtimes->host, &view->frames, call, out)) {
			if (out->holder_task)
				task_list_note_holder(&runtimes->tasks, out->holder_task);
			return true;
		}
	}
	return false;
}

bool runtimes_need_views(struct runtimes *runtimes)
{
	FOR_EACH(runtime, &runtimes->all) {
		const struct provider *provider = runtime->interpreter.provider;
		// One that steps may be present only in case some stack shows it.
		bool has_tasks = provider->tasks && (!provider->step || runtime->has_stepped);
		if (runtime->present && (provider->holder || has_tasks))
			return true;
	}
	return false;
}

void runtimes_read_variables(struct runtimes *runtimes, const struct frame *frame,
			     struct reading_terms terms, struct readings *out)
{
	EACH_WITH(it, runtimes, variables) {
		if (it->module != frame->place.module)
			continue;
		enter(runtimes, it->provider);
		remote_forget(runtimes->host.remote);
		it->provider->variables(it->self, &runtimes->host, frame, terms, out);
	}
}

struct task_list *runtimes_tasks(struct runtimes *runtimes)
{
	return &runtimes->tasks;
}

static bool unwind_task(void *context, const struct capture *capture, struct frames *out)
{
	struct runtimes *runtimes = context;
	struct host *host = &runtimes->host;
	void *own = host->thread;
	struct trace trace = { 0 };
	trace_unwind_saved(&trace, runtimes->space, runtimes_stepper(runtimes), capture);
	bool is_whole = true;
	FOR_EACH(frame, &trace.frames) {
		if (frame->place.module && !frame->place.module->is_elf)
			is_whole = is_whole && expand_generated(runtimes, frame, out);
		else if (is_whole)
			PUSH(out, *frame);
	}
	free(trace.frames.items);
	runtimes_clear_thread(runtimes->thread);
	host->thread = own;
	return is_whole && trace.complete && !trace.left_out;
}

void runtimes_read_tasks(struct runtimes *runtimes, int64_t now_us)
{
	struct runtimes_thread no_thread = { 0 };
	runtimes_begin(runtimes, &no_thread, now_us);
	VEC(struct task_source) sources = { 0 };
	EACH_WITH(it, runtimes, tasks) {
		if (!it->module && it->provider->module)
			it->module = module_named(it->provider->module);
		PUSH(&sources, { it->provider, it->self, it->module, unwind_task, runtimes });
	}
	if (sources.count)
		task_list_read(&runtimes->tasks, &runtimes->host, sources.items, sources.count);
	free(sources.items);
}

const char *runtimes_take_notice(struct runtimes *runtimes)
{
	const struct host *host = &runtimes->host;
	if (runtimes->notices_taken == host->notices.count)
		return NULL;
	return host->notices.items[runtimes->notices_taken++];
}

struct name_table runtimes_open_names(Elf *elf)
{
	struct name_table table = { 0 };
	for (const struct provider *const *provider = providers; *provider && !table.self;
	     provider++)
		if ((*provider)->open_names)
			table = (*provider)->open_names(elf);
	return table;
}
