// Threads that run and get nowhere.
#include "scenario.h"
#include <sched.h>
#include <setjmp.h>
#include <sys/time.h>

static volatile int parents[] = { 1, 2, 2 }, seen[3];

FRAME static int parent_of(int node)
{
	return parents[node];
}

FRAME static bool was_seen(int node)
{
	return seen[node];
}

// The top of its stack keeps changing.
FRAME static void find_root(void)
{
	for (int node = 0; !was_seen(node);)
		node = parent_of(node);
}

FRAME static void poll_flag(void)
{
	while (!released)
		;
}

FRAME static void miss_bound(void)
{
	for (unsigned long i = 0, end = sink | 1; i != end; i += 2)
		sink = i;
}

FRAME static unsigned long count_paths(int depth)
{
	return depth ? (sink = count_paths(depth - 1) + count_paths(depth - 1) + 1) : sink;
}

static void branch_out(void)
{
	sink = count_paths(64);
}

FRAME static void walk_ring(void)
{
	static struct link {
		struct link *volatile next;
	} ring[] = { { &ring[1] }, { &ring[2] }, { &ring[0] } };
	for (const struct link *link = ring; link;)
		link = link->next;
}

FRAME static void retry_read(void)
{
	int ends[2];
	char byte;
	CHECK(pipe2(ends, O_NONBLOCK) == 0);
	while (read(ends[0], &byte, 1) < 0)
		;
}

FRAME static void ignore_hangup(void)
{
	int ends[2];
	char byte;
	connect_pair(ends);
	close(ends[1]);
	while (recv(ends[0], &byte, 1, 0) == 0)
		;
}

FRAME static void refine(void)
{
	burn(10000000);
}

// Nearly every sample is in refine(), which keeps returning.
FRAME static void iterate(void)
{
	while (!released)
		refine();
}

FRAME static void retry_aloud(void)
{
	while (!released) {
		refine();
		log_progress();
	}
}

static void spin_in_request(void)
{
	serve(poll_flag);
}

static void log_in_request(void)
{
	serve(retry_aloud);
}

static void tick(void)
{
	while (!released)
		usleep(200000);
}

static void one_among_many(void)
{
	spawn_many(180, rest);
	spawn_many(20, tick);
	spawn(find_root);
	rest();
}

static void on_signal(int number)
{
	if (number == SIGUSR1)
		poll_flag();
	sink = 0;
}

static void spin_in_handler(void)
{
	signal(SIGUSR1, on_signal);
	raise(SIGUSR1);
}

static void spin_under_timer(void)
{
	signal(SIGALRM, on_signal);
	setitimer(ITIMER_REAL, &(struct itimerval){ { 0, 10000 }, { 0, 10000 } }, NULL);
	poll_flag();
}

FRAME static void descend(int depth)
{
	if (depth)
		descend(depth - 1);
	else
		poll_flag();
	sink++;
}

static void spin_deep_down(void)
{
	descend(500);
}

// Slowly enough to stay within the stack for minutes.
FRAME static void recurse(void)
{
	burn(4000000);
	if (!released)
		recurse();
	sink++;
}

FRAME static void churn_heap(void)
{
	while (!released) {
		void *volatile block = malloc(100);
		free(block);
	}
}

static jmp_buf retry;

FRAME static void give_up(void)
{
	longjmp(retry, 1);
}

FRAME static void jump_back(void)
{
	setjmp(retry);
	if (!released)
		give_up();
}

// Its progress is in a floating-point register alone.
FRAME static void sum_series(void)
{
	double sum = (double)sink;
	while (sum < 1e15)
		sum += 0.5;
	sink = (unsigned long)sum;
}

// Its progress is in the upper half of a vector register alone.
#ifdef __aarch64__
FRAME static void sum_widely(void)
{
	__asm__ volatile(".arch_extension sve; index z1.d, #-1, #1; smax z1.d, z1.d, #0\n"
			 "dup z0.d, #0; 1: add z0.d, z0.d, z1.d; b 1b" ::
				 : "v0", "v1");
}
#else
__attribute__((target("avx"))) FRAME static void sum_widely(void)
{
	__asm__ volatile("vmovupd %0, %%ymm1; vxorpd %%ymm0, %%ymm0, %%ymm0\n"
			 "1: vaddpd %%ymm1, %%ymm0, %%ymm0; jmp 1b"
			 :
			 : "m"((const double[4]){ 0, 0, 0, 0.5 })
			 : "xmm0", "xmm1");
}
#endif

// At this size a float no longer changes when 1 is added.
FRAME static void lose_precision(void)
{
	float count = (float)sink;
	while (count < 1e9F)
		count += 1;
	sink = (unsigned long)count;
}

FRAME static void yield_for_flag(void)
{
	while (!released)
		sched_yield();
}

FRAME static void relock_spinlock(void)
{
	pthread_spinlock_t lock;
	pthread_spin_init(&lock, PTHREAD_PROCESS_PRIVATE);
	pthread_spin_lock(&lock);
	pthread_spin_lock(&lock);
}

MAIN(SCENARIO(find_root), SCENARIO(poll_flag), SCENARIO(miss_bound), SCENARIO(branch_out),
     SCENARIO(walk_ring), SCENARIO(retry_read), SCENARIO(ignore_hangup), SCENARIO(iterate),
     SCENARIO(spin_in_request), SCENARIO(log_in_request), SCENARIO(one_among_many),
     SCENARIO(spin_in_handler), SCENARIO(spin_under_timer), SCENARIO(spin_deep_down),
     SCENARIO(recurse), SCENARIO(churn_heap), SCENARIO(jump_back), SCENARIO(sum_series),
     SCENARIO(sum_widely), SCENARIO(lose_precision), SCENARIO(yield_for_flag),
     SCENARIO(relock_spinlock))
