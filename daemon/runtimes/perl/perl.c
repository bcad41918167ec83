// Perl 5.32 to 5.44. Built without threads, it exports each variable of its one interpreter. Built
// with them, it has a structure for each, whose layout depends on the version and on the options.
// So the two fields that are needed are known by what they point to.
#include "daemon/runtimes/perl/perl.h"
#include "common/text.h"
#include "daemon/runtimes/exports.h"
#include <sys/syscall.h>

enum {
	OLDEST = 32,
	NEWEST = 44,
	SEARCHED_FIELDS = 1024, // Bytes of an interpreter.
	SEARCHED_STACK = 64 << 10,
	MOST_JUMP_BUFFERS = 256,
	MOST_OPS = 512,
};

struct perl_thread {
	uint64_t interpreter, jump_buffer; // Its outermost.
};

static void decline(struct host *host)
{
	host_notice(host, "This Perl shows only native frames. pmp reads Perl 5.%d to 5.%d.",
		    OLDEST, NEWEST);
}

static struct pc_range find_function(const struct mapping *binary, const char *name)
{
	struct export found = exports_find(binary, name);
	return (struct pc_range){ found.address, found.address + found.size };
}

static void *detect(struct host *host)
{
	const struct mapping *binary = host_find_exporter(host, "*perl*", "Perl_runops_standard");
	if (!binary)
		return NULL;
	struct perl found = {
		.minor = remote_uint(host->remote, exports_find(binary, "PL_version").address, 1),
		.own = { binary->start, binary->end },
		.evaluators = { find_function(binary, "Perl_runops_standard"),
				find_function(binary, "Perl_runops_debug") },
		.entries = { find_function(binary, "Perl_call_sv"),
			     find_function(binary, "Perl_eval_sv"),
			     find_function(binary, "Perl_amagic_call") },
		.op_names = exports_find(binary, "PL_op_name").address,
		.globals = { host_find_variable(host, binary, "PL_op"),
			     host_find_variable(host, binary, "PL_curcop"),
			     host_find_variable(host, binary, "PL_curstackinfo"),
			     host_find_variable(host, binary, "PL_comppad") },
		.first_interpreter = host_find_variable(host, binary, "PL_curinterp"),
	};
	if (found.minor < OLDEST || found.minor > NEWEST) {
		decline(host);
		return NULL;
	}
	struct perl *perl = NEW(struct perl);
	*perl = found;
	perl->lock_label = label_new("[lock]", NULL, 0);
	return perl;
}

static void close_perl(void *self)
{
	struct perl *perl = self;
	labels_clear(&perl->labels);
	label_unref(perl->lock_label);
	free(perl);
}

static void find_ops(struct perl *perl, struct remote *remote)
{
	for (uint64_t i = 0; i < MOST_OPS && !perl->lock && !remote->failed; i++) {
		uint64_t text = remote_word(remote, perl->op_names + 8 * i);
		AUTO(free) char *name = remote_text(remote, text, 16);
		if (text_equal(name, "nextstate"))
			perl->nextstate = i;
		if (text_equal(name, "scope"))
			perl->scope = i;
		if (text_equal(name, "lock")) // The last of the three.
			perl->lock = i;
	}
}

// PL_top_env leads through jump buffers on the thread's stack to PL_start_env, the next field.
// Returns the last on the stack, or 0 if that is not where it leads.
static uint64_t outermost_jump_buffer(struct remote *remote, uint64_t top_env)
{
	uint64_t at = remote_word(remote, top_env);
	for (size_t left = MOST_JUMP_BUFFERS; at > REMOTE_PAGE && left; left--) {
		uint64_t outer = remote_word(remote, at);
		if (outer == top_env + 8)
			return at;
		if (outer <= at)
			break;
		at = outer;
	}
	return 0;
}

// PL_curcop is followed by PL_curstack and PL_curstackinfo, which begins with that same stack.
static void find_fields(struct perl *perl, struct remote *remote, uint64_t interpreter)
{
	for (size_t at = 8; at < SEARCHED_FIELDS && !perl->top_env; at += 8) {
		remote->failed = false;
		uint64_t stack = remote_word(remote, interpreter + at + CURCOP_TO_CURSTACK);
		uint64_t info = remote_word(remote, interpreter + at + CURCOP_TO_STACKINFO);
		if (!perl->curcop && stack > REMOTE_PAGE && remote_word(remote, info) == stack &&
		    remote_uint(remote, stack + offsetof(struct perl_sv, flags), 1) == SV_ARRAY)
			perl->curcop = at;
		remote->failed = false;
		if (perl->curcop &&
		    (remote_word(remote, interpreter + at) == interpreter + at + 8 ||
		     outermost_jump_buffer(remote, interpreter + at)))
			perl->top_env = at;
	}
	remote_forget(remote);
}

