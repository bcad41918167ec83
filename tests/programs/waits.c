// Threads and processes that wait for each other. The first argument names a scene, and each prints
// the ids that a test needs, as "role id", and then "ready".
#include "program.h"
#include <arpa/inet.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <poll.h>
#include <semaphore.h>
#include <sys/epoll.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <sys/wait.h>

static const char *variant = "";
static pthread_mutex_t ledger_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t table_lock = PTHREAD_RWLOCK_INITIALIZER;
static struct {
	long balance;
	pthread_mutex_t lock;
} accounts[3];
static pthread_barrier_t all_hold;
static sem_t taken;

static bool is(const char *word)
{
	return strstr(variant, word);
}

static void tell(const char *role, long id)
{
	dprintf(STDOUT_FILENO, "%s %ld\n", role, id);
}

static void *rest(void *unused)
{
	for (;;)
		pause();
	return NULL;
}

static void init_mutex(pthread_mutex_t *mutex)
{
	pthread_mutexattr_t kind;
	pthread_mutexattr_init(&kind);
	pthread_mutexattr_settype(&kind, is("recursive")    ? PTHREAD_MUTEX_RECURSIVE
					 : is("errorcheck") ? PTHREAD_MUTEX_ERRORCHECK
					 : is("adaptive")   ? PTHREAD_MUTEX_ADAPTIVE_NP
							    : PTHREAD_MUTEX_NORMAL);
	if (is("robust"))
		pthread_mutexattr_setrobust(&kind, PTHREAD_MUTEX_ROBUST);
	if (is("inherit"))
		pthread_mutexattr_setprotocol(&kind, PTHREAD_PRIO_INHERIT);
	if (is("shared"))
		pthread_mutexattr_setpshared(&kind, PTHREAD_PROCESS_SHARED);
	pthread_mutex_init(mutex, &kind);
}

static FRAME void take(pthread_mutex_t *mutex)
{
	struct timespec deadline = { time(NULL) + 3600 };
	if (is("stdio"))
		flockfile(stderr);
	else if (is("rwlock"))
		pthread_rwlock_wrlock(&table_lock);
	else if (is("timed") ? pthread_mutex_timedlock(mutex, &deadline)
			     : pthread_mutex_lock(mutex))
		abort();
}

static void *hold(void *mutex)
{
	take(mutex);
	tell("owner", gettid());
	sem_post(&taken);
	return is("exits") ? NULL : rest(NULL);
}

static void *want(void *mutex)
{
	if (is("reader"))
		pthread_rwlock_rdlock(&table_lock);
	else
		take(mutex);
	return rest(NULL);
}

static void held(void)
{
	init_mutex(&ledger_lock);
	pthread_t owner = start_thread("worker", hold, &ledger_lock);
	sem_wait(&taken);
	if (is("exits"))
		pthread_join(owner, NULL);
	ready();
	want(&ledger_lock);
}

static void held_by_child(void)
{
	pthread_mutex_t *mutex = mmap(NULL, sizeof *mutex, PROT_READ | PROT_WRITE,
				      MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	init_mutex(mutex);
	if (!fork())
		hold(mutex);
	while (!*(volatile int *)&mutex->__data.__owner)
		usleep(1000);
	ready();
	want(mutex);
}

// The lock changes hands once on a line of input, and only the new owner is woken.
static void *take_in_turn(void *unused)
{
	take(&ledger_lock);
	tell("next", gettid());
	await_line();
	exit(0);
}

static void handover(void)
{
	take(&ledger_lock);
	for (int i = 0; i < 3; i++)
		start_thread("worker", take_in_turn, NULL);
	ready();
	await_line();
	pthread_mutex_unlock(&ledger_lock);
	rest(NULL);
}

static void *transfer(void *index)
{
	take(&accounts[(long)index].lock);
	pthread_barrier_wait(&all_hold);
	take(&accounts[((long)index + 1) % 3].lock);
	return NULL;
}

// Three on the cycle, one behind it, and the main thread joining.
static void ring(void)
{
	pthread_barrier_init(&all_hold, NULL, 4);
	pthread_t last = 0;
	for (long i = 0; i < 3; i++)
		last = start_thread("worker", transfer, (void *)i);
	pthread_barrier_wait(&all_hold);
	start_thread("worker", want, &accounts[0].lock);
	ready();
	pthread_join(last, NULL);
}

static void join_holding_lock(void)
{
	take(&ledger_lock);
	ready();
	pthread_join(start_thread("worker", want, &ledger_lock), NULL);
}

// A futex of the program's own, in memory that would pass for a mutex held by a live thread.
static void lookalike(void)
{
	static pthread_mutex_t word;
	start_thread("worker", hold, &ledger_lock);
	sem_wait(&taken);
	memcpy(&word, &ledger_lock, sizeof word);
	word.__data.__lock = 2;
	ready();
	syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, 2, NULL);
}

