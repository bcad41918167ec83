// Programs whose health is known. Each file is run as `NAME SCENARIO`, and cases.txt has the
// right answers.
#pragma once
#include "../program.h"
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/socket.h>

struct scenario {
	const char *name;
	void (*run)(void);
};

// clang-format off
#define SCENARIO(function) { #function, function }
// clang-format on

static volatile int released; // Nothing ever sets it.
static volatile unsigned long sink;

static inline void *run_body(void *body)
{
	((void (*)(void))body)();
	return NULL;
}

static inline pthread_t spawn(void (*body)(void))
{
	return start_thread("worker", run_body, (void *)body);
}

static inline void spawn_many(int count, void (*body)(void))
{
	for (int i = 0; i < count; i++)
		spawn(body);
}

static inline void rest(void)
{
	while (!released)
		pause();
}

static inline void log_progress(void)
{
	static int fd;
	fd = fd ? fd : open("/dev/null", O_WRONLY);
	CHECK(write(fd, "done\n", 5) == 5);
}

static inline void connect_pair(int ends[2])
{
	CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
}

// Whether the test has sent a line, which it does once pmpd has watched for a while.
static inline bool is_cued(int patience_ms)
{
	struct pollfd input = { STDIN_FILENO, POLLIN, 0 };
	return poll(&input, 1, patience_ms) > 0;
}

// A server's main loop: idle until the cue, and then never without work.
__attribute__((unused)) FRAME static void serve(void (*handle)(void))
{
	for (bool has_work = false; !released;)
		if (has_work)
			handle();
		else
			has_work = is_cued(20);
}

static inline int run_scenario(const struct scenario *all, size_t count, const char *name)
{
	for (size_t i = 0; name && i < count; i++)
		if (strcmp(all[i].name, name) == 0) {
			ready();
			all[i].run();
			return 0;
		}
	fputs("no such scenario\n", stderr);
	return 2;
}

#define MAIN(...)                                                                                  \
	int main(int argc, char **argv)                                                            \
	{                                                                                          \
		static const struct scenario all[] = { __VA_ARGS__ };                              \
		return run_scenario(all, sizeof all / sizeof *all, argv[1]);                       \
	}