// A thread's outermost jump buffer begins with the address of its interpreter's PL_start_env.
static struct perl_thread search_stack(const struct perl *perl, struct host *host)
{
	const struct range *stack = &host->capture->ranges[0];
	for (size_t i = stack->size / 8, left = SEARCHED_STACK / 8; i-- && left--;) {
		uint64_t slot = stack->start + 8 * i, word;
		host->remote->failed = false;
		if (capture_word(host->capture, slot, &word) && word > REMOTE_PAGE &&
		    !(word >> 48) && word % 8 == 0 && word - stack->start >= stack->size &&
		    !space_find(host->space, word) &&
		    outermost_jump_buffer(host->remote, word - 8) == slot)
			return (struct perl_thread){ word - 8 - perl->top_env, slot };
	}
	return (struct perl_thread){ 0 };
}

// The one that this thread runs, or 0.
static uint64_t find_interpreter(struct perl *perl, struct host *host, bool search)
{
	struct perl_thread *thread = host->thread;
	struct remote *remote = host->remote;
	if (thread->interpreter &&
	    remote_word(remote, thread->jump_buffer) == thread->interpreter + perl->top_env + 8)
		return thread->interpreter;
	if (!perl->top_env && search)
		find_fields(perl, remote, remote_word(remote, perl->first_interpreter));
	if (perl->top_env && search && host->capture) {
		*thread = search_stack(perl, host);
		remote_forget(remote);
		if (thread->interpreter)
			return thread->interpreter;
	}
	bool is_main = host->target->tid == host->target->identity->pid;
	return is_main && perl->curcop ? remote_word(remote, perl->first_interpreter) : 0;
}

static bool calls(void *self, struct host *host, struct chain *out)
{
	struct perl *perl = self;
	if (!perl->lock) {
		find_ops(perl, host->remote);
		remote_forget(host->remote);
	}
	if (perl->globals.curcop)
		return host->target->tid != host->target->identity->pid ||
		       perl_read_contexts(perl, host, &perl->globals, out);
	uint64_t it = find_interpreter(perl, host, out->search), curcop = it + perl->curcop;
	struct perl_variables variables = { it + INTERPRETER_OP, curcop,
					    curcop + CURCOP_TO_STACKINFO,
					    curcop + CURCOP_TO_COMPPAD };
	return !it || perl_read_contexts(perl, host, &variables, out);
}

// To the kernel, lock() on a shared variable is just like cond_wait().
static void waits(void *self, struct host *host, const struct frames *native,
		  const struct proc_syscall *call, struct runtime_wait *out)
{
	const struct perl *perl = self;
	const struct perl_thread *thread = host->thread;
	if (!call || call->number != SYS_futex || !thread->interpreter || !perl->lock)
		return;
	uint64_t op = remote_word(host->remote, thread->interpreter + INTERPRETER_OP);
	uint64_t bits = remote_uint(host->remote, op + offsetof(struct perl_op, bits), 2);
	if ((bits & OP_TYPE_MASK) == perl->lock)
		out->label = perl->lock_label;
}

static bool is_among(const struct pc_range *ranges, size_t count, const struct frame *frame)
{
	for (size_t i = 0; i < count; i++)
		if (pc_range_has(ranges[i], frame))
			return true;
	return false;
}

static enum role role(void *self, const struct frame *frame)
{
	const struct perl *perl = self;
	if (is_among(perl->evaluators, ARRAY_SIZE(perl->evaluators), frame))
		return ROLE_EVALUATOR;
	return pc_range_has(perl->own, frame) ? ROLE_INTERNAL : ROLE_FOREIGN;
}

// Perl also enters its evaluator anew for a sort, for code in a regex and for some evals, of which
// its contexts say nothing. Such an evaluator is made one with the next, so that each has an entry.
static void annotate(void *self, struct host *host, const struct proc_syscall *call,
		     struct frames *frames)
{
	const struct perl *perl = self;
	size_t kept = 0, after_evaluator = 0;
	FOR_EACH(frame, frames) {
		enum role its = role(self, frame);
		if (its == ROLE_FOREIGN ||
		    is_among(perl->entries, ARRAY_SIZE(perl->entries), frame))
			after_evaluator = 0;
		if (its == ROLE_EVALUATOR && after_evaluator)
			kept = after_evaluator;
		else
			frames->items[kept++] = *frame;
		if (its == ROLE_EVALUATOR)
			after_evaluator = kept;
	}
	frames->count = kept;
}

const struct provider perl_provider = {
	.detect = detect,
	.close = close_perl,
	.thread_size = sizeof(struct perl_thread),
	.annotate = annotate,
	.module = "[perl]",
	.ops_are_calls = true,
	.role = role,
	.calls = calls,
	.waits = waits,
};
