// Threads that sleep and will not wake.
#include "scenario.h"
#include <sys/file.h>
#include <sys/time.h>

static pthread_mutex_t index_lock = PTHREAD_MUTEX_INITIALIZER,
		       cache_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t table_lock = PTHREAD_RWLOCK_INITIALIZER;
static pthread_barrier_t both_hold_one;

FRAME static void lock_both(pthread_mutex_t *first, pthread_mutex_t *second)
{
	pthread_mutex_lock(first);
	pthread_barrier_wait(&both_hold_one);
	pthread_mutex_lock(second);
}

static void cache_then_index(void)
{
	lock_both(&cache_lock, &index_lock);
}

static void cross_plain(void)
{
	pthread_barrier_init(&both_hold_one, NULL, 2);
	spawn(cache_then_index);
	lock_both(&index_lock, &cache_lock);
}

static void cross_with(int (*set)(pthread_mutexattr_t *, int), int value)
{
	pthread_mutexattr_t kind;
	pthread_mutexattr_init(&kind);
	CHECK(set(&kind, value) == 0);
	pthread_mutex_init(&index_lock, &kind);
	pthread_mutex_init(&cache_lock, &kind);
	cross_plain();
}

static void cross_recursive(void)
{
	cross_with(pthread_mutexattr_settype, PTHREAD_MUTEX_RECURSIVE);
}

static void cross_checked(void)
{
	cross_with(pthread_mutexattr_settype, PTHREAD_MUTEX_ERRORCHECK);
}

static void cross_adaptive(void)
{
	cross_with(pthread_mutexattr_settype, PTHREAD_MUTEX_ADAPTIVE_NP);
}

static void cross_robust(void)
{
	cross_with(pthread_mutexattr_setrobust, PTHREAD_MUTEX_ROBUST);
}

static void cross_shared(void)
{
	cross_with(pthread_mutexattr_setpshared, PTHREAD_PROCESS_SHARED);
}

FRAME static void look_up(void)
{
	pthread_mutex_lock(&index_lock);
}

static void relock(void)
{
	look_up();
	look_up();
}

static void outlive_owner(void)
{
	pthread_join(spawn(look_up), NULL);
	look_up();
}

// The kernel refuses to close a cycle of these, so the holder merely sleeps.
static void behind_inheriting(void)
{
	pthread_mutexattr_t kind;
	pthread_mutexattr_init(&kind);
	pthread_mutexattr_setprotocol(&kind, PTHREAD_PRIO_INHERIT);
	pthread_mutex_init(&index_lock, &kind);
	look_up();
	spawn(look_up);
	rest();
}

FRAME static void rebuild(void)
{
	while (!released)
		;
}

static void behind_spinner(void)
{
	look_up();
	spawn_many(8, look_up);
	rebuild();
}

static void crowd_behind_sleeper(void)
{
	look_up();
	spawn_many(200, look_up);
	rest();
}

FRAME static void join_holding_lock(void)
{
	look_up();
	pthread_join(spawn(look_up), NULL);
}

FRAME static void read_table(void)
{
	pthread_rwlock_rdlock(&table_lock);
}

FRAME static void write_table(void)
{
	pthread_rwlock_wrlock(&table_lock);
}

static void behind_writer(void)
{
	write_table();
	spawn_many(2, read_table);
	rest();
}

static void behind_reader(void)
{
	read_table();
	spawn(write_table);
	rest();
}

FRAME static void look_up_patiently(void)
{
	struct timespec deadline;
	do {
		int64_t end_ns = now_ns(CLOCK_REALTIME) + 100000000;
		deadline = (struct timespec){ end_ns / 1000000000, end_ns % 1000000000 };
	} while (pthread_mutex_timedlock(&index_lock, &deadline));
}

static void woken_by_timeouts(void)
{
	look_up();
	spawn(look_up_patiently);
	rest();
}

// Through a pointer, since compilers and linters rightly object to a lock in a signal handler.
static void (*volatile lock_again)(void) = look_up;

