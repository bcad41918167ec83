// odd_stacks KIND SPINS [DEPTH]: main reaches bottom() by an unusual way. There it sleeps (SPINS is
// 0), spins (1), or works between naps of DEPTH ms (2).
#include "program.h"
#include <dlfcn.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>

static volatile long rounds;
static long spins, depth;

FRAME static void bottom(void)
{
	ready();
	while (spins == 2) {
		usleep(depth * 1000);
		burn(50000000);
	}
	while (rounds >= 0)
		spins ? (void)rounds++ : (void)pause();
}

FRAME static void handler(int signal)
{
	bottom();
}

FRAME static void handle(int signal, int flags)
{
	static char other_stack[128 * 1024];
	CHECK(!sigaltstack(&(stack_t){ .ss_sp = other_stack, .ss_size = sizeof other_stack },
			   NULL));
	CHECK(!sigaction(signal, &(struct sigaction){ .sa_handler = handler, .sa_flags = flags },
			 NULL));
}

FRAME static void raises(void)
{
	handle(SIGUSR1, 0);
	raise(SIGUSR1);
}

FRAME static void raises_on_other_stack(void)
{
	handle(SIGUSR1, SA_ONSTACK);
	raise(SIGUSR1);
}

// The fault is at its first instruction, where the address less one is in another function.
#ifdef __aarch64__
FRAME static void traps_at_once(void)
{
	__asm__("udf #0");
}
#define CIRCULAR_RULE ".cfi_def_cfa sp, 0; .cfi_same_value x30"
#else
__attribute__((naked, noinline)) static void traps_at_once(void)
{
	__asm__("ud2");
}
#define CIRCULAR_RULE ".cfi_def_cfa rsp, 0; .cfi_same_value rip"
#endif

FRAME static void traps(void)
{
	handle(SIGILL, 0);
	traps_at_once();
}

FRAME static void calls_null(void)
{
	static void (*volatile nothing)(void);
	handle(SIGSEGV, SA_ONSTACK);
	nothing(); // NOLINT(clang-analyzer-core.CallAndMessage)
}

FRAME static void recurses(void)
{
	--depth > 0 ? recurses() : bottom();
	rounds++;
}

FRAME static void has_big_frame(void)
{
	volatile char room[300 * 1024];
	room[0] = 1;
	bottom();
	rounds += room[0];
}

// Its unwind rule says that it is its own caller.
FRAME static void has_circular_rule(void)
{
	__asm__ volatile(".cfi_remember_state;" CIRCULAR_RULE);
	bottom();
	__asm__ volatile(".cfi_restore_state");
}

FRAME static void reads_clock(void)
{
	ready();
	while (now_ns(CLOCK_MONOTONIC))
		;
}

// Finds the stub for strlen, and the slot that it jumps through.
#ifdef __aarch64__
FRAME static const void **find_slot(const void **stub)
{
	const int32_t *at;
	__asm__("adr %0, 1f; b 2f; 1: b strlen; 2:" : "=r"(at));
	*stub = at += *at << 6 >> 6;
	while ((*at & 0x9f000000) != 0x90000000) // adrp, which an ldr follows
		at++;
	long pages = (at[0] << 8 >> 13) * 4 + (at[0] >> 29 & 3);
	const char *page = (const char *)at - (uintptr_t)at % 4096 + pages * 4096;
	return (const void **)page + (at[1] >> 10 & 0xfff);
}
#else
FRAME static const void **find_slot(const void **stub)
{
	__asm__("lea strlen@PLT(%%rip), %0" : "=r"(*stub));
	const char *jump = memmem(*stub, 16, "\xff\x25", 2); // jmp *offset(%rip)
	int32_t offset;
	memcpy(&offset, jump + 2, sizeof offset);
	return (const void **)(jump + 6 + offset);
}
#endif

// Some CPUs never take an interrupt in a stub that is passed through, so this one jumps to itself.
FRAME static void calls_through_plt(void)
{
	static const char *volatile empty = "";
	const void *stub, **slot = find_slot(&stub);
	CHECK(!mprotect((char *)slot - (uintptr_t)slot % getpagesize(), 1, PROT_READ | PROT_WRITE));
	ready();
	*(const void *volatile *)slot = stub;
	rounds += (long)strlen(empty);
}

FRAME static long inner(long value)
{
	return value + rounds;
}

// It has registers to save and a local, so both of its ends take several steps.
FRAME static long middle(long value)
{
	volatile long room[8] = { value };
	return inner(value) * inner(room[0]) + value;
}

FRAME static long outer(long value)
{
	return middle(value) + value;
}

FRAME static void calls_briefly(void)
{
	ready();
	for (;;)
		rounds = outer(rounds) & 0xff;
}

// Once as code, just below the loaded copy, and once more by the loader.
FRAME static void maps_libc_again(void)
{
#ifdef __GLIBC__
	Dl_info libc;
	CHECK(dladdr(stdout, &libc));
	int fd = open(libc.dli_fname, O_RDONLY);
	CHECK(mmap(NULL, lseek(fd, 0, SEEK_END), PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0) !=
	      MAP_FAILED);
	void *copy = dlmopen(LM_ID_NEWLM, libc.dli_fname, RTLD_NOW);
	CHECK(copy);
	void (*sort)(void *, size_t, size_t, void *) = dlsym(copy, "qsort");
	sort((char[2]){ 0 }, 2, 1, bottom);
#endif
}

#define KIND(function)                                                                             \
	{                                                                                          \
#function, function                                                                \
	}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} kinds[] = {
		KIND(raises),
		KIND(raises_on_other_stack),
		KIND(traps),
		KIND(calls_null),
		KIND(recurses),
		KIND(has_big_frame),
		KIND(has_circular_rule),
		KIND(reads_clock),
		KIND(calls_through_plt),
		KIND(calls_briefly),
		KIND(maps_libc_again),
	};
	spins = argument(argc, argv, 2, 0);
	depth = argument(argc, argv, 3, 0);
	for (size_t i = 0; argc > 1 && i < sizeof kinds / sizeof *kinds; i++)
		if (!strcmp(argv[1], kinds[i].name))
			kinds[i].run();
	return 1;
}
