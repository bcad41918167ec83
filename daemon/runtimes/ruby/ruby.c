// CRuby's frames, read from the interpreter's memory.
//
// From 3.3 it exports neither its VM nor its evaluator. The one is found in the code of a function
// that uses it, and the other from any bytecode, so both must wait until the VM has started.
#include "common/clock.h"
#include "daemon/arch/instructions.h"
#include "daemon/runtimes/libc.h"
#include "daemon/runtimes/ruby/fibers.h"
#include "daemon/runtimes/ruby/frames.h"
#include "daemon/runtimes/ruby/threads.h"
#include <sys/syscall.h>

#define BINARY "*ruby*"
#define GVL_PATIENCE_US SECOND_US

enum {
	WORD = sizeof(uint64_t),
	ASKED_TO_YIELD = 1, // Among a context's interrupts.
};

static void *detect(struct host *host)
{
	const struct mapping *binary = host_find_exporter(host, BINARY, "ruby_vm_at_exit");
	int version[2];
	// The linker may not have got as far as mapping its data.
	if (!binary ||
	    !remote_read(host->remote, host_find_variable(host, binary, "ruby_api_version"),
			 version, sizeof version))
		return NULL;
	const struct ruby_layout *layout = ruby_layouts, *newest = layout + RUBY_LAYOUTS - 1;
	while (layout <= newest && (layout->major != version[0] || layout->minor != version[1]))
		layout++;
	if (layout > newest) {
		host_notice(host,
			    "This Ruby (%d.%d) shows only native frames. pmp reads Ruby %d.%d to "
			    "%d.%d.",
			    version[0], version[1], ruby_layouts->major, ruby_layouts->minor,
			    newest->major, newest->minor);
		return NULL;
	}
	struct ruby *ruby = NEW(struct ruby);
	ruby->heap.layout = layout;
	ruby->mutex_extra = libc_find(host).mutex_extra;
	uint64_t exported = host_find_variable(host, binary, "ruby_current_vm_ptr");
	ruby->vm_variables = exported ? (struct variables){ { exported }, 1 }
				      : variables_of(host, BINARY, "ruby_vm_at_exit");
	ruby->symbol_variables = variables_of(host, BINARY, "rb_sym_all_symbols");
	if (strcasestr(basename(binary->path), "ruby"))
		ruby->binary = module_ref(binary->module);
	ruby->gvl_wait = label_new("[waiting for the GVL]", NULL, 0);
	ruby->mutex_wait = label_new("[waiting for a mutex]", NULL, 0);
	return ruby;
}

static void close_ruby(void *self)
{
	struct ruby *ruby = self;
	module_unref(ruby->binary);
	label_unref(ruby->gvl_wait);
	label_unref(ruby->mutex_wait);
	ruby_sites_clear(&ruby->sites);
	free(ruby->threads.items);
	free(ruby);
}

// NULL until the VM has started.
static struct ruby *enter(void *self, struct host *host)
{
	struct ruby *ruby = self;
	ruby->heap.remote = host->remote;
	return ruby_find_vm(ruby, host) ? ruby : NULL;
}

// The rb_thread_t that `calls` last found for the thread, or 0.
static uint64_t thread_of(const struct host *host)
{
	return *(const uint64_t *)host->thread;
}

static enum step step(void *self, struct host *host, struct walk *walk, struct rule *rule)
{
	const struct ruby *ruby = self;
	struct frame *frame = walk_last(walk);
	if (!ruby->binary || !frame->place.module || frame->place.module->is_elf)
		return STEP_DECLINED;
	if (YJIT_KEEPS_FP && frame->fp - frame->sp > CAPTURE_MOST_BYTES)
		return STEP_DECLINED;
	// How far above SP the return address may be.
	uint64_t least = YJIT_KEEPS_FP ? frame->fp + WORD - frame->sp : YJIT_LEAST_FRAME;
	for (uint64_t size = least; size <= (YJIT_KEEPS_FP ? least : YJIT_MOST_FRAME);
	     size += WORD) {
		uint64_t pc;
		uint8_t code[IDIOM_BYTES];
		if (!walk_read(walk, frame->sp + size, &pc))
			break;
		pc = arch_strip(pc);
		const struct mapping *caller = space_find(host->space, pc);
		if (!caller || caller->module != ruby->binary ||
		    !space_read_code(host->space, pc - sizeof code, code, sizeof code))
			continue;
		struct call_instruction call = instructions_call_before(code, pc);
		if (!call.length || call.target)
			continue;
		frame->generated = true;
		*rule = (struct rule){ .cfa_register = REGISTER_SP,
				       .cfa_offset = (int32_t)size + WORD };
		rule_set(rule, REGISTER_PC, RULE_SAVED, -WORD);
		if (YJIT_KEEPS_FP)
			rule_set(rule, REGISTER_FP, RULE_SAVED, -2 * (int64_t)WORD);
		return STEP_CALLER;
	}
	return STEP_DECLINED;
}