static FRAME void lock_file(const char *path, off_t byte)
{
	int fd = open(path, O_RDWR | O_CREAT, 0600);
	struct flock range = { F_WRLCK, SEEK_SET, byte, 1 };
	if (is("flock") ? flock(fd, LOCK_EX)
			: fcntl(fd, is("ofd") ? F_OFD_SETLKW : F_SETLKW, &range))
		abort();
}

static void lock_in_child(const char *role, const char *path, off_t byte, const char *then)
{
	int done[2];
	if (pipe(done) || fork()) {
		close(done[1]);
		for (char letter; read(done[0], &letter, 1) > 0;)
			;
		return;
	}
	lock_file(path, byte);
	tell(role, getpid());
	close(done[1]);
	if (then) {
		usleep(200000);
		lock_file(then, 0);
	}
	rest(NULL);
}

static void file_held(void)
{
	lock_in_child("owner", "first.lock", 0, NULL);
	if (!is("flock"))
		lock_in_child("other", "first.lock", 7, NULL);
	ready();
	lock_file("first.lock", 0);
}

static void files_crossed(void)
{
	lock_in_child("owner", "first.lock", 0, "second.lock");
	lock_file("second.lock", 0);
	ready();
	lock_file("first.lock", 0);
}

// The child fills its output pipe, which the parent reads slowly or not at all.
static void child_output(void)
{
	static char block[4096];
	int ends[2];
	if (is("socket") ? socketpair(AF_UNIX, SOCK_STREAM, 0, ends) : pipe(ends))
		abort();
	pid_t child = fork();
	close(ends[!!child]);
	while (!child && write(ends[1], block, sizeof block) > 0)
		;
	tell("child", child);
	ready();
	while (is("slow") && read(ends[0], block, 1) > 0)
		usleep(20000);
	waitpid(child, NULL, 0);
}

// vfork leaves the parent in uninterruptible sleep.
static void uninterruptible(void)
{
	ready();
	if (!vfork()) // NOLINT(clang-analyzer-security.insecureAPI.vfork)
		pause(); // NOLINT(clang-analyzer-unix.Vfork)
}

static FRAME void await_data(int fd)
{
	fd_set set = { 0 };
	struct epoll_event event = { EPOLLIN };
	int epoll = is("events") ? epoll_create1(0) : -1;
	epoll_ctl(epoll, EPOLL_CTL_ADD, fd, &event);
	while (is("events") && !epoll_wait(epoll, &event, 1, 100))
		;
	while (is("poll") && !poll(&(struct pollfd){ fd, POLLIN }, 1, 100))
		;
	do
		FD_SET(fd, &set);
	while (is("select") && !select(fd + 1, &set, NULL, NULL, &(struct timeval){ 0, 100000 }));
	close(epoll);
	if (recv(fd, &set, 1, 0) <= 0)
		exit(0);
}

static void serve(int listener)
{
	for (int fd = accept(listener, NULL, NULL); !is("deaf");) {
		await_data(fd);
		if (is("mute"))
			break;
		usleep(20000);
		send(fd, "!", 1, 0);
	}
	rest(NULL);
}

// A client and its server. With "once" the client is served and then stays connected.
static void request(void)
{
	struct sockaddr_in inet = { AF_INET, 0, { htonl(INADDR_LOOPBACK) } };
	struct sockaddr_un local = { AF_UNIX, "server.sock" };
	struct sockaddr *address = is("unix") ? (void *)&local : (void *)&inet;
	socklen_t size = is("unix") ? sizeof local : sizeof inet;
	int listener = socket(address->sa_family, SOCK_STREAM, 0);
	if (bind(listener, address, size) || listen(listener, 1) ||
	    getsockname(listener, address, &size))
		abort();
	pid_t server = fork();
	if (!server)
		serve(listener);
	close(listener);
	int fd = socket(address->sa_family, SOCK_STREAM, 0);
	if (connect(fd, address, size))
		abort();
	tell("server", server);
	tell("port", ntohs(inet.sin_port));
	ready();
	do {
		send(fd, "?", 1, 0);
		await_data(fd);
	} while (!is("once"));
	await_data(fd);
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} scenes[] = {
		{ "held", held },
		{ "held_by_child", held_by_child },
		{ "handover", handover },
		{ "ring", ring },
		{ "join_holding_lock", join_holding_lock },
		{ "lookalike", lookalike },
		{ "file_held", file_held },
		{ "files_crossed", files_crossed },
		{ "child_output", child_output },
		{ "uninterruptible", uninterruptible },
		{ "request", request },
	};
	variant = argc > 2 ? argv[2] : "";
	sem_init(&taken, 0, 0);
	for (size_t i = 0; argc > 1 && i < sizeof scenes / sizeof *scenes; i++)
		if (!strcmp(argv[1], scenes[i].name))
			scenes[i].run();
	return 2;
}
