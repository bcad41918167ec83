// Variables of many types with known values, and loops that never end.
//
//	variables sleep     holds them all, asleep
//	variables forget    spins, having forgotten to advance j
//	variables inlined   the same, in a function that is inlined
//	variables retry     sleeps and tries again, having forgotten to count its failures
//	variables globals   spins, counting in a global, on a flag that nobody sets
#include <fcntl.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define KEEP(x) __asm__ volatile("" : : "r"(x) : "memory")

enum colour {
	RED,
	GREEN = 5,
	BLUE = -2
};

struct point {
	int x, y;
};

struct job {
	struct point at;
	unsigned ready : 1;
	int level : 5;
	const char *owner;
};

static inline __attribute__((always_inline)) void nap(int seconds)
{
	int rounds = seconds + 1;
	puts("ready");
	fflush(stdout);
	sleep(seconds);
	KEEP(&rounds);
	KEEP(seconds);
}

__attribute__((noinline)) static void hold(int count, const char *secret, struct point *origin)
{
	static int calls = 41;
	int negative = -count, numbers[3] = { count, 2, 3 };
	uint64_t large = UINT64_MAX - count;
	double ratio = count / 8.0;
	float small = 0.1F;
	bool flag = count > 0;
	char letter = 'q', buffer[16] = "a\"b\n";
	enum colour colour = BLUE;
	struct job job = { { count, -4 }, 1, -3, "ann" };
	struct job *none = NULL;
	int unused = getpid();
	calls++;
	void *all[] = { &calls, &negative, numbers, &large,  &ratio, &small,
			&flag,  &letter,   buffer,  &colour, &job,   &none };
	KEEP(all);
	(void)unused;
	nap(count * 100);
	KEEP(secret);
	KEEP(origin);
	int later = count;
	KEEP(later);
}

static inline __attribute__((always_inline)) long scan(const int *items, long limit)
{
	long i = 0, j = 0;
	while (j < limit) {
		if (items[j] == 7)
			j++;
		i++;
		KEEP(i);
	}
	return i;
}

__attribute__((noinline)) static long forget(const int *items, long limit)
{
	long i = 0, j = 0;
	int unused = getpid();
	(void)unused;
	while (j < limit) {
		if (items[j] == 7)
			j++;
		i++;
		KEEP(i);
	}
	return i;
}

__attribute__((noinline)) static void retry(const char *path, int most)
{
	for (int tries = 0, failures = 0; failures < most; tries++) {
		if (open(path, O_CREAT | O_EXCL | O_WRONLY, 0600) >= 0)
			return;
		usleep(50000);
	}
}

volatile bool done;
static volatile long spins, waits;

static inline __attribute__((always_inline)) void await_done(void)
{
	static volatile int rounds;
	waits++;
	while (!done) {
		spins++;
		rounds++;
	}
}

int main(int argc, char **argv)
{
	int items[] = { 7, 7, argc, 7, 7, 7, 7, 7 };
	if (!strcmp(argv[1], "sleep"))
		hold(argc * 6, getenv("SECRET"), &(struct point){ 3, argc });
	puts("ready");
	fflush(stdout);
	if (!strcmp(argv[1], "retry"))
		retry(argv[0], argc);
	if (!strcmp(argv[1], "globals"))
		await_done();
	if (!strcmp(argv[1], "inlined"))
		return scan(items, argc + 5) == 1;
	return forget(items, argc + 5) == 1;
}
