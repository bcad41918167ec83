// Threads that sleep in flock() and syscall(), which call nothing. With a link register, the stack
// then has no trace of their caller. Each thread is named for its case.
#include "program.h"
#include <fcntl.h>
#include <linux/futex.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/syscall.h>

static int held, word;
static volatile int rounds, yes = 1;

FRAME static int open_lock(void)
{
	return open("lock", O_RDWR | O_CREAT, 0600);
}

FRAME static void named(void)
{
	flock(open_lock(), LOCK_EX); // @named
	rounds++;
}

FRAME static void *direct(void *unused)
{
	named(); // @direct
	return NULL;
}

FRAME static void *routine(void *unused)
{
	syscall(SYS_futex, &word, FUTEX_WAIT, 0, NULL); // @routine
	return NULL;
}

FRAME static void *arguments(void *unused)
{
	syscall(SYS_getpid);
	syscall(SYS_futex, &word, FUTEX_WAKE_PRIVATE, 1);
	syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, 0, NULL); // @arguments
	syscall(SYS_gettid);
	return NULL;
}

__attribute__((noinline)) static int jumps_on(int fd)
{
	return flock(fd, LOCK_SH);
}

FRAME static void *tail(void *unused)
{
	volatile char room[200];
	room[0] = (char)jumps_on(open_lock()); // @tail
	return NULL;
}

FRAME static void through_pointer(void)
{
	static int (*volatile lock)(int, int) = flock;
	lock(open_lock(), LOCK_EX); // @through_pointer
	rounds++;
}

FRAME static void *pointer(void *unused)
{
	through_pointer(); // @pointer
	return NULL;
}

FRAME static void handler(int signal)
{
	volatile char room[400];
	// NOLINTNEXTLINE(bugprone-signal-handler): it is a plain system call.
	room[0] = (char)flock(open_lock(), LOCK_EX); // @handler
}

FRAME static void *signalled(void *unused)
{
	signal(SIGUSR1, handler);
	raise(SIGUSR1); // @signalled
	return NULL;
}

FRAME static void locks_twice(int first, int second)
{
	flock(first, LOCK_EX);
	flock(second, LOCK_EX); // @locks_twice
	rounds++;
}

FRAME static void *twice(void *unused)
{
	locks_twice(held, open_lock()); // @twice
	return NULL;
}

FRAME static void *twin(void *unused)
{
	syscall(SYS_futex, &word, FUTEX_WAIT_BITSET, 0, NULL, NULL, -1); // @twin
	return NULL;
}

FRAME static void *other_twin(void *unused)
{
	syscall(SYS_futex, &word, FUTEX_WAIT_BITSET, 0, NULL, NULL, -1);
	return &word;
}

static uintptr_t stale_sp;

FRAME static uintptr_t frame_below(void)
{
	return (uintptr_t)__builtin_dwarf_cfa();
}

FRAME static void has_returned(void)
{
	stale_sp = frame_below();
	flock(held, LOCK_EX);
	rounds++;
}

FRAME static void deep(void)
{
	volatile char room[3000];
	has_returned();
	room[0] = 0;
}

// It comes to the very SP at which has_returned() took its lock, and leaves that frame as it was.
FRAME static void covers(int fd)
{
	for (size_t size = 2048;; size += 16) {
		char room[size];
		__asm__ volatile("" : : "r"(room));
		if (frame_below() <= stale_sp)
			flock(fd, LOCK_EX); // @covers
	}
}

FRAME static void *stale(void *unused)
{
	int fd = open_lock();
	deep();
	covers(fd); // @stale
	return NULL;
}

int main(void)
{
	held = open_lock();
	CHECK(!flock(held, LOCK_EX | LOCK_NB));
	start_thread("direct", direct, NULL);
	start_thread("routine", routine, NULL);
	start_thread("arguments", arguments, NULL);
	start_thread("tail", tail, NULL);
	start_thread("pointer", pointer, NULL);
	start_thread("signalled", signalled, NULL);
	start_thread("twice", twice, NULL);
	start_thread("twin", yes ? twin : other_twin, NULL);
	start_thread("stale", stale, NULL);
	ready();
	flock(open_lock(), LOCK_EX); // @main
	return 0;
}
