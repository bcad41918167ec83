// Whoever asks may have been taken over by a target, so nothing in a request is trusted.
#include "daemon/sandbox/requests.h"
#include "common/file.h"
#include "common/text.h"
#include "daemon/select/census.h"
#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <signal.h>
#include <spawn.h>
#include <stdatomic.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

union rights {
	struct cmsghdr header;
	char room[CMSG_SPACE(sizeof(int))];
};

bool packet_send(int socket, const void *packet, size_t size, int fd)
{
	union rights rights = { .room = "" };
	rights.header = (struct cmsghdr){ CMSG_LEN(sizeof fd), SOL_SOCKET, SCM_RIGHTS };
	memcpy(CMSG_DATA(&rights.header), &fd, sizeof fd);
	struct msghdr message = { .msg_iov = &(struct iovec){ (void *)packet, size },
				  .msg_iovlen = 1,
				  .msg_control = &rights,
				  .msg_controllen = fd < 0 ? 0 : sizeof rights };
	return TEMP_FAILURE_RETRY(sendmsg(socket, &message, MSG_NOSIGNAL)) == (ssize_t)size;
}

bool packet_receive(int socket, void *packet, size_t size, int *fd)
{
	union rights rights = { .room = "" };
	struct msghdr message = { .msg_iov = &(struct iovec){ packet, size },
				  .msg_iovlen = 1,
				  .msg_control = &rights,
				  .msg_controllen = sizeof rights };
	ssize_t got = TEMP_FAILURE_RETRY(recvmsg(socket, &message, MSG_CMSG_CLOEXEC));
	*fd = -1;
	if (got > 0 && rights.header.cmsg_type == SCM_RIGHTS)
		memcpy(fd, CMSG_DATA(&rights.header), sizeof *fd);
	return got == (ssize_t)size;
}

static bool is_named_after(const char *path, const char *database)
{
	if (!database || !text_starts_with(path, database))
		return false;
	const char *suffix = path + strlen(database);
	return !*suffix || (strchr("-.", *suffix) && !strchr(suffix, '/'));
}

// sqlite goes by the real path, and still does once the database has been deleted.
static bool may_change(const char *path, const char *database)
{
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

static int open_file(const char *database, const struct launcher_request *request)
{
	const char *path = request->text;
	if (may_change(path, database))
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

static int start_helper(const struct launcher_options *options, const char *build_id, pid_t *pid)
{
	bool is_worker = !*build_id;
	// debuginfod-find would take anything but hex for the name of a file.
	if (!is_worker &&
	    (!options->debuginfod || build_id[strspn(build_id, "0123456789abcdef")])) {
		errno = EPERM;
		return -1;
	}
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

	char *worker[] = { "pmpd", SYMBOL_WORKER_ARGUMENT, NULL };
	char *download[] = { "debuginfod-find", "debuginfo", (char *)build_id, NULL };
	AUTO(free) char **environment = make_environment(is_worker);
	int code = posix_spawnp(pid, is_worker ? "/proc/self/exe" : download[0], &actions,
				&attributes, is_worker ? worker : download, environment);
	posix_spawnattr_destroy(&attributes);
	posix_spawn_file_actions_destroy(&actions);
	close(ends[1]);
	if (code)
		close_auto(&ends[0]);
	errno = code;
	return ends[0];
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

int request_serve(const struct launcher_options *options, pid_t recorder,
		  const struct launcher_request *request, struct launcher_reply *reply)
{
	int fd = -1;
	bool done = false;
	errno = 0;
	switch (request->kind) {
	case REQUEST_OPEN:
		fd = open_file(options->database, request);
		break;
	case REQUEST_REMOVE:
		done = may_change(request->text, options->database) && !unlink(request->text);
		break;
	case REQUEST_SET_OWNER:
	case REQUEST_SET_MODE:
		done = may_change(request->text, options->database) && set_access(request);
		break;
	case REQUEST_START:
		fd = start_helper(options, request->text, &reply->pid);
		break;
	case REQUEST_END:
		done = end_helper(request->pid, &reply->status);
		break;
	case REQUEST_SIGNAL:
		done = census_descends_from(request->pid, recorder) &&
		       !kill(request->pid, request->signal);
		break;
	case REQUEST_MEASURE:
		done = measure(request->pid, request->fd, &reply->measurement);
		break;
	}
	reply->code = done || fd >= 0 ? 0 : errno ? errno : EPERM;
	return fd;
}
