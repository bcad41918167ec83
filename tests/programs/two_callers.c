// two_callers ROUNDS: goes back and forth between two callers of one function, whose frame is more
// than perf copies. Each caller has a leaf of its own, so a stack that mixes them up shows.
#include "program.h"

static long rounds;

FRAME static void left_leaf(void)
{
	burn(rounds);
}

FRAME static void right_leaf(void)
{
	burn(rounds + 1);
}

FRAME static void roomy(void (*leaf)(void))
{
	volatile char room[100 * 1024];
	room[0] = 1;
	leaf();
	room[0]++;
}

FRAME static void left(void)
{
	roomy(left_leaf);
}

FRAME static void right(void)
{
	roomy(right_leaf);
}

int main(int argc, char **argv)
{
	rounds = argument(argc, argv, 1, 1000);
	ready();
	for (;;) {
		left();
		right();
	}
}
