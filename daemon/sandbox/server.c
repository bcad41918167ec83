#include "daemon/sandbox/server.h"
#include "common/alloc.h"
#include "common/file.h"
#include "common/text.h"
#include "daemon/sandbox/filter.h"
#include "daemon/select/census.h"
#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

static struct launcher_options allowed = { .debuginfod = true };
static pid_t recorder;

struct pending {
	struct launcher_request request;
	int reply_socket;
};

void server_configure(const struct launcher_options *options)
{
	allowed = *options;
	recorder = getpid();
}

static bool is_named_after(const char *path, const char *database)
{
	if (!database || !text_starts_with(path, database))
		return false;
	const char *suffix = path + strlen(database);
	return !*suffix || (strchr("-.", *suffix) && !strchr(suffix, '/'));
}

// sqlite goes by the real path, and still does once the database has been deleted.
static bool may_change(const char *path)
{
	const char *database = allowed.database;
	static char *_Atomic first_real;
	AUTO(free) char *real = realpath(database, NULL);
	bool is_ours = is_named_after(path, database) || is_named_after(path, real) ||
		       is_named_after(path, first_real);
	if (atomic_compare_exchange_strong(&first_real, &(char *){ NULL }, real))
		real = NULL;
	errno = EPERM;
	return is_ours;
}

static bool set_access(const struct launcher_request *request)
{
	AUTO(close) int fd = file_open(request->text, O_RDONLY, 0);
	return fd >= 0 &&
	       !(request->kind == REQUEST_SET_MODE ? fchmod(fd, request->mode & 0666)
						   : fchown(fd, request->owner, request->group));
}

static int open_file(const struct launcher_request *request)
{
	const char *path = request->text;
	if (may_change(path))
		return file_open(path, request->flags, request->mode & 0666);
	// sqlite's temporary files may be anywhere, as long as they are new and have no name.
	if (!(request->flags & O_EXCL) || !text_starts_with(basename(path), "etilqs_"))
		return -1;
	int fd = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	if (fd >= 0)
		unlink(path);
	return fd;
}

// The worker gets only what it takes to load the program: the rest may hold secrets.
static char **make_environment(bool is_worker)
{
	VEC(char *) kept = { 0 };
	for (char **entry = environ; entry && *entry; entry++)
		if (!is_worker || text_starts_with(*entry, "LD_LIBRARY_PATH=") ||
		    strstr(*entry, "SAN_OPTIONS="))
			PUSH(&kept, *entry);
	// By default a silent server is given 90 seconds, three times. getenv finds the first of
	// two settings, so the user's own win.
	if (!is_worker) {
		PUSH(&kept, "DEBUGINFOD_TIMEOUT=8");
		PUSH(&kept, "DEBUGINFOD_RETRY_LIMIT=0");
	}
	PUSH(&kept, NULL);
	return kept.items;
}

static int spawn(const char *program, char **argv, bool is_worker, pid_t *pid)
{
	int ends[2];
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
		return -1;
	posix_spawn_file_actions_t actions;
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, ends[1], STDIN_FILENO);
	posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
	posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);
	// A terminal or a service manager signals the whole group, and pmpd still has samples to
	// name.
	sigset_t blocked;
	sigemptyset(&blocked);
	sigaddset(&blocked, SIGINT);
	sigaddset(&blocked, SIGTERM);
	sigaddset(&blocked, SIGHUP);
	posix_spawnattr_t attributes;
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setsigmask(&attributes, &blocked);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETPGROUP);

	AUTO(free) char **environment = make_environment(is_worker);
	int code = posix_spawnp(pid, program, &actions, &attributes, argv, environment);
	posix_spawnattr_destroy(&attributes);
	posix_spawn_file_actions_destroy(&actions);
	close(ends[1]);
	if (code)
		close_auto(&ends[0]);
	errno = code;
	return ends[0];
}

static int start_helper(const char *build_id, pid_t *pid)
{
	char *worker[] = { "pmpd", SYMBOL_WORKER_ARGUMENT, NULL };
	char *download[] = { "debuginfod-find", "debuginfo", (char *)build_id, NULL };
	if (!*build_id)
		return spawn("/proc/self/exe", worker, true, pid);
	errno = EPERM;
	// debuginfod-find would take anything but hex for the name of a file.
	if (!allowed.debuginfod || build_id[strspn(build_id, "0123456789abcdef")])
		return -1;
	return spawn(download[0], download, false, pid);
}

