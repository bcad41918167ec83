// Linked into a pmpd, prints each observation as a line of JSON.
#include "daemon/sampler/observer.h"
#include <inttypes.h>
#include <stdio.h>

__typeof__(observer_look) real_look __asm__("__real_observer_look");
__typeof__(observer_look) tapped_look __asm__("__wrap_observer_look");

static void print_sites(const char *name, const struct call_sites *sites)
{
	printf("\"%s\": [", name);
	for (size_t i = 0; i < sites->count; i++)
		printf("%s%" PRIu64, i ? ", " : "", sites->addresses[i]);
	printf("], ");
}

static void print_probes(const struct probe_request *asked, const struct probe_results *results)
{
	static const char *const uses[BREAKPOINT_USES] = {
		[BREAKPOINT_FREE] = "free",   [BREAKPOINT_WAKE] = "wake",
		[BREAKPOINT_WORK] = "work",   [BREAKPOINT_SOCKET] = "socket",
		[BREAKPOINT_STORE] = "store", [BREAKPOINT_ATTEMPTS] = "attempts",
		[BREAKPOINT_STATE] = "state", [BREAKPOINT_CALL] = "call"
	};
	static const char *const outcomes[] = { [BREAKPOINT_SILENT] = "silent",
						[BREAKPOINT_FIRED] = "fired",
						[BREAKPOINT_NO_PLACE] = "no place",
						[BREAKPOINT_REFUSED] = "refused" };
	printf("\"io_bytes\": %" PRId64 ", \"hidden\": %" PRIu64 ", \"socket_call\": [%d, %" PRId64
	       "], \"breakpoints\": [",
	       results->io_bytes, results->hidden_state, results->in_socket_call,
	       results->in_socket_call ? results->call_result : 0);
	for (size_t i = 0; i < ARCH_BREAKPOINTS; i++)
		printf("%s[\"%s\", %" PRIu64 ", \"%s\", %" PRId64 "]", i ? ", " : "",
		       uses[asked->breakpoints[i].use], asked->breakpoints[i].address,
		       outcomes[results->breakpoints[i].outcome], results->breakpoints[i].value);
	printf("], ");
	print_sites("socket_sites", &results->socket_sites);
}

static void print_rounds(const struct probe_results *results)
{
	const struct attempts *seen = &results->attempts;
	const struct failure *failure = &seen->failure;
	print_sites("sampled_sites", &results->sampled_sites);
	print_sites("attempt_sites", &results->attempt_sites);
	printf("\"attempts\": [%d, %d, \"%s\", \"%s\", \"%s\", %d, %d, %d, %d, %d], ", seen->count,
	       failure->kind, failure->call, failure->error, failure->subject, seen->failures,
	       seen->succeeded, seen->work, seen->sent_fd, seen->received_fd);
	bool idles = false;
	for (size_t i = 0; i < ARCH_BREAKPOINTS; i++)
		idles |= results->breakpoints[i].idles;
	printf("\"connect_result_site\": %" PRIu64 ", \"movement\": [%d, %d], ",
	       results->connect_result_site, results->movement, idles);
}

static void print_frames(const struct observation *seen)
{
	printf("\"complete\": %d, \"frames\": [", seen->complete);
	for (size_t i = 0; i < seen->frame_count; i++) {
		const struct frame *frame = &seen->frames[i];
		printf("%s[%" PRIu64 ", %" PRIu64 ", %" PRIu64 ", %d, \"%s\", %" PRIu64 "]",
		       i ? ", " : "", frame->pc, frame->sp, frame->return_slot, frame->interrupted,
		       frame->place.module->path, frame->place.address);
	}
	printf("]");
}

bool tapped_look(struct observer *observer, struct observation *seen, struct task *task,
		 const struct space *space, const struct capture *capture,
		 const struct trace *trace, const struct view *view)
{
	const struct probe_request asked = observer->probes.request;
	int64_t sleeps = task_read_sleeps(task) - seen->stops;
	bool granted = real_look(observer, seen, task, space, capture, trace, view);
	const struct state *state = &seen->state;
	const struct proc_syscall *call = seen->call ? seen->call : &(struct proc_syscall){ 0 };

	flockfile(stdout);
	printf("{\"tid\": %d, \"at_us\": %" PRId64 ", \"cpu_ns\": %" PRIu64
	       ", \"switches\": %" PRIu64 ", \"sleeps\": %" PRId64 ", ",
	       task->tid, seen->now_us, seen->counts.cpu_ns, seen->counts.switches, sleeps);
	printf("\"state\": [%d, \"%s\", \"%s\", \"%s\", %" PRIu64 ", %" PRIu64 "], ", state->kind,
	       state->syscall, state->wchan, state->object, call->arguments[2] & UINT32_MAX,
	       call->arguments[3] & UINT32_MAX);
	print_probes(&asked, &seen->probes);
	print_rounds(&seen->probes);
	print_frames(seen);
	puts("}");
	fflush(stdout);
	funlockfile(stdout);
	return granted;
}
