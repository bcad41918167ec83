// Programs that are well, though each looks like a hang in some way.
#include "scenario.h"
#include <semaphore.h>
#include <setjmp.h>
#include <sys/epoll.h>
#include <sys/wait.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t filled = PTHREAD_COND_INITIALIZER;
static int queued, ends[2];

FRAME static void job(void)
{
	burn(10000000);
}

// A pool must keep up on a loaded machine too: one that has never slept has no home.
FRAME static void small_job(void)
{
	burn(300000);
}

FRAME static void take_jobs(void)
{
	while (!released) {
		pthread_mutex_lock(&lock);
		while (!queued)
			pthread_cond_wait(&filled, &lock);
		queued--;
		pthread_mutex_unlock(&lock);
		small_job();
	}
}

static void add_jobs(int count)
{
	pthread_mutex_lock(&lock);
	queued += count;
	pthread_cond_broadcast(&filled);
	pthread_mutex_unlock(&lock);
}

static void idle_pool(void)
{
	spawn_many(16, take_jobs);
	rest();
}

static void working_pool(void)
{
	spawn_many(4, take_jobs);
	for (; !released; usleep(40000))
		add_jobs(1);
}

// From the cue on, the worker never sleeps or does I/O again.
static void backlogged_pool(void)
{
	spawn(take_jobs);
	while (!is_cued(30))
		add_jobs(1);
	add_jobs(1000000);
	rest();
}

FRAME static void idle_epoll(void)
{
	struct epoll_event event;
	for (int fd = epoll_create1(0); !released;)
		epoll_wait(fd, &event, 1, -1);
}

static void ticker(void)
{
	while (!released)
		usleep(200000);
}

static void quick_jobs(void)
{
	for (; !released; log_progress())
		job();
}

FRAME static void slow_job(void)
{
	for (int64_t end_ns = now_ns(CLOCK_MONOTONIC) + 800000000;
	     now_ns(CLOCK_MONOTONIC) < end_ns;)
		burn(1000000);
}

static void slow_jobs(void)
{
	for (; !released; log_progress())
		slow_job();
}

static void take_turns(void)
{
	for (; !released; usleep(500)) {
		pthread_mutex_lock(&lock);
		usleep(5000);
		pthread_mutex_unlock(&lock);
	}
}

static void contended(void)
{
	spawn_many(6, take_turns);
	rest();
}

FRAME static void streaming(void)
{
	static char block[65536];
	for (int fd = open("/dev/zero", O_RDONLY); read(fd, block, sizeof block) > 0;)
		burn(1000000);
}

static void joining(void)
{
	pthread_join(spawn(quick_jobs), NULL);
}

// Sockets do not show in /proc/PID/io.
static void datagrams(void)
{
	char message[64] = "";
	CHECK(socketpair(AF_UNIX, SOCK_DGRAM, 0, ends) == 0);
	while (send(ends[0], message, sizeof message, 0) > 0)
		sink = recv(ends[1], message, sizeof message, 0);
}

static void drain(void)
{
	char block[4096];
	for (; read(ends[1], block, sizeof block) > 0; usleep(20000))
		;
}

// It is almost never seen in send().
static void compute_then_send(void)
{
	connect_pair(ends);
	spawn(drain);
	do
		burn(20000000);
	while (send(ends[0], "result", 6, 0) > 0);
}

static void saturated(void)
{
	serve(job);
}

// The call watch needs about four of these to find the call that returns.
FRAME static void sleepy_request(void)
{
	usleep(250000);
}

// It is in the same sleep in every sample, and never back in its own wait.
static void back_to_back(void)
{
	serve(sleepy_request);
}

FRAME static void await_database(void)
{
	while (!is_cued(20))
		;
}

// Where it slept at first is not its main loop.
static void start_up_then_idle(void)
{
	await_database();
	idle_epoll();
}

static void start_up_then_work(void)
{
	await_database();
	streaming();
}

FRAME static void await_deadline(bool has_deadline)
{
	if (has_deadline)
		usleep(20000);
	else
		poll(NULL, 0, -1);
}

static void timers_run_out(void)
{
	while (!released)
		await_deadline(!is_cued(0));
}

static void warm_up_then_serve(void)
{
	slow_job();
	ticker();
}

FRAME static void answer_requests(void)
{
	for (char byte; recv(ends[1], &byte, 1, 0) == 1;) {
		burn(100000);
		send(ends[1], &byte, 1, 0);
	}
}

static void ask(long requests)
{
	char byte = '?';
	await_database();
	for (; requests--; usleep(10000))
		CHECK(send(ends[0], &byte, 1, 0) == 1 && recv(ends[0], &byte, 1, 0) == 1);
	rest();
}

static void accept_connections(void)
{
	serve(answer_requests);
}

// One call from the main loop lasts as long as the connection.
static void long_connection(void)
{
	connect_pair(ends);
	spawn(accept_connections);
	ask(1000000);
}

// The last thing it did was to send, as with a client that gets no reply.
static void kept_alive(void)
{
	connect_pair(ends);
	spawn(accept_connections);
	ask(30);
}

static void slow_reader(void)
{
	static const char block[4096];
	int pipe_ends[2];
	CHECK(pipe(pipe_ends) == 0);
	ends[1] = pipe_ends[0];
	spawn(drain);
	while (write(pipe_ends[1], block, sizeof block) > 0)
		;
}

static void supervisor(void)
{
	if (fork() == 0)
		ticker();
	wait(NULL);
}

static void idle_semaphore(void)
{
	sem_t work;
	sem_init(&work, 0, 0);
	sem_wait(&work);
}

static jmp_buf main_loop;

FRAME static void reject(void)
{
	job();
	longjmp(main_loop, 1);
}

// No request ever returns.
static void rejecting(void)
{
	while (!released) {
		usleep(5000);
		if (!setjmp(main_loop))
			reject();
	}
}

static void short_lived_threads(void)
{
	while (!released)
		pthread_join(spawn(job), NULL);
}

MAIN(SCENARIO(timers_run_out), SCENARIO(idle_pool), SCENARIO(working_pool),
     SCENARIO(backlogged_pool), SCENARIO(idle_epoll), SCENARIO(ticker), SCENARIO(quick_jobs),
     SCENARIO(slow_jobs), SCENARIO(contended), SCENARIO(streaming), SCENARIO(joining),
     SCENARIO(datagrams), SCENARIO(compute_then_send), SCENARIO(saturated), SCENARIO(back_to_back),
     SCENARIO(start_up_then_idle), SCENARIO(start_up_then_work), SCENARIO(warm_up_then_serve),
     SCENARIO(long_connection), SCENARIO(kept_alive), SCENARIO(slow_reader), SCENARIO(supervisor),
     SCENARIO(idle_semaphore), SCENARIO(rejecting), SCENARIO(short_lived_threads))