// Of its arguments, only a number is the asker's to choose.
static int start_report(pid_t command, pid_t *pid)
{
	errno = EPERM;
	if (!allowed.reports || command <= 0)
		return -1;
	AUTO(free) char *self = realpath("/proc/self/exe", NULL);
	AUTO(free)
	char *beside = self ? xasprintf("%.*spmp", (int)(basename(self) - self), self) : NULL;
	AUTO(free) char *pids = xasprintf("%d,%d", command, recorder);
	char *argv[] = { "pmp", "stuck", "--db", (char *)allowed.database, pids, NULL };
	return spawn(beside && !access(beside, X_OK) ? beside : "pmp", argv, false, pid);
}

static bool end_helper(pid_t pid, int *status)
{
	bool is_child =
		pid > 0 && !waitid(P_PID, pid, &(siginfo_t){ 0 }, WEXITED | WNOHANG | WNOWAIT);
	if (!is_child)
		return false;
	kill(pid, SIGKILL);
	// One that has a file open on a hung FUSE server cannot die, and is left behind.
	for (int waited_ms = 0; waited_ms < 1000; waited_ms++) {
		pid_t ended = waitpid(pid, status, WNOHANG);
		if (ended)
			return ended == pid;
		usleep(1000);
	}
	return false;
}

// The copy is closed at once: until then the target cannot close the file.
static bool measure(pid_t pid, int fd, struct measurement *out)
{
	AUTO(close) int process = (int)syscall(SYS_pidfd_open, pid, 0);
	AUTO(close) int copy = process < 0 ? -1 : (int)syscall(SYS_pidfd_getfd, process, fd, 0);
	if (copy < 0)
		return false;
	if (ioctl(copy, FIONREAD, &out->unread_bytes))
		out->unread_bytes = -1;
	socklen_t size = sizeof out->tcp_info;
	if (!getsockopt(copy, IPPROTO_TCP, TCP_INFO, out->tcp_info, &size))
		out->tcp_info_size = size;
	return true;
}

int server_serve(const struct launcher_request *request, struct launcher_reply *reply)
{
	int fd = -1;
	bool done = false;
	errno = 0;
	switch (request->kind) {
	case REQUEST_OPEN:
		fd = open_file(request);
		break;
	case REQUEST_REMOVE:
		done = may_change(request->text) && !unlink(request->text);
		break;
	case REQUEST_SET_OWNER:
	case REQUEST_SET_MODE:
		done = may_change(request->text) && set_access(request);
		break;
	case REQUEST_START:
		fd = start_helper(request->text, &reply->pid);
		break;
	case REQUEST_REPORT:
		fd = start_report(request->pid, &reply->pid);
		break;
	case REQUEST_END:
		done = end_helper(request->pid, &reply->status);
		break;
	case REQUEST_SIGNAL:
		done = census_descends_from(request->pid, recorder ?: getpid()) &&
		       !kill(request->pid, request->signal);
		break;
	case REQUEST_MEASURE:
		done = measure(request->pid, request->fd, &reply->measurement);
		break;
	}
	reply->code = done || fd >= 0 ? 0 : errno ? errno : EPERM;
	return fd;
}

static void *answer(void *argument)
{
	AUTO(free) struct pending *pending = argument;
	AUTO(close) int socket = pending->reply_socket;
	struct launcher_reply reply = { 0 };
	AUTO(close)
	int fd = server_serve(&pending->request, &reply);
	packet_send(socket, &reply, sizeof reply, fd);
	return NULL;
}

// It holds none of pmpd's files, and is deaf to what a terminal or a service manager sends to the
// whole group.
void server_run(int socket)
{
	sigset_t all;
	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, NULL);
	signal(SIGCHLD, SIG_DFL);
	setpgid(0, 0);
	prctl(PR_SET_NAME, "pmpd-launcher");
	dup2(socket, STDIN_FILENO);
	int null = open("/dev/null", O_WRONLY);
	dup2(null, STDOUT_FILENO);
	if (!SANITIZED || allowed.detaches)
		dup2(null, STDERR_FILENO);
	closefrom(STDERR_FILENO + 1);
	for (;;) {
		struct pending *pending = NEW(struct pending);
		struct launcher_request *request = &pending->request;
		if (!packet_receive(STDIN_FILENO, request, sizeof *request, &pending->reply_socket))
			_exit(EXIT_SUCCESS);
		request->text[sizeof request->text - 1] = '\0';
		// A file or a target may hang, so each request has a thread. But the worker dies
		// with the thread that started it.
		pthread_t thread;
		if (request->kind == REQUEST_START ||
		    pthread_create(&thread, NULL, answer, pending))
			answer(pending);
		else
			pthread_detach(thread);
	}
}