static bool is_compiled(const struct frame *frame)
{
	return frame->generated && frame->place.module && !frame->place.module->is_elf;
}

// Code that the evaluator has entered runs calls of the same entry, so it takes its place.
static void annotate(void *self, struct host *host, const struct proc_syscall *call,
		     struct frames *frames)
{
	const struct ruby *ruby = enter(self, host);
	size_t kept = 0;
	bool after_compiled = false;
	FOR_EACH(frame, frames) {
		if (!ruby || !after_compiled || !pc_range_has(ruby->evaluator, frame))
			frames->items[kept++] = *frame;
		after_compiled = is_compiled(frame);
	}
	frames->count = kept;
}

static enum role role(void *self, const struct frame *frame)
{
	const struct ruby *ruby = self;
	if (pc_range_has(ruby->evaluator, frame) || is_compiled(frame))
		return ROLE_EVALUATOR;
	return frame->place.module && frame->place.module == ruby->binary ? ROLE_INTERNAL
									  : ROLE_FOREIGN;
}

static bool calls(void *self, struct host *host, struct chain *out)
{
	struct ruby *ruby = enter(self, host);
	if (!ruby || !ruby_find_thread(ruby, host_inner_tid(host), out->search, host->thread))
		return true;
	uint64_t thread = thread_of(host), context = ruby_context(ruby, thread);
	if (out->skim)
		remote_forget(host->remote); // Only a few pages are copied, and these stand still.
	if (!ruby_read_frames(ruby, host, context, out))
		return false;
	out->unlocked = !out->skim && ruby_gvl_owner(ruby, thread) != thread;
	return true;
}

// A stripped interpreter has no names to tell these by.
static void waits(void *self, struct host *host, const struct frames *native,
		  const struct proc_syscall *call, struct runtime_wait *out)
{
	struct ruby *ruby = enter(self, host);
	uint64_t thread = thread_of(host), owner = ruby_gvl_owner(ruby, thread);
	out->for_interpreter = call && call->number == SYS_futex &&
			       ruby_awaits_gvl(ruby, thread, call->arguments[0]);
	if (out->for_interpreter)
		out->label = ruby->gvl_wait;
	else if (call && ruby_awaited_mutex(ruby, thread))
		out->label = ruby->mutex_wait;

	// Nothing counts the switches. But an owner that keeps the lock leaves a request
	// unanswered.
	if (out->for_interpreter || (owner && owner != ruby->gvl_owner && ruby->gvl_owner))
		ruby->gvl_passed_us = host->now_us;
	ruby->gvl_owner = owner ?: ruby->gvl_owner;
	bool is_kept =
		owner && remote_word(host->remote, ruby_context(ruby, owner) + CONTEXT_INTERRUPTS) &
				 ASKED_TO_YIELD;
	out->interpreter_contended =
		!is_kept && host->now_us - ruby->gvl_passed_us < GVL_PATIENCE_US;
}

static char *thread_name(void *self, struct host *host)
{
	struct ruby *ruby = enter(self, host);
	return ruby && thread_of(host) ? ruby_thread_name(ruby, thread_of(host)) : NULL;
}

static bool holder(void *self, struct host *host, const struct frames *frames,
		   const struct proc_syscall *call, struct runtime_lock *out)
{
	struct ruby *ruby = enter(self, host);
	return ruby && ruby_find_thread(ruby, host_inner_tid(host), false, host->thread) &&
	       ruby_find_holder(ruby, thread_of(host), out);
}

static bool tasks(void *self, struct host *host, struct task_sink *sink)
{
	struct ruby *ruby = enter(self, host);
	return !ruby || ruby_list_fibers(ruby, host, sink);
}

const struct provider ruby_provider = {
	.detect = detect,
	.close = close_ruby,
	.thread_size = sizeof(uint64_t),
	.step = step,
	.annotate = annotate,
	.module = "[ruby]",
	.role = role,
	.calls = calls,
	.waits = waits,
	.thread_name = thread_name,
	.holder = holder,
	.task_noun = "fiber",
	.tasks = tasks,
};
