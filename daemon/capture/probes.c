#include "daemon/capture/probes.h"
#include "common/hash.h"
#include "daemon/arch/syscalls.h"
#include "daemon/capture/event.h"
#include "daemon/target/task.h"
#include "daemon/unwind/calls.h"
#include "daemon/unwind/code.h"
#include <errno.h>
#include <sys/param.h>
#include <sys/resource.h>

enum {
	MOST_ARMED = 4096,
	MOVED_ON_NS = 1000000,
	LONGEST_HANDLER = 512, // A longer one has a prologue before any loop.
	SHARED_SOCKET_PASSES = 8,
	MOST_PAIRED_BYTES = 16 << 10, // Of stack, for a state to be taken twice.
};

static atomic_size_t armed; // In all threads. Each is a descriptor.

static void disarm(struct event **event)
{
	armed -= !!*event;
	event_close(TAKE(*event));
}

static bool jumps_to_start(const struct space *space, uint64_t start, uint64_t end)
{
	uint8_t code[ARCH_LONGEST_INSTRUCTION];
	end = MIN(end, start + LONGEST_HANDLER);
	for (uint64_t at = start; at < end && space_read_code(space, at, code, sizeof code);) {
		struct instruction next = instructions_decode(code, sizeof code, at);
		if (next.target == start)
			return true;
		at += next.length ?: 1;
	}
	return false;
}

// The breakpoint goes on the call and not on its return address, which longjmp and exceptions skip.
// A signal handler has no call instruction, but it cannot run again without passing its start.
// If its loop begins there too, the code that it returns to has to do.
static uint64_t place_for_call(const struct space *space, const struct breakpoint *watch)
{
	if (!calls_into_handler(space, watch->address))
		return calls_address(space, watch->address);
	const struct mapping *handler = space_find(space, watch->callee_pc);
	uint64_t start, end;
	if (!handler || !handler->module->code ||
	    !code_function(handler->module->code, watch->callee_pc - handler->bias, &start, &end))
		return 0;
	start += handler->bias;
	return jumps_to_start(space, start, end + handler->bias) ? watch->address : start;
}

// A thread may sleep for ever with its breakpoint, so sleepers have to leave half for the others.
static bool may_arm(bool for_sleeper)
{
	struct rlimit files;
	return events_allowed() && !getrlimit(RLIMIT_NOFILE, &files) &&
	       armed < MIN(files.rlim_cur / 4, MOST_ARMED) >> for_sleeper &&
	       !(for_sleeper && event_breakpoints_are_half_used());
}

// Returns the outcome to report if it could not be set.
static int arm(struct probes *probes, const struct breakpoint *wanted, const struct space *space,
	       pid_t tid, struct event **out)
{
	if (!may_arm(wanted->use == BREAKPOINT_WAKE) || event_breakpoints_problem())
		return BREAKPOINT_REFUSED;
	if (wanted->caller_fp) {
		*out = event_return_watch(tid, wanted->address);
	} else if (wanted->use == BREAKPOINT_CALL) {
		uint64_t address = place_for_call(space, wanted);
		if (!address)
			return BREAKPOINT_NO_PLACE;
		*out = event_tripwire(tid, address);
	} else if (wanted->use == BREAKPOINT_ATTEMPTS) {
		*out = attempts_watch(&probes->attempts, space, tid, wanted->address);
	} else if (wanted->use == BREAKPOINT_SOCKET &&
		   attempts_are_shared(space, wanted->address)) {
		*out = event_passes(tid, wanted->address, 0, SHARED_SOCKET_PASSES);
	} else if (wanted->use == BREAKPOINT_STORE) {
		*out = event_passes(tid, wanted->address, sizeof(uint64_t), STORE_PASSES);
	} else if (wanted->use == BREAKPOINT_STATE && wanted->stack_bytes <= MOST_PAIRED_BYTES) {
		*out = event_passes(tid, wanted->address, roundup(wanted->stack_bytes, 2048), 2);
	} else {
		*out = event_breakpoint(tid, wanted->address, wanted->stack_bytes);
	}
	if (!*out)
		return errno == ESRCH || errno == EFAULT ? BREAKPOINT_NO_PLACE : BREAKPOINT_REFUSED;
	armed++;
	return BREAKPOINT_SILENT;
}

