// 50 threads that are never seen twice in the same stack, each 200 frames deep.
#include "program.h"

static volatile int steps;

static FRAME void wander(unsigned *seed, int depth)
{
	if (!depth) {
		usleep(15000);
	} else if (rand_r(seed) & 64) {
		wander(seed, depth - 1);
		steps += 1;
	} else {
		wander(seed, depth - 1);
		steps += 2;
	}
}

static void *run(void *unused)
{
	for (unsigned seed = (uintptr_t)pthread_self();;)
		wander(&seed, 200);
	return NULL;
}

int main(void)
{
	for (int i = 0; i < 50; i++)
		pthread_create(&(pthread_t){ 0 }, NULL, run, NULL);
	ready();
	await_line();
}
