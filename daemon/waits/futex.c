#include "daemon/waits/futex.h"
#include "common/text.h"
#include "daemon/arch/glibc.h"
#include <linux/futex.h>
#include <pthread.h>
#include <sys/syscall.h>

enum {
	LOCK_PI2 = 13, // Not in older headers.
	HIGHEST_TID = 1 << 22,
	CONTENDED = 2, // What a plain lock's word holds while it has waiters.
	// Bits of a mutex's kind, after the two that say normal, recursive, errorcheck or adaptive.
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
};

struct request {
	pid_t tid;
	uint64_t address;
	int command;
	uint32_t expected;
	bool private, timed;
};

static struct request request_of(pid_t tid, const struct proc_syscall *call)
{
	int operation = (int)call->arguments[1];
	return (struct request){ tid,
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
	struct request request = request_of(0, call);
	// After a stop, a timed wait goes on as restart_syscall, with its arguments still in place.
	if (call->number != SYS_futex && (call->number != SYS_restart_syscall || !request.timed))
		return false;
	if (request.command != FUTEX_WAIT && request.command != FUTEX_WAIT_BITSET)
		return inherits_priority(&request);
	return request.private ? (request.expected & BELOW_CEILING) >> 1 == 1
			       : request.expected != 0;
}

#define READ(request, address, out)                                                                \
	(proc_read_memory((request)->tid, address, out, sizeof *(out)) == sizeof *(out))

static bool is_mutex(const struct request *request, const struct __pthread_mutex_s *mutex)
{
	int kind = mutex->__kind;
	if (kind & ~KIND_BITS || mutex->__nusers > HIGHEST_TID ||
	    request->private == !!(kind & (KIND_SHARED | KIND_ROBUST)) ||
	    inherits_priority(request) != !!(kind & KIND_INHERIT))
		return false;
	if (kind & (KIND_ROBUST | KIND_INHERIT))
		return kind & KIND_INHERIT || request->expected & FUTEX_WAITERS;
	bool recursive = (kind & 3) == PTHREAD_MUTEX_RECURSIVE_NP;
	uint32_t expected = request->expected & (kind & KIND_PROTECT ? BELOW_CEILING : UINT32_MAX);
	return expected == CONTENDED && !mutex->__list.__prev && !mutex->__list.__next &&
	       (recursive || kind & KIND_PROTECT || !mutex->__count) &&
	       (!mutex->__owner || (is_tid(mutex->__owner) && mutex->__nusers));
}

static bool read_mutex(const struct request *request, struct futex_wait *out)
{
	struct __pthread_mutex_s mutex;
	if ((request->command == FUTEX_WAIT_BITSET && !request->timed) ||
	    !READ(request, request->address, &mutex) || !is_mutex(request, &mutex))
		return false;
	bool word_is_owner = mutex.__kind & (KIND_ROBUST | KIND_INHERIT);
	out->kind = END_MUTEX;
	out->owner = word_is_owner ? mutex.__lock & FUTEX_TID_MASK : mutex.__owner;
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
	    !READ(request, lock.owner + GLIBC_THREAD_SELF, &self) || self != lock.owner)
		return false;
	out->kind = END_MUTEX;
	return READ(request, self + GLIBC_THREAD_TID, &out->owner) && is_tid(out->owner);
}

static bool read_rwlock(const struct request *request, size_t offset, struct futex_wait *out)
{
	struct __pthread_rwlock_arch_t lock;
	if (request->command != FUTEX_WAIT_BITSET || (request->expected & ~1U) != RW_FUTEX_USED ||
	    !READ(request, request->address - offset, &lock))
		return false;
	bool write_phase = lock.__readers & RW_WRITE_PHASE;
	bool has_writer = lock.__readers & RW_WRITE_LOCKED;
	if (!has_writer || lock.__pad3 || lock.__pad4 || lock.__pad2 || lock.__flags > 2 ||
	    lock.__shared != !request->private || lock.__writers > HIGHEST_TID ||
	    (lock.__writers_futex & ~RW_FUTEX_USED) != 1 ||
	    (lock.__wrphase_futex & ~RW_FUTEX_USED) != write_phase ||
	    (write_phase ? !is_tid(lock.__cur_writer) : lock.__cur_writer))
		return false;
	out->kind = END_RWLOCK;
	out->address -= offset;
	out->owner = lock.__cur_writer;
	return true;
}

// A join waits for the kernel to clear the id in the other thread's descriptor.
static bool read_join(const struct request *request, struct futex_wait *out)
{
	uint64_t descriptor = request->address - GLIBC_THREAD_TID, self;
	if (request->private || !is_tid(request->expected) ||
	    !READ(request, descriptor + GLIBC_THREAD_SELF, &self) || self != descriptor)
		return false;
	out->kind = END_THREAD;
	out->owner = (pid_t)request->expected;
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
static bool called_by_glibc(pid_t tid, uint64_t pc, const struct space *space)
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

bool futex_read(pid_t tid, const struct proc_syscall *call, const struct space *space,
		struct futex_wait *out)
{
	if (!futex_is_candidate(call) || !called_by_glibc(tid, call->pc, space))
		return false;
	struct request request = request_of(tid, call);
	*out = (struct futex_wait){ .address = request.address,
				    .timed = request.timed,
				    .shared = !request.private };
	return read_join(&request, out) || read_mutex(&request, out) ||
	       read_internal_lock(&request, out) ||
	       read_rwlock(&request, offsetof(pthread_rwlock_t, __data.__wrphase_futex), out) ||
	       read_rwlock(&request, offsetof(pthread_rwlock_t, __data.__writers_futex), out);
}

const char *futex_object(pid_t tid, const struct proc_syscall *call, const struct space *space)
{
	static const char *const names[] = {
		[END_MUTEX] = "mutex", [END_RWLOCK] = "rwlock", [END_THREAD] = "thread"
	};
	struct futex_wait wait;
	return futex_read(tid, call, space, &wait) ? names[wait.kind] : "";
}