bool probes_set(struct probes *probes, const struct task *task, const struct space *space,
		const struct probe_request *request)
{
	bool refused = false;
	for (size_t slot = 0; slot < ARCH_BREAKPOINTS; slot++) {
		const struct breakpoint *old = &probes->request.breakpoints[slot];
		const struct breakpoint *new = &request->breakpoints[slot];
		bool is_same = new->use == old->use &&new->address ==
			       old->address &&new->caller_fp == old->caller_fp;
		// A survey goes from one silent place to the next.
		bool may_move = probes->events[slot] && old->use == BREAKPOINT_ATTEMPTS &&
				new->use == BREAKPOINT_ATTEMPTS;
		if (!is_same && !(may_move && attempts_move(probes->events[slot], &probes->attempts,
							    space, task->tid, new->address)))
			disarm(&probes->events[slot]);
		probes->failures[slot] = BREAKPOINT_SILENT;
		if (new->use && !probes->events[slot])
			probes->failures[slot] =
				arm(probes, new, space, task->tid, &probes->events[slot]);
		probes->has_armed |= probes->events[slot] != NULL;
		refused |= probes->failures[slot] == BREAKPOINT_REFUSED;
	}
	if (request->store_roots[0] != probes->request.store_roots[0])
		free(TAKE(probes->stores));
	if (!request->look_closely)
		disarm(&probes->close_look);
	else if (!probes->close_look && may_arm(false))
		armed += (probes->close_look = event_close_look(task->tid)) != NULL;
	probes->request = *request;
	return !refused;
}

// Never 0.
static uint32_t hash_state(const struct capture *capture, uint64_t end)
{
	const struct range *stack = &capture->ranges[0];
	uint64_t hash = hash_bytes(0, capture->registers.value, sizeof capture->registers.value);
	return (uint32_t)hash_bytes(hash, stack->bytes, MIN(end - stack->start, stack->size)) | 1;
}

static bool read_state(struct probes *probes, struct event *event, const struct space *space,
		       struct breakpoint_result *result, struct probe_results *out)
{
	const struct probe_request *request = &probes->request;
	struct capture capture = { 0 };
	if (!event_collect(event, &capture))
		return false;
	result->value = hash_state(&capture, request->state_end);
	result->idles = event_collect(event, &capture) &&
			hash_state(&capture, request->state_end) == result->value;
	if (request->store_roots[0]) {
		probes->stores = probes->stores ?: stores_find(space, request->store_roots);
		out->movement = stores_compare(probes->stores, space, &capture.registers,
					       request->state_end);
	}
	capture_clear(&capture);
	return true;
}

static bool read_result(struct event *event, struct breakpoint_result *result)
{
	struct capture capture = { 0 };
	bool fired = event_collect(event, &capture);
	result->value = (int64_t)capture.registers.value[REGISTER_RESULT];
	result->sp = capture.registers.value[REGISTER_SP];
	if (ARCH_HAS_LINK)
		result->return_address = capture.registers.value[REGISTER_LINK];
	else
		capture_word(&capture, result->sp, &result->return_address);
	capture_clear(&capture);
	return fired;
}

// Where calls of many kinds end, only those on a socket count.
static bool read_socket_result(struct event *event, const struct space *space, pid_t tid,
			       struct breakpoint_result *result)
{
	struct capture capture = { 0 };
	bool fired = false;
	while (result->value <= 0 && event_collect(event, &capture)) {
		const struct registers *registers = &capture.registers;
		fired = true;
		if (!attempts_are_shared(space, registers->value[REGISTER_PC]) ||
		    attempts_used_socket(registers, tid))
			result->value = (int64_t)registers->value[REGISTER_RESULT];
	}
	capture_clear(&capture);
	return fired;
}

// `is_due` is for a call watch.
static void read_breakpoint(struct probes *probes, size_t slot, const struct space *space,
			    pid_t tid, bool is_due, struct probe_results *out)
{
	const struct breakpoint *breakpoint = &probes->request.breakpoints[slot];
	struct breakpoint_result *result = &out->breakpoints[slot];
	struct event *event = probes->events[slot];
	result->outcome = probes->failures[slot];
	if (!event)
		return;
	bool fired;
	if (breakpoint->caller_fp) {
		enum event_return seen = event_returned(event, breakpoint->caller_fp);
		fired = seen == EVENT_RETURNED;
		result->outcome = seen == EVENT_SWAMPED ? BREAKPOINT_SWAMPED : BREAKPOINT_SILENT;
	} else if (breakpoint->use == BREAKPOINT_CALL) {
		fired = is_due && event_tripped(event);
	} else if (breakpoint->use == BREAKPOINT_STATE) {
		fired = read_state(probes, event, space, result, out);
	} else if (breakpoint->use == BREAKPOINT_STORE) {
		fired = probes->stores && stores_confirm(probes->stores, event);
	} else if (breakpoint->use == BREAKPOINT_ATTEMPTS) {
		out->attempts = attempts_read(event, &probes->attempts, space, tid,
					      breakpoint->only_connects);
		fired = out->attempts.count;
	} else if (breakpoint->use == BREAKPOINT_SOCKET) {
		fired = read_socket_result(event, space, tid, result);
	} else {
		fired = read_result(event, result);
	}
	if (fired)
		result->outcome = BREAKPOINT_FIRED;
	if (result->outcome)
		disarm(&probes->events[slot]);
}

