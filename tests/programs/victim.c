// The soak's target. It forks, execs, exits, loads libraries, takes signals and keeps entering
// calls that a stop would spoil, some of them after long computing, and counts every harm it can
// see. One thread only computes, and is the one that pmpd may stop by default.
// After a line on stdin, every thread must finish its turn; then it prints "NAME COUNT" lines.
#include "program.h"
#include <dlfcn.h>
#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>

enum {
	CHILD_STATUS = 42,
	FIRST_CALLS = 20,
	WRITE_SIZE = 256 * 1024,
};

static atomic_long calls, interrupted, short_writes, sent, received, children, dead_children;
static atomic_size_t started;
static atomic_bool finished;
static int epoll_fd, zeros, timed_socket[2], drain[2], stream[2];
static pthread_t receiver;
static _Thread_local unsigned seed;

static void work_a_while(void)
{
	burn(rand_r(&seed) % 200000);
}

static void check_call(long result)
{
	interrupted += result < 0 && errno == EINTR;
	calls++;
}

static void in_epoll_wait(void)
{
	struct epoll_event event;
	check_call(epoll_wait(epoll_fd, &event, 1, 1));
}

static void in_sigtimedwait(void)
{
	sigset_t set;
	sigemptyset(&set);
	sigaddset(&set, SIGUSR1);
	check_call(sigtimedwait(&set, NULL, &(struct timespec){ .tv_nsec = 200000 }));
}

static void in_timed_recv(void)
{
	char byte;
	check_call(recv(timed_socket[0], &byte, 1, 0));
}

static void check_transfer(ssize_t moved)
{
	check_call(moved);
	short_writes += moved >= 0 && moved < WRITE_SIZE;
}

static void in_large_write(void)
{
	static char block[WRITE_SIZE];
	check_transfer(write(drain[1], block, sizeof block));
}

// The kernel's counts of I/O leave this one out.
static void in_large_send(void)
{
	static char block[WRITE_SIZE];
	check_transfer(send(stream[1], block, sizeof block, 0));
}

// This one never blocks, and is cut short all the same.
static void in_large_read(void)
{
	static char block[WRITE_SIZE];
	check_transfer(read(zeros, block, sizeof block));
	if (rand_r(&seed) % 8 == 0)
		usleep(5000);
}

static void *keep_draining(void *fd)
{
	static char block[WRITE_SIZE];
	while (read(*(int *)fd, block, sizeof block) != 0)
		usleep(200);
	return NULL;
}

static void send_signal(void)
{
	sent += pthread_sigqueue(receiver, SIGRTMIN, (union sigval){ 0 }) == 0;
	usleep(200);
}

static void count_signal(int number)
{
	received++;
}

// The threads that are always running leave most of the CPU to the others, and to pmpd.
static void be_nice(void)
{
	setpriority(PRIO_PROCESS, 0, 15);
}

static void *take_signals(void *unused)
{
	be_nice();
	for (;;)
		burn(1000);
	return NULL;
}

static void fork_and_exec(void)
{
	int status;
	pid_t child = fork();
	CHECK(child >= 0);
	if (child == 0) {
		execl("/proc/self/exe", "victim", "child", NULL);
		_exit(1);
	}
	while (waitpid(child, &status, 0) != child)
		check_call(-1);
	children++;
	dead_children += !WIFEXITED(status) || WEXITSTATUS(status) != CHILD_STATUS;
}

static void *load_library(void *unused)
{
	void *library = dlopen("libm.so.6", RTLD_NOW);
	CHECK(library);
	burn(500000);
	dlclose(library);
	return NULL;
}

static void start_loader(void)
{
	pthread_join(start_thread("loader", load_library, NULL), NULL);
	usleep(2000);
}

static struct activity {
	const char *name;
	void (*turn)(void);
	bool is_slow; // It computes for tens of milliseconds between calls.
	unsigned seed;
	pthread_t thread;
} activities[] = {
	{ "epoll_wait", in_epoll_wait },
	{ "sigtimedwait", in_sigtimedwait },
	{ "recv", in_timed_recv },
	{ "write", in_large_write },
	{ "sender", send_signal },
	{ "forker", fork_and_exec },
	{ "starter", start_loader },
	{ "read", in_large_read },
	{ "slow_write", in_large_write, true },
	{ "slow_send", in_large_send, true },
	{ "slow_epoll_wait", in_epoll_wait, true },
};

static void *repeat(void *data)
{
	struct activity *activity = data;
	seed = activity->seed;
	// Nothing can tell that a thread will make a call that it has never made.
	for (int i = 0; i < FIRST_CALLS; i++)
		activity->turn();
	started++;
	if (activity->is_slow)
		be_nice();
	while (!finished) {
		for (int i = activity->is_slow ? rand_r(&seed) % 1000 : 0; i >= 0 && !finished; i--)
			work_a_while();
		activity->turn();
	}
	return NULL;
}

static void *compute(void *unused)
{
	for (;;)
		burn(1000);
	return NULL;
}

// Some children live long enough to be found by a pmpd that follows forks.
static int be_child(void)
{
	for (int turns = getpid() % 8 ? 20 : 300; turns > 0; turns--) {
		work_a_while();
		usleep(1000);
	}
	return CHILD_STATUS;
}

static void prepare(void)
{
	struct timeval timeout = { .tv_usec = 1000 };
	epoll_fd = epoll_create1(0);
	CHECK(pipe(drain) == 0 && socketpair(AF_UNIX, SOCK_STREAM, 0, timed_socket) == 0);
	CHECK(setsockopt(timed_socket[0], SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout) == 0);
	CHECK(sigaction(SIGRTMIN, &(struct sigaction){ .sa_handler = count_signal }, NULL) == 0);
	receiver = start_thread("receiver", take_signals, NULL);
	CHECK((zeros = open("/dev/zero", O_RDONLY)) >= 0);
	CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, stream) == 0);
	start_thread("drain", keep_draining, &drain[0]);
	start_thread("drain", keep_draining, &stream[0]);
	start_thread("compute", compute, NULL);
}

static void report(void)
{
	for (int tries = 0; received != sent && tries < 5000; tries++)
		usleep(1000);
	printf("fragile_calls %ld\nsignals %ld\nchildren %ld\n", calls, sent, children);
	printf("EINTRs %ld\nshort_writes %ld\n", interrupted, short_writes);
	printf("lost_signals %ld\ndead_targets %ld\n", labs(sent - received), dead_children);
}

int main(int argc, char **argv)
{
	const size_t count = sizeof activities / sizeof *activities;
	if (argc > 1 && strcmp(argv[1], "child") == 0)
		return be_child();
	prepare();
	for (size_t i = 0; i < count; i++) {
		activities[i].seed = argument(argc, argv, 1, 0) + i;
		activities[i].thread = start_thread(activities[i].name, repeat, &activities[i]);
	}
	while (started < count)
		usleep(1000);
	ready();
	await_line();
	finished = true;
	for (size_t i = 0; i < count; i++)
		pthread_join(activities[i].thread, NULL);
	report();
	return 0;
}
