// orders MILLISECONDS: asks a server, again and again, that takes so long to answer. Each line of
// input is a new delay.
#include "program.h"
#include <arpa/inet.h>
#include <stdatomic.h>

static atomic_long delay_ms;
static int listener;

static void *answer(void *unused)
{
	int client = accept(listener, NULL, NULL);
	for (char byte; recv(client, &byte, 1, 0) == 1;) {
		long ms = delay_ms;
		nanosleep(&(struct timespec){ ms / 1000, ms % 1000 * 1000000 }, NULL);
		CHECK(send(client, &byte, 1, 0) == 1);
	}
	return NULL;
}

static void *obey(void *unused)
{
	for (char line[32]; fgets(line, sizeof line, stdin);)
		delay_ms = strtol(line, NULL, 10);
	return NULL;
}

static FRAME void handle_order(int server)
{
	char byte = 0;
	CHECK(send(server, &byte, 1, 0) == 1 && recv(server, &byte, 1, 0) == 1);
}

int main(int argc, char **argv)
{
	struct sockaddr_in address = { AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	socklen_t size = sizeof address;
	delay_ms = argument(argc, argv, 1, 0);
	listener = socket(AF_INET, SOCK_STREAM, 0);
	CHECK(!bind(listener, (struct sockaddr *)&address, size) && !listen(listener, 1) &&
	      !getsockname(listener, (struct sockaddr *)&address, &size));
	// In a process of its own, so that the wait has an outside to end it.
	if (!fork()) {
		start_thread("obey", obey, NULL);
		answer(NULL);
		_exit(0);
	}
	int server = socket(AF_INET, SOCK_STREAM, 0);
	CHECK(!connect(server, (struct sockaddr *)&address, size));
	ready();
	for (;;) {
		handle_order(server);
		usleep(60000);
	}
}
