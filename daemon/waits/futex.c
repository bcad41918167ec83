#include "daemon/waits/futex.h"
#include "common/text.h"
#include "daemon/arch/registers.h"
#include "daemon/arch/syscalls.h"
#include "daemon/unwind/code.h"
#include <inttypes.h>
#include <linux/futex.h>
#include <stdio.h>

enum {
	LOCK_PI2 = 13, // Not in older headers.
	HIGHEST_TID = 1 << 22,
	CONTENDED = 2, // What a plain lock's word holds while it has waiters.
	// Bits of a mutex's kind, whose lowest two say normal, recursive, errorcheck or adaptive.
	KIND_RECURSIVE = 1,
	KIND_ROBUST = 16,
	KIND_INHERIT = 32,
	KIND_PROTECT = 64,
	KIND_SHARED = 128,
	KIND_BITS = 3 | KIND_ROBUST | KIND_INHERIT | KIND_PROTECT | KIND_SHARED | 256 | 512,
	BELOW_CEILING = (1 << 19) - 1, // A priority ceiling is kept in the word's upper bits.
	// Bits of a rwlock's reader count, and of its two futex words.
	RW_WRITE_PHASE = 1,
	RW_WRITE_LOCKED = 2,
	RW_FUTEX_USED = 2,
	// Since 2.43 a join waits on a thread's state, 1 for exiting or this, in place of its id.
	THREAD_JOINABLE = 2,
	THREAD_ALIGNMENT = 16, // Or a multiple.
	THREAD_SEARCH_BYTES = 2048, // Less than any descriptor's size.
};

// Layouts on 64-bit targets, in 32-bit words.
// clang-format off
enum { MUTEX_LOCK, MUTEX_COUNT, MUTEX_OWNER, MUTEX_USERS, MUTEX_KIND, MUTEX_LIST = 6, MUTEX_WORDS = 10 };
enum { RW_READERS, RW_WRITERS, RW_PHASE_FUTEX, RW_WRITERS_FUTEX, RW_PAD, RW_WRITER = 6, RW_SHARED,
       RW_TAIL_PAD = 10, RW_FLAGS = 12, RW_WORDS };
// Before 2.25 the first six were these.
enum { OLD_LOCK, OLD_READERS, OLD_READERS_FUTEX, OLD_WRITERS_FUTEX, OLD_READERS_QUEUED,
       OLD_WRITERS_QUEUED };
// clang-format on

struct request {
	struct target *target;
	uint64_t address;
	int command;
	uint32_t expected;
	bool private, timed;
};

static struct request request_of(struct target *target, const struct proc_syscall *call)
{
	int operation = (int)call->arguments[1];
	return (struct request){ target,
				 call->arguments[0],
				 operation & FUTEX_CMD_MASK,
				 (uint32_t)call->arguments[2],
				 operation & FUTEX_PRIVATE_FLAG,
				 call->arguments[3] != 0 };
}

static bool inherits_priority(const struct request *request)
{
	return request->command == FUTEX_LOCK_PI || request->command == LOCK_PI2;
}

static bool is_tid(int64_t value)
{
	return value > 0 && value <= HIGHEST_TID;
}

bool futex_is_candidate(const struct proc_syscall *call)
{
	struct request request = request_of(NULL, call);
	// After a stop, a timed wait goes on as restart_syscall, with its arguments still in place.
	enum syscall_wait kind = syscall_wait(call->number);
	if (kind != WAIT_FUTEX && (kind != WAIT_RESTARTED || !request.timed))
		return false;
	return request.command == FUTEX_WAIT || request.command == FUTEX_WAIT_BITSET ||
	       inherits_priority(&request);
}

#define READ(request, address, out) target_read_all((request)->target, address, out, sizeof *(out))

static bool is_zero(const uint32_t *words, size_t count)
{
	while (count && !words[count - 1])
		count--;
	return !count;
}

