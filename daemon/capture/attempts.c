#include "daemon/capture/attempts.h"
#include "common/text.h"
#include "daemon/arch/instructions.h"
#include "daemon/arch/syscalls.h"
#include "daemon/capture/attempt.h"
#include "daemon/capture/call_sites.h"
#include "daemon/capture/event.h"
#include "daemon/target/procfs.h"
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/param.h>
#include <sys/socket.h>

enum {
	STACK_BYTES = 2048, // Libraries keep an address close to the call.
	SHARED_PASSES = 3 * ATTEMPTS_AT_ONCE, // Most are sleeps, polls and closes.
};

int attempts_rank(long number)
{
	for (int i = 0; syscalls_attempted[i] >= 0; i++)
		if (syscalls_attempted[i] == number)
			return i;
	return -1;
}

bool attempts_are_shared(const struct space *space, uint64_t address)
{
	return call_site_before(space, address).number == SYSCALL_GIVEN;
}

// Either its number or its descriptor is left.
bool attempts_used_socket(const struct registers *registers, pid_t tid)
{
	if (KERNEL_REPLACES_ARGUMENT)
		return syscall_is((long)registers->value[REGISTER_SYSCALL],
				  SYSCALL_SENDS | SYSCALL_RECEIVES);
	uint64_t arguments[6];
	registers_syscall_arguments(registers, arguments);
	AUTO(free) char *link = proc_read_link(tid, "fd/%" PRIu64, arguments[0]);
	return link && text_starts_with(link, "socket:");
}

static bool is_shared(const struct attempt_watch *watch)
{
	return watch->site_number == SYSCALL_GIVEN;
}

static size_t most_passes(const struct attempt_watch *watch)
{
	return is_shared(watch) ? SHARED_PASSES : ATTEMPTS_AT_ONCE;
}

bool attempts_move(struct event *event, struct attempt_watch *watch, const struct space *space,
		   pid_t tid, uint64_t address)
{
	struct call_site site = call_site_before(space, address);
	if (site.number < 0 || is_shared(watch) != (site.number == SYSCALL_GIVEN))
		return false;
	*watch = (struct attempt_watch){ address, site.number };
	return event_move(event, tid, site.entry, address);
}

struct event *attempts_watch(struct attempt_watch *watch, const struct space *space, pid_t tid,
			     uint64_t address)
{
	struct call_site site = call_site_before(space, address);
	*watch = (struct attempt_watch){ address, site.number };
	errno = EFAULT;
	return site.number < 0
		       ? NULL
		       : event_syscalls(tid, site.entry, address, STACK_BYTES, most_passes(watch));
}

// These two serve many other ends.
static bool is_relevant(const struct attempt *attempt)
{
	int second = (int)attempt->arguments[1];
	if (attempt->number == SYS_getsockopt)
		return second == SOL_SOCKET && (int)attempt->arguments[2] == SO_ERROR;
	if (attempt->number == SYS_fcntl)
		return second == F_SETLK || second == F_OFD_SETLK;
	return attempts_rank(attempt->number) >= 0;
}

// One instruction is yet to run, which may be the one that sets the argument.
static void read_entry(struct attempt_watch *watch, const struct space *space,
		       const struct registers *registers)
{
	uint8_t code[ARCH_LONGEST_INSTRUCTION];
	uint64_t pc = registers->value[REGISTER_PC];
	struct decoder decoder = { .constants = *registers };
	watch->has_entry = space_read_code(space, pc, code, sizeof code);
	if (watch->has_entry && KERNEL_REPLACES_ARGUMENT)
		instructions_decode_next(&decoder, code, sizeof code, pc);
	watch->has_entry &= registers_have(&decoder.constants, REGISTER_RESULT);
	watch->fd = (int)decoder.constants.value[REGISTER_RESULT];
	watch->number = (long)decoder.constants.value[REGISTER_SYSCALL];
}

// False if too little is known of the call that has ended.
static bool read_end(struct attempt *attempt, struct attempt_watch *watch)
{
	long number = watch->site_number;
	const struct registers *registers = &attempt->capture->registers;
	bool has_entry = watch->has_entry;
	watch->has_entry = false;
	attempt->number = is_shared(watch) ? watch->number : number;
	attempt->result = (int64_t)registers->value[REGISTER_RESULT];
	registers_syscall_arguments(registers, attempt->arguments);
	if (KERNEL_REPLACES_ARGUMENT)
		attempt->arguments[0] = has_entry ? watch->fd : 0;
	bool needs_fd = !attempt_is_about_address(number) && syscall_is(number, SYSCALL_ON_FD);
	return has_entry || !(is_shared(watch) || (KERNEL_REPLACES_ARGUMENT && needs_fd));
}

static void add_success(struct attempts *out, const struct attempt *attempt)
{
	bool on_connection = false;
	enum work work = attempt_work(attempt, &on_connection);
	out->work = MAX(out->work, work);
	if (on_connection)
		*(syscall_is(attempt->number, SYSCALL_SENDS) ? &out->sent_fd : &out->received_fd) =
			(int)attempt->arguments[0] + 1;
}

struct outcome {
	long number;
	struct failure failure;
};

// Whether a call that has not failed makes up for others of its kind that have.
static bool makes_up(const struct outcome *one, const struct outcome *all, size_t count)
{
	bool failed_too = false;
	for (const struct outcome *other = all; other < all + count; other++)
		failed_too |= other->failure.kind && other->number == one->number &&
			      text_equal(other->failure.subject, one->failure.subject);
	// To rank the addresses of a name, glibc connects a datagram socket to each, and
	// disconnects it again.
	if (one->number == SYS_connect)
		return *one->failure.subject && !failed_too;
	return failed_too || syscall_is(one->number, SYSCALL_ON_FD);
}

static void sum_up(struct attempts *out, const struct outcome *all, size_t count)
{
	for (const struct outcome *one = all; one < all + count; one++)
		if (one->failure.kind > out->failure.kind)
			out->failure = one->failure;
	for (const struct outcome *one = all; one < all + count; one++) {
		out->failures += one->failure.kind && failure_is_same(&one->failure, &out->failure);
		if (one->failure.kind || !makes_up(one, all, count))
			continue;
		out->succeeded |=
			!out->failure.kind || text_equal(one->failure.call, out->failure.call);
		if (text_equal(one->failure.call, "connect"))
			out->work = WORK_DELIVERS;
	}
}

struct attempts attempts_read(struct event *event, struct attempt_watch *watch,
			      const struct space *space, pid_t tid, bool only_connects)
{
	struct attempts out = { 0 };
	struct outcome all[SHARED_PASSES];
	struct capture capture = { 0 };
	struct attempt attempt = { space->target, tid, &capture };
	size_t count = 0, most = most_passes(watch);
	while (watch->passes < most && event_collect(event, &capture)) {
		if (capture.registers.value[REGISTER_PC] != watch->address) {
			read_entry(watch, space, &capture.registers);
			continue;
		}
		watch->passes++;
		if (!read_end(&attempt, watch) || !is_relevant(&attempt) ||
		    (only_connects && is_shared(watch) && attempt.number != SYS_connect))
			continue;
		all[count] = (struct outcome){ attempt.number, attempt_failure(&attempt) };
		if (!all[count++].failure.kind && attempt.result >= 0)
			add_success(&out, &attempt);
	}
	capture_clear(&capture);
	sum_up(&out, all, count);
	out.count =
		watch->passes == most ? ATTEMPTS_AT_ONCE : (int)MIN(count, ATTEMPTS_AT_ONCE - 1);
	return out;
}
