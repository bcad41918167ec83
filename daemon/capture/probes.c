#include "daemon/capture/probes.h"
#include "common/hash.h"
#include "daemon/arch/syscalls.h"
#include "daemon/capture/event.h"
#include "daemon/elf/image.h"
#include "daemon/target/task.h"
#include "daemon/unwind/calls.h"
#include "daemon/unwind/code.h"
#include <errno.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/syscall.h>

enum {
	MOST_ARMED = 4096,
	LARGEST_LIBRARY = 8 << 20,
	MOVED_ON_NS = 1000000,
};

static atomic_size_t armed; // In all threads. Each is a descriptor.

static void disarm(struct probes *probes, size_t slot)
{
	armed -= !!probes->events[slot];
	event_close(TAKE(probes->events[slot]));
}

// The breakpoint goes on the call and not on its return address, which longjmp and exceptions skip.
// A signal handler has no call instruction, but it cannot run again without passing its start.
static uint64_t place_for_call(const struct space *space, const struct breakpoint *watch)
{
	if (!calls_into_handler(space, watch->address))
		return calls_address(space, watch->address);
	const struct mapping *handler = space_find(space, watch->callee_pc);
	uint64_t start, end;
	if (!handler || !handler->module->code ||
	    !code_function(handler->module->code, watch->callee_pc - handler->bias, &start, &end))
		return 0;
	return start + handler->bias;
}

// Returns the outcome to report if it could not be set.
static int arm(const struct breakpoint *wanted, const struct space *space, pid_t tid,
	       struct event **out)
{
	struct rlimit files;
	if (!events_allowed() || getrlimit(RLIMIT_NOFILE, &files) ||
	    armed >= MIN(files.rlim_cur / 4, MOST_ARMED))
		return BREAKPOINT_REFUSED;
	if (wanted->caller_fp) {
		*out = event_return_watch(tid, wanted->address);
	} else if (wanted->use == BREAKPOINT_CALL) {
		uint64_t address = place_for_call(space, wanted);
		if (!address)
			return BREAKPOINT_NO_PLACE;
		*out = event_tripwire(tid, address);
	} else {
		*out = event_breakpoint(tid, wanted->address, wanted->stack_bytes);
	}
	if (!*out)
		return errno == ESRCH ? BREAKPOINT_NO_PLACE : BREAKPOINT_REFUSED;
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
		if (new->use != old->use || new->address != old->address ||
		    new->caller_fp != old->caller_fp)
			disarm(probes, slot);
		probes->failures[slot] = BREAKPOINT_SILENT;
		if (new->use && !probes->events[slot])
			probes->failures[slot] = arm(new, space, task->tid, &probes->events[slot]);
		refused |= probes->failures[slot] == BREAKPOINT_REFUSED;
	}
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

static struct breakpoint_result read_breakpoint(struct probes *probes, size_t slot, bool running,
						int64_t now_us)
{
	const struct breakpoint *breakpoint = &probes->request.breakpoints[slot];
	struct breakpoint_result result = { probes->failures[slot] };
	struct capture capture = { 0 };
	struct event *event = probes->events[slot];
	if (event && breakpoint->caller_fp) {
		enum event_return seen = event_returned(event, breakpoint->caller_fp);
		if (seen)
			result.outcome =
				seen == EVENT_SWAMPED ? BREAKPOINT_SWAMPED : BREAKPOINT_FIRED;
	} else if (event && breakpoint->use == BREAKPOINT_CALL) {
		if ((!running || now_us >= breakpoint->read_us) && event_tripped(event))
			result.outcome = BREAKPOINT_FIRED;
	} else if (event && event_collect(event, &capture)) {
		result.outcome = BREAKPOINT_FIRED;
		result.value = breakpoint->use == BREAKPOINT_STATE
				       ? hash_state(&capture, probes->request.state_end)
				       : (int64_t)capture.registers.value[REGISTER_RESULT];
		result.sp = capture.registers.value[REGISTER_SP];
	}
	capture_clear(&capture);
	if (result.outcome)
		disarm(probes, slot);
	return result;
}

// On a busy machine two captures in a row can be equal only because the thread has not run in
// between. A look reads the counter before its capture, so the wait starts from a later read.
static uint64_t moved_on_ns(struct task *task)
{
	struct proc_schedstat now;
	return task_read_schedstat(task, &now) && now.cpu_ns ? now.cpu_ns + MOVED_ON_NS : 0;
}

// A thread that is running in the kernel is sampled just after its syscall instruction.
static bool is_in_socket_call(const struct space *space, const struct registers *registers)
{
	uint8_t code[48];
	long number;
	return registers_after_syscall(registers) &&
	       space_read_code(space, registers->value[REGISTER_PC] - sizeof code, code,
			       sizeof code) &&
	       instructions_end_in_syscall(code, sizeof code, &number) &&
	       (number < 0 || syscall_is(number, SYSCALL_SENDS | SYSCALL_RECEIVES));
}

struct library_sites {
	struct call_sites sockets, accepts;
};

static void *scan_library(struct module *module)
{
	static const long calls[] = { SYS_sendto,  SYS_sendmsg, SYS_recvfrom,
				      SYS_recvmsg, SYS_accept4, SYS_accept };
	const struct image *image = code_image(module->code);
	struct library_sites *all = NEW(struct library_sites);
	FOR_EACH(segment, &image->segments) {
		size_t size = segment->p_filesz;
		if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X) ||
		    size > LARGEST_LIBRARY)
			continue;
		AUTO(free) uint8_t *code = image_load(image, segment->p_offset, size);
		for (size_t i = 0; code && i < ARRAY_SIZE(calls); i++) {
			bool moves_data = syscall_is(calls[i], SYSCALL_SENDS | SYSCALL_RECEIVES);
			struct call_sites *sites = moves_data ? &all->sockets : &all->accepts;
			for (size_t at = 0; sites->count < ARRAY_SIZE(sites->addresses) &&
					    instructions_find_syscall(code, size, calls[i], &at);)
				sites->addresses[sites->count++] = segment->p_vaddr + at;
		}
	}
	return all;
}

static void find_library_sites(const struct space *space, struct probe_results *out)
{
	static const struct derivation scan = { scan_library, free };
	FOR_EACH(mapping, &space->mappings) {
		if (!mapping->module->code || !strstr(mapping->path, "/libc.so"))
			continue;
		const struct library_sites *sites = module_derive(mapping->module, &scan);
		out->socket_sites = sites->sockets;
		out->accept_sites = sites->accepts;
		for (size_t i = 0; i < ARRAY_SIZE(sites->sockets.addresses); i++) {
			out->socket_sites.addresses[i] += mapping->bias;
			out->accept_sites.addresses[i] += mapping->bias;
		}
		return;
	}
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
		out->breakpoints[slot] = read_breakpoint(probes, slot, running, now_us);
	if (request->library_sites)
		find_library_sites(space, out);
	if (request->voluntary_switches) {
		out->voluntary_switches = task_read_sleeps(task);
		out->has_switches = out->voluntary_switches >= 0;
	}
	if (!running)
		return;
	out->in_socket_call = is_in_socket_call(space, &running->registers);
	out->call_result = (int64_t)running->registers.value[REGISTER_RESULT];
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
	for (size_t slot = 0; slot < ARCH_BREAKPOINTS; slot++)
		disarm(probes, slot);
}