// On a busy machine two captures in a row can be equal only because the thread has not run in
// between. A look reads the counter before its capture, so the wait starts from a later read.
static uint64_t moved_on_ns(struct task *task)
{
	struct proc_schedstat now;
	return task_read_schedstat(task, &now) && now.cpu_ns ? now.cpu_ns + MOVED_ON_NS : 0;
}

static bool may_be_socket_call(struct call_site site)
{
	return site.exists && (site.number < 0 || site.number == SYSCALL_GIVEN ||
			       syscall_is(site.number, SYSCALL_SENDS | SYSCALL_RECEIVES));
}

// Where the result replaces the descriptor, only a change shows that a value is not just that.
static int64_t read_call_result(struct probes *probes, const struct registers *registers)
{
	int64_t value = (int64_t)registers->value[REGISTER_RESULT], last = probes->last_result;
	if (!KERNEL_REPLACES_ARGUMENT || value <= 0)
		return value;
	probes->last_result = value;
	return last && value != last ? value : 0;
}

// A thread that is running in the kernel is sampled just after its syscall instruction.
static struct call_site add_sampled_site(const struct space *space,
					 const struct registers *registers,
					 struct probe_results *out)
{
	if (!registers_may_follow_syscall(registers))
		return (struct call_site){ -1 };
	uint64_t pc = registers->value[REGISTER_PC];
	struct call_site site = call_site_before(space, pc);
	if (attempts_rank(site.number) >= 0)
		call_sites_add(&out->sampled_sites, pc);
	return site;
}

static int compare_ranks(const void *a, const void *b, void *space)
{
	return attempts_rank(call_site_before(space, *(const uint64_t *)a).number) -
	       attempts_rank(call_site_before(space, *(const uint64_t *)b).number);
}

static void read_close_look(struct probes *probes, const struct space *space,
			    struct probe_results *out)
{
	struct capture capture = { 0 };
	for (uint64_t last = 0; probes->close_look && event_collect(probes->close_look, &capture);
	     last = capture.registers.value[REGISTER_PC]) {
		out->looked_closely = true;
		if (capture.registers.value[REGISTER_PC] != last)
			add_sampled_site(space, &capture.registers, out);
	}
	capture_clear(&capture);
	qsort_r(out->sampled_sites.addresses, out->sampled_sites.count, sizeof(uint64_t),
		compare_ranks, (void *)space);
	if (out->looked_closely)
		disarm(&probes->close_look);
}

void probes_read(struct probes *probes, struct task *task, const struct space *space,
		 const struct capture *running, int64_t now_us, uint64_t cpu_ns,
		 struct probe_results *out)
{
	const struct probe_request *request = &probes->request;
	*out = (struct probe_results){ .io_bytes = task_read_io_bytes(task),
				       .hidden_state = probes->hidden_state };
	probes->hidden_state = 0;
	for (size_t slot = 0; slot < ARCH_BREAKPOINTS; slot++)
		read_breakpoint(probes, slot, space, task->tid,
				!running || now_us >= request->breakpoints[slot].read_us, out);
	if (probes->stores)
		out->store_to_try = stores_next(probes->stores);
	read_close_look(probes, space, out);
	if (request->library_sites) {
		struct library_sites sites = call_sites_of_library(space);
		out->has_library_sites = true;
		out->socket_sites = sites.sockets;
		out->accept_sites = sites.accepts;
		out->attempt_sites = sites.attempts;
		out->connect_result_site = sites.connect_results.addresses[0];
	}
	if (request->voluntary_switches) {
		out->voluntary_switches = task_read_sleeps(task);
		out->has_switches = out->voluntary_switches >= 0;
	}
	if (!running)
		return;
	out->samples_see_kernel = event_timers_see_kernel();
	struct call_site site = add_sampled_site(space, &running->registers, out);
	out->in_socket_call = may_be_socket_call(site);
	if (out->in_socket_call)
		out->call_result = read_call_result(probes, &running->registers);
	if (request->sample_state && cpu_ns >= probes->sample_due_ns) {
		out->sample_state = hash_state(running, request->state_end);
		probes->sample_due_ns = moved_on_ns(task);
	}
}

bool probes_want_stop(const struct probes *probes, uint64_t cpu_ns)
{
	return probes->request.hidden_state && cpu_ns >= probes->stop_due_ns;
}

void probes_add_stop(struct probes *probes, struct task *task, uint64_t hidden_hash)
{
	probes->hidden_state = hidden_hash;
	probes->stop_due_ns = moved_on_ns(task);
}

void probes_clear(struct probes *probes)
{
	free(TAKE(probes->stores));
	disarm(&probes->close_look);
	for (size_t slot = 0; slot < ARCH_BREAKPOINTS; slot++)
		disarm(&probes->events[slot]);
}