static bool is_mutex(const struct request *request, const uint32_t *mutex)
{
	uint32_t kind = mutex[MUTEX_KIND];
	if (kind & ~KIND_BITS || mutex[MUTEX_USERS] > HIGHEST_TID ||
	    request->private == !!(kind & (KIND_SHARED | KIND_ROBUST)) ||
	    inherits_priority(request) != !!(kind & KIND_INHERIT))
		return false;
	if (kind & (KIND_ROBUST | KIND_INHERIT))
		return kind & KIND_INHERIT || request->expected & FUTEX_WAITERS;
	uint32_t expected = request->expected & (kind & KIND_PROTECT ? BELOW_CEILING : UINT32_MAX);
	return expected == CONTENDED && is_zero(mutex + MUTEX_LIST, MUTEX_WORDS - MUTEX_LIST) &&
	       ((kind & 3) == KIND_RECURSIVE || kind & KIND_PROTECT || !mutex[MUTEX_COUNT]) &&
	       (!mutex[MUTEX_OWNER] || (is_tid(mutex[MUTEX_OWNER]) && mutex[MUTEX_USERS]));
}

static bool read_mutex(const struct request *request, struct futex_wait *out)
{
	uint32_t mutex[MUTEX_WORDS];
	if ((request->command == FUTEX_WAIT_BITSET && !request->timed) ||
	    !READ(request, request->address, &mutex) || !is_mutex(request, mutex))
		return false;
	bool word_is_owner = mutex[MUTEX_KIND] & (KIND_ROBUST | KIND_INHERIT);
	out->kind = END_MUTEX;
	out->owner =
		(pid_t)(word_is_owner ? mutex[MUTEX_LOCK] & FUTEX_TID_MASK : mutex[MUTEX_OWNER]);
	return true;
}

// The lock of a FILE, or of malloc or the like, names its owner by pthread_t if at all.
static bool read_internal_lock(const struct request *request, struct futex_wait *out)
{
	struct {
		int word, depth;
		uint64_t owner;
	} lock;
	uint64_t self;
	if (request->command != FUTEX_WAIT || request->expected != CONTENDED || request->timed ||
	    !READ(request, request->address, &lock) ||
	    !READ(request, lock.owner + GLIBC_THREAD_SELF, &self) ||
	    self != lock.owner + GLIBC_THREAD_SELF_TARGET)
		return false;
	out->kind = END_MUTEX;
	return READ(request, lock.owner + GLIBC_THREAD_TID, &out->owner) && is_tid(out->owner);
}

static bool is_rwlock(const struct request *request, const uint32_t *lock, size_t awaited)
{
	bool write_phase = lock[RW_READERS] & RW_WRITE_PHASE;
	return request->command == FUTEX_WAIT_BITSET &&
	       (request->expected & ~1U) == RW_FUTEX_USED && lock[RW_READERS] & RW_WRITE_LOCKED &&
	       is_zero(lock + RW_PAD, 2) && lock[RW_WRITERS] <= HIGHEST_TID &&
	       (lock[RW_WRITERS_FUTEX] & ~RW_FUTEX_USED) == 1 &&
	       (lock[RW_PHASE_FUTEX] & ~RW_FUTEX_USED) == write_phase &&
	       (write_phase ? is_tid(lock[RW_WRITER]) : !lock[RW_WRITER]);
}

// Its futex words only count wake-ups. A waiter is in the matching queue, and waits for a writer
// that holds the lock or, if there is a writer in the queue, for readers.
static bool is_old_rwlock(const struct request *request, const uint32_t *lock, size_t awaited)
{
	return lock[OLD_LOCK] <= CONTENDED && lock[OLD_READERS_QUEUED] <= HIGHEST_TID &&
	       lock[OLD_WRITERS_QUEUED] <= HIGHEST_TID &&
	       lock[awaited == OLD_READERS_FUTEX ? OLD_READERS_QUEUED : OLD_WRITERS_QUEUED] &&
	       (lock[RW_WRITER] ? is_tid(lock[RW_WRITER]) && !lock[OLD_READERS]
				: lock[OLD_READERS] && lock[OLD_WRITERS_QUEUED]);
}

// Both layouts have their two futexes in the same place.
static bool read_rwlock(const struct request *request, typeof(is_rwlock) *matches,
			struct futex_wait *out)
{
	size_t awaited = request->address % 8 ? RW_WRITERS_FUTEX : RW_PHASE_FUTEX;
	uint32_t lock[RW_WORDS];
	uint64_t address = request->address - awaited * sizeof *lock;
	if (!READ(request, address, &lock) || !is_zero(lock + RW_TAIL_PAD, 2) ||
	    lock[RW_FLAGS] > 2 || request->private != !lock[RW_SHARED] ||
	    !matches(request, lock, awaited))
		return false;
	out->kind = END_RWLOCK;
	out->address = address;
	out->owner = (pid_t)lock[RW_WRITER];
	return true;
}