static void on_signal(int number)
{
	if (number == SIGUSR1)
		lock_again();
	sink++;
}

static void woken_by_signals(void)
{
	signal(SIGALRM, on_signal);
	setitimer(ITIMER_REAL, &(struct itimerval){ { 0, 100000 }, { 0, 100000 } }, NULL);
	outlive_owner();
}

FRAME static void lock_file_patiently(void)
{
	for (int fd = open("lock", O_RDONLY); flock(fd, LOCK_EX);)
		;
}

static int self_pipe[2];

static void tell_self(int number)
{
	char byte = 0;
	sink = write(self_pipe[1], &byte, 1) + read(self_pipe[0], &byte, 1);
}

// As a PostgreSQL backend that waits for a row is woken by its timers.
static void woken_through_a_pipe(void)
{
	CHECK(pipe(self_pipe) == 0);
	sigaction(SIGALRM, &(struct sigaction){ .sa_handler = tell_self }, NULL);
	while (!is_cued(20))
		;
	setitimer(ITIMER_REAL, &(struct itimerval){ { 0, 700000 }, { 0, 700000 } }, NULL);
	flock(open("lock", O_RDONLY | O_CREAT, 0600), LOCK_EX);
	lock_file_patiently();
}

static void lock_in_handler(void)
{
	signal(SIGUSR1, on_signal);
	look_up();
	raise(SIGUSR1);
}

FRAME static void lock_file_twice(void)
{
	for (int i = 0; i < 2; i++)
		flock(open("lock", O_RDONLY | O_CREAT, 0600), LOCK_EX);
}

FRAME static void fill(int fd)
{
	static const char block[4096];
	while (write(fd, block, sizeof block) > 0)
		;
}

static void fill_pipe(void)
{
	int ends[2];
	CHECK(pipe(ends) == 0);
	fill(ends[1]);
}

static void fill_socket(void)
{
	int ends[2];
	connect_pair(ends);
	fill(ends[1]);
}

FRAME static void suspend(void)
{
	raise(SIGSTOP);
}

FRAME static void ask_backend(void)
{
	int ends[2];
	char reply;
	connect_pair(ends);
	CHECK(send(ends[0], "?", 1, 0) == 1 && recv(ends[0], &reply, 1, 0) == 1);
}

static void unanswered_request(void)
{
	serve(ask_backend);
}

FRAME static void await_result(void)
{
	static pthread_cond_t done = PTHREAD_COND_INITIALIZER;
	pthread_mutex_lock(&cache_lock);
	while (!released)
		pthread_cond_wait(&done, &cache_lock);
}

static void lost_wakeup_in_request(void)
{
	serve(await_result);
}

static void use_index(void)
{
	for (; !released; usleep(10000)) {
		look_up();
		pthread_mutex_unlock(&index_lock);
	}
}

// Each line from the test releases, or takes again, the lock that a worker keeps wanting.
static void on_and_off(void)
{
	spawn(use_index);
	for (; !released; await_line()) {
		look_up();
		await_line();
		pthread_mutex_unlock(&index_lock);
	}
}

MAIN(SCENARIO(on_and_off), SCENARIO(cross_plain), SCENARIO(cross_recursive),
     SCENARIO(cross_checked), SCENARIO(cross_adaptive), SCENARIO(cross_robust),
     SCENARIO(cross_shared), SCENARIO(relock), SCENARIO(outlive_owner), SCENARIO(behind_inheriting),
     SCENARIO(behind_spinner), SCENARIO(crowd_behind_sleeper), SCENARIO(join_holding_lock),
     SCENARIO(behind_writer), SCENARIO(behind_reader), SCENARIO(woken_by_timeouts),
     SCENARIO(woken_by_signals), SCENARIO(woken_through_a_pipe), SCENARIO(lock_in_handler),
     SCENARIO(lock_file_twice), SCENARIO(fill_pipe), SCENARIO(fill_socket), SCENARIO(suspend),
     SCENARIO(unanswered_request), SCENARIO(lost_wakeup_in_request))
