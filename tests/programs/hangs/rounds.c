// Loops that can be judged only by what each round achieves. All begin at once, as if pmpd had come
// late, except those that serve.
#include "scenario.h"
#include <errno.h>
#include <netinet/in.h>
#include <sys/resource.h>
#include <sys/stat.h>

#define PAUSE_US 100000
#define MISSING "/nonexistent/pmp/ready"

// A port that is taken, and refuses unless it `listens`.
static int bind_port(struct sockaddr_in *address, bool listens)
{
	socklen_t size = sizeof *address;
	*address = (struct sockaddr_in){ AF_INET, .sin_addr = { htonl(INADDR_LOOPBACK) } };
	int fd = socket(AF_INET, SOCK_STREAM, 0);
	CHECK(!bind(fd, (struct sockaddr *)address, size) &&
	      !getsockname(fd, (struct sockaddr *)address, &size) && (!listens || !listen(fd, 64)));
	return fd;
}

// With a timeout, as most libraries do it.
FRAME static bool can_connect(struct sockaddr_in address)
{
	struct pollfd ready = { socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0), POLLOUT };
	int error = connect(ready.fd, (struct sockaddr *)&address, sizeof address) ? errno : 0;
	if (error == EINPROGRESS && poll(&ready, 1, 1000) > 0)
		getsockopt(ready.fd, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){ sizeof error });
	close(ready.fd);
	return !error;
}

FRAME static void reconnect(void)
{
	struct sockaddr_in server;
	bind_port(&server, false);
	for (; !can_connect(server); usleep(PAUSE_US))
		fputs("trying again\n", stderr);
}

FRAME static void await_file(void)
{
	while (access(MISSING, F_OK))
		usleep(PAUSE_US);
}

FRAME static void take_marker(void)
{
	while (open("/dev/null", O_CREAT | O_EXCL, 0600) < 0)
		usleep(PAUSE_US);
}

// It counts, so its state never repeats, and it logs, so it moves data.
FRAME static void run_out_of_files(void)
{
	struct sockaddr_in server;
	int listener = bind_port(&server, true);
	CHECK(can_connect(server) && freopen("/dev/null", "w", stderr));
	CHECK(!setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 3, 3 }));
	for (long tries = 0; accept(listener, NULL, NULL) < 0; tries++)
		dprintf(STDERR_FILENO, "accept failed %ld times\n", tries);
}

static void *check_health(void *unused)
{
	struct sockaddr_in server;
	bind_port(&server, false);
	for (; !released; usleep(PAUSE_US))
		sink = can_connect(server);
	return unused;
}

static void health_thread(void)
{
	start_thread("health", check_health, NULL);
	rest();
}

FRAME static void check_two_servers(void)
{
	struct sockaddr_in down, up;
	bind_port(&down, false);
	for (int listener = bind_port(&up, true); !released; usleep(PAUSE_US))
		if (!can_connect(down) && can_connect(up))
			close(accept(listener, NULL, NULL));
}

FRAME static void flush_until_told(void)
{
	for (; access(MISSING, F_OK); usleep(PAUSE_US)) {
		int fd = open("/dev/null", O_WRONLY);
		CHECK(write(fd, "count 1\n", 8) == 8);
		close(fd);
	}
}

FRAME static void draw_until_told(void)
{
	for (; access(MISSING, F_OK); usleep(PAUSE_US / 4))
		burn(3000000);
}

FRAME static void follow_file(void)
{
	char block[64];
	for (int fd = open("/dev/null", O_RDONLY); !read(fd, block, sizeof block);)
		usleep(PAUSE_US);
}

static int ends[2];

static void read_events(void)
{
	for (char block[64]; recv(ends[1], block, sizeof block, 0) > 0;)
		;
}

FRAME static void send_events(void)
{
	while (send(ends[0], "event\n", 6, 0) > 0)
		usleep(PAUSE_US);
}

static void stream_in_request(void)
{
	connect_pair(ends);
	spawn(read_events);
	serve(send_events);
}

static volatile unsigned submitted, completed;

FRAME static void count_in_memory(void)
{
	while (!released)
		__atomic_fetch_add(&sink, 1, __ATOMIC_RELAXED);
}

FRAME static void poll_ring(void)
{
	while (!released)
		if (completed != submitted)
			__atomic_fetch_add(&completed, 1, __ATOMIC_RELAXED);
}

static void busy_poller(void)
{
	for (spawn(poll_ring); !released; usleep(2 * PAUSE_US))
		submitted++;
}

FRAME static void await_turn(void)
{
	while (!released)
		;
	completed++;
}

// The store after its loop is to memory that another thread keeps changing.
static void spin_beside_counter(void)
{
	for (spawn(await_turn); !released; usleep(PAUSE_US))
		completed++;
}

FRAME static void handle_item(void)
{
	burn(10000000);
}

static void *consume(void *unused)
{
	for (; !released; completed++)
		handle_item();
	return unused;
}

static void consumer_behind(void)
{
	for (start_thread("consumer", consume, NULL); !released; usleep(PAUSE_US))
		submitted += 100;
}

MAIN(SCENARIO(reconnect), SCENARIO(await_file), SCENARIO(take_marker), SCENARIO(run_out_of_files),
     SCENARIO(health_thread), SCENARIO(check_two_servers), SCENARIO(flush_until_told),
     SCENARIO(draw_until_told), SCENARIO(follow_file), SCENARIO(stream_in_request),
     SCENARIO(count_in_memory), SCENARIO(busy_poller), SCENARIO(spin_beside_counter),
     SCENARIO(consumer_behind))