// A join waits for the kernel to clear a word in the other thread's descriptor: once its id, and
// now a state whose place may change. So the descriptor is found by its pointer to itself.
static bool read_join(const struct request *request, struct futex_wait *out)
{
	if (request->private || !is_tid(request->expected))
		return false;
	uint64_t descriptor = request->address - GLIBC_THREAD_TID, self = 0;
	uint64_t lowest = request->expected > THREAD_JOINABLE
				  ? descriptor
				  : request->address - THREAD_SEARCH_BYTES;
	for (descriptor &= -THREAD_ALIGNMENT;; descriptor -= THREAD_ALIGNMENT) {
		if (descriptor < lowest || !READ(request, descriptor + GLIBC_THREAD_SELF, &self))
			return false;
		if (self == descriptor + GLIBC_THREAD_SELF_TARGET)
			break;
	}
	pid_t tid;
	if (!READ(request, descriptor + GLIBC_THREAD_TID, &tid) || !is_tid(tid))
		return false;
	out->kind = END_THREAD;
	out->owner = tid;
	out->shared = false;
	return true;
}

static bool is_glibc(const struct mapping *mapping)
{
	const char *name = strrchr(mapping->path, '/');
	return name && (text_starts_with(name, "/libc.so") || text_starts_with(name, "/libc-2.") ||
			text_starts_with(name, "/libpthread"));
}

// A program's own locks reach the kernel from its own code, or through syscall().
static bool called_by_glibc(uint64_t pc, const struct space *space)
{
	uint8_t code[sizeof GLIBC_SYSCALL_TAIL - 1];
	if (!space_read_code(space, pc - sizeof code, code, sizeof code) ||
	    !memcmp(code, GLIBC_SYSCALL_TAIL, sizeof code))
		return false;
	bool is_static = true;
	FOR_EACH(mapping, &space->mappings)
		is_static &= !is_glibc(mapping);
	return is_static || is_glibc(space_find(space, pc - sizeof code));
}

// Libraries of that age have the version in their names.
static bool has_old_rwlocks(const struct mapping *mapping)
{
	const char *name = mapping ? strstr(mapping->path, "/libpthread-2.") : NULL;
	return name && strtol(name + strlen("/libpthread-2."), NULL, 10) < 25;
}

bool futex_read(const struct proc_syscall *call, const struct space *space, struct futex_wait *out)
{
	if (!futex_is_candidate(call))
		return false;
	struct request request = request_of(space->target, call);
	*out = (struct futex_wait){ .address = request.address,
				    .timed = request.timed,
				    .shared = !request.private };
	bool expects_lock = inherits_priority(&request) ||
			    (request.private ? (request.expected & BELOW_CEILING) >> 1 == 1
					     : request.expected != 0);
	if (expects_lock && called_by_glibc(call->pc, space) &&
	    (read_join(&request, out) || read_mutex(&request, out) ||
	     read_internal_lock(&request, out) || read_rwlock(&request, is_rwlock, out)))
		return true;
	return has_old_rwlocks(space_find(space, call->pc)) &&
	       read_rwlock(&request, is_old_rwlock, out);
}

const char *futex_object(const struct proc_syscall *call, const struct space *space)
{
	static const char *const names[] = {
		[END_MUTEX] = "mutex", [END_RWLOCK] = "rwlock", [END_THREAD] = "thread"
	};
	struct futex_wait wait;
	return futex_read(call, space, &wait) ? names[wait.kind] : "";
}

// It is stored as a stack, so that it gets its name as frames do. Data follows its module's code.
struct stack *futex_variable(const struct futex_wait *wait, const struct space *space)
{
	uint64_t address = wait->address;
	const struct mapping *below = NULL;
	FOR_EACH(mapping, &space->mappings)
		if (mapping->start <= address)
			below = mapping;
	if (wait->kind == END_THREAD || !below || !below->module->code ||
	    !image_segment_at(code_image(below->module->code), address - below->bias))
		return NULL;
	return stack_new(&(struct place){ below->module, address - below->bias }, 1, false);
}

void futex_add_end(const struct futex_wait *wait, struct end holder, struct answer *out)
{
	char address[24];
	snprintf(address, sizeof address, "%#" PRIx64, wait->address);
	holder.kind = wait->kind;
	holder.flags |= wait->timed ? END_TIMED : 0;
	holder.name = wait->kind == END_THREAD ? NULL : address;
	answer_add(out, &holder);
}
