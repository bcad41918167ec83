// Two threads that take two mutexes in opposite orders, and one that waits behind them.
// After a line, the main thread crashes in the way that its argument says.
#include "program.h"

pthread_mutex_t accounts = PTHREAD_MUTEX_INITIALIZER, ledger = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t holding;

FRAME static void ready_to_lock(void)
{
	pthread_barrier_wait(&holding);
}

FRAME static void *debit(void *unused)
{
	pthread_mutex_lock(&accounts);
	ready_to_lock();
	pthread_mutex_lock(&ledger);
	return NULL;
}

FRAME static void *credit(void *unused)
{
	pthread_mutex_lock(&ledger);
	ready_to_lock();
	pthread_mutex_lock(&accounts);
	return NULL;
}

FRAME static void *audit(void *unused)
{
	ready_to_lock();
	pthread_mutex_lock(&ledger);
	return NULL;
}

FRAME static void overflow(void)
{
	volatile char frame[10000];
	frame[0] = 1;
	if (frame[0])
		overflow();
}

FRAME static void serve(void (*hook)(void))
{
	await_line();
	hook(); // NOLINT(clang-analyzer-core.CallAndMessage): the crash is the point.
}

int main(int argc, char **argv)
{
	pthread_barrier_init(&holding, NULL, 4);
	start_thread("debit", debit, NULL);
	start_thread("credit", credit, NULL);
	start_thread("audit", audit, NULL);
	ready_to_lock();
	ready();
	const char *crash = argc > 1 ? argv[1] : "";
	if (!strcmp(crash, "overflow"))
		serve(overflow);
	serve(!strcmp(crash, "wild") ? (void (*)(void))0xdead0000 : NULL);
	return 0;
}
