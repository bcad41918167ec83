// alternates CALL: computes for 50 ms, makes one call that a stop would spoil, and so on.
#include "program.h"
#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/socket.h>

static char block[256 * 1024];

static void *drain(void *fd)
{
	static char sink[4096];
	while (read(*(int *)fd, sink, sizeof sink) > 0)
		;
	return NULL;
}

int main(int argc, char **argv)
{
	int ends[2], poller = epoll_create1(0), null = open("/dev/null", O_WRONLY);
	CHECK(argc == 2 && !socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
	CHECK(!setsockopt(ends[1], SOL_SOCKET, SO_SNDBUF, &(int){ 4096 }, sizeof(int)));
	// In another process, so that this one has a single thread to count stops of.
	if (!fork()) {
		close(ends[1]);
		drain(&ends[0]);
		_exit(0);
	}
	for (int round = 0;; round++) {
		if (!strcmp(argv[1], "write"))
			CHECK(write(ends[1], block, sizeof block) == sizeof block);
		else if (!strcmp(argv[1], "send"))
			CHECK(send(ends[1], block, sizeof block, 0) == sizeof block);
		else if (!strcmp(argv[1], "write_that_never_blocks"))
			CHECK(write(null, block, sizeof block) == sizeof block);
		else
			CHECK(!epoll_wait(poller, &(struct epoll_event){ 0 }, 1, 1));
		if (round == 20)
			ready();
		if (round >= 20)
			burn(50000000);
	}
}
