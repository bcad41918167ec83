// Two threads that take two mutexes in opposite orders, and one that waits behind them.
// The main thread sleeps, or with the argument "crash" calls through a null pointer after a line.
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

FRAME static void serve(void (*hook)(void))
{
	await_line();
	hook();
}

int main(int argc, char **argv)
{
	pthread_barrier_init(&holding, NULL, 4);
	start_thread("debit", debit, NULL);
	start_thread("credit", credit, NULL);
	start_thread("audit", audit, NULL);
	ready_to_lock();
	ready();
	serve(argc > 1 && !strcmp(argv[1], "crash") ? NULL : ready);
	return 0;
}
