// Hangs in which the deepest call that has not returned is not the one to look at.
#include "scenario.h"

FRAME static void start_helper(void)
{
	if (vfork() == 0) // NOLINT(*.vfork): its wait is the point.
		_exit(poll(&(struct pollfd){ STDIN_FILENO, POLLIN, 0 }, 1, -1)); // NOLINT(*.Vfork)
	sink++;
}

// Its loop begins at its first instruction.
static void on_signal(int number)
{
	while (!released)
		;
}

static void handler(void)
{
	signal(SIGUSR1, on_signal);
	kill(getpid(), SIGUSR1);
}

__attribute__((always_inline)) static inline void await_flag(void)
{
	while (!released)
		;
}

static void inlined(void)
{
	await_flag();
	sink++;
}

MAIN({ "vfork", start_helper }, SCENARIO(handler), SCENARIO(inlined))
