// First comes the launcher's side, and from ask() on pmpd's. Whoever asks may have been taken over
// by a target, so nothing in a request is trusted.
#include "daemon/sandbox/launcher.h"
#include "common/alloc.h"
#include "common/file.h"
#include "common/log.h"
#include "common/text.h"
#include "daemon/sandbox/filter.h"
#include "daemon/select/census.h"
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

enum request_kind {
	REQUEST_OPEN, // text is a path; flags and mode
	REQUEST_REMOVE, // text is a path
	REQUEST_SET_OWNER, // text is a path; owner and group
	REQUEST_SET_MODE, // text is a path; mode
	REQUEST_START, // text is a build-id, or "" for the symbol worker
	REQUEST_REPORT, // pid
	REQUEST_END, // pid
	REQUEST_SIGNAL, // pid and signal
	REQUEST_MEASURE, // pid and fd
};

// Each comes with a socket for its reply, so any number can be under way.
struct launcher_request {
	enum request_kind kind;
	pid_t pid;
	int flags, mode, signal, fd;
	uid_t owner;
	gid_t group;
	char text[PATH_MAX];
};

// REQUEST_OPEN, REQUEST_START and REQUEST_REPORT get a descriptor with it.
struct launcher_reply {
	int code; // 0 or an errno.
	pid_t pid;
	int status;
	struct measurement measurement;
};

static struct {
	struct launcher_options options;
	pid_t pid, recorder;
	int socket;
} launcher = { .options.debuginfod = true };

struct pending {
	struct launcher_request request;
	int reply_socket;
};

union rights {
	struct cmsghdr header;
	char room[CMSG_SPACE(sizeof(int))];
};

// One whole packet, and a descriptor unless that is -1.
static bool packet_send(int socket, const void *packet, size_t size, int fd)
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

static bool packet_receive(int socket, void *packet, size_t size, int *fd)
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
static bool may_change(const char *path)
{
	const char *database = launcher.options.database;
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
	if (!launcher.options.debuginfod || build_id[strspn(build_id, "0123456789abcdef")])
		return -1;
	return spawn(download[0], download, false, pid);
}

// Of its arguments, only a number is the asker's to choose.
static int start_report(pid_t command, pid_t *pid)
{
	errno = EPERM;
	if (!launcher.options.reports || command <= 0)
		return -1;
	AUTO(free) char *self = realpath("/proc/self/exe", NULL);
	AUTO(free)
	char *beside = self ? xasprintf("%.*spmp", (int)(basename(self) - self), self) : NULL;
	AUTO(free) char *pids = xasprintf("%d,%d", command, launcher.recorder);
	char *argv[] = { "pmp", "stuck", "--db", (char *)launcher.options.database, pids, NULL };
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

// Returns the reply's descriptor, or -1.
static int serve(const struct launcher_request *request, struct launcher_reply *reply)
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
		done = census_descends_from(request->pid, launcher.recorder ?: getpid()) &&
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
	int fd = serve(&pending->request, &reply);
	packet_send(socket, &reply, sizeof reply, fd);
	return NULL;
}

// It holds none of pmpd's files, and is deaf to what a terminal or a service manager sends to the
// whole group. It ends when pmpd does.
_Noreturn static void run_launcher(int socket)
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
	if (!SANITIZED || launcher.options.detaches)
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

// Returns the reply's descriptor or -1, and sets errno to its code.
static int ask(struct launcher_request *request, const char *text, struct launcher_reply *reply)
{
	*reply = (struct launcher_reply){ 0 };
	int ends[2], fd = -1;
	if (snprintf(request->text, sizeof request->text, "%s", text) >=
	    (int)sizeof request->text) {
		reply->code = ENAMETOOLONG;
	} else if (!launcher.pid) {
		fd = serve(request, reply);
	} else if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends)) {
		reply->code = errno;
	} else {
		bool sent = packet_send(launcher.socket, request, sizeof *request, ends[1]);
		close(ends[1]);
		if (!sent || !packet_receive(ends[0], reply, sizeof *reply, &fd))
			reply->code = EPIPE;
		close(ends[0]);
	}
	errno = reply->code;
	return fd;
}

static int open_for_writing(const char *path, int flags, mode_t mode)
{
	return ask(&(struct launcher_request){ REQUEST_OPEN, .flags = flags, .mode = (int)mode },
		   path, &(struct launcher_reply){ 0 });
}

static int remove_file(const char *path)
{
	ask(&(struct launcher_request){ REQUEST_REMOVE }, path, &(struct launcher_reply){ 0 });
	return errno ? -1 : 0;
}

static int ask_about_file(struct launcher_request *request, int fd)
{
	AUTO(free) char *path = proc_read_link(getpid(), "fd/%d", fd);
	ask(request, path ? path : "", &(struct launcher_reply){ 0 });
	return errno ? -1 : 0;
}

static int set_owner(int fd, uid_t owner, gid_t group)
{
	return ask_about_file(
		&(struct launcher_request){ REQUEST_SET_OWNER, .owner = owner, .group = group },
		fd);
}

static int set_mode(int fd, mode_t mode)
{
	return ask_about_file(&(struct launcher_request){ REQUEST_SET_MODE, .mode = (int)mode },
			      fd);
}

void launcher_start(const struct launcher_options *options)
{
	launcher.options = *options;
	launcher.recorder = getpid();
	int ends[2] = { -1, -1 };
	pid_t pid = socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) ? -1 : fork();
	if (pid == 0)
		run_launcher(ends[1]);
	if (pid < 0) {
		log_notice("cannot start the sandbox (%s), so " FILTER_MISSING, strerror(errno));
		close_auto(&ends[0]);
	} else {
		launcher.pid = pid;
		launcher.socket = ends[0];
		file_changes =
			(struct file_changes){ open_for_writing, remove_file, set_owner, set_mode };
	}
	close_auto(&ends[1]);
}

void launcher_confine(void)
{
	AUTO(error_free) struct error *err = launcher.pid ? filter_recorder(census_command) : NULL;
	if (err)
		log_error(error_remedy(error_new("%s; " FILTER_MISSING, err->message),
				       FILTER_REMEDY));
}

void launcher_stop(void)
{
	if (!launcher.pid)
		return;
	// A thread that was left behind may still use the descriptor.
	shutdown(launcher.socket, SHUT_RDWR);
	waitpid(launcher.pid, NULL, 0);
}

pid_t launcher_pid(void)
{
	return launcher.pid;
}

struct error *launcher_check(void)
{
	if (!helper_has_ended(&(struct helper){ launcher.pid, launcher.socket }))
		return NULL;
	return error_new("pmpd-launcher was killed: no more names can be found, or files opened");
}

bool launcher_signal(pid_t pid, int signal)
{
	struct launcher_reply reply;
	ask(&(struct launcher_request){ REQUEST_SIGNAL, pid, .signal = signal }, "", &reply);
	return reply.code == EPIPE ? !kill(pid, signal) : !reply.code;
}

bool launcher_measure(pid_t pid, int fd, struct measurement *out)
{
	struct launcher_reply reply;
	ask(&(struct launcher_request){ REQUEST_MEASURE, pid, .fd = fd }, "", &reply);
	*out = reply.measurement;
	return !reply.code;
}

struct error *helper_start(struct helper *helper, const char *build_id)
{
	struct launcher_reply reply;
	int socket =
		ask(&(struct launcher_request){ REQUEST_START }, build_id ? build_id : "", &reply);
	if (socket < 0)
		return error_errno(reply.code ? reply.code : EMFILE, "start %s",
				   build_id ? "debuginfod-find" : "the symbol worker");
	*helper = (struct helper){ reply.pid, socket };
	return NULL;
}

struct error *helper_start_report(struct helper *helper, pid_t command)
{
	struct launcher_reply reply;
	int socket = ask(&(struct launcher_request){ REQUEST_REPORT, command }, "", &reply);
	if (socket < 0)
		return error_remedy(
			error_errno(reply.code ? reply.code : EMFILE, "cannot run pmp to report"),
			"Install it beside pmpd or on PATH, and run `pmp stuck --db %s`.",
			launcher.options.database);
	*helper = (struct helper){ reply.pid, socket };
	return NULL;
}

bool helper_has_ended(const struct helper *helper)
{
	return helper->pid && poll(&(struct pollfd){ helper->socket, POLLRDHUP }, 1, 0) > 0;
}

bool helper_end(struct helper *helper)
{
	if (!helper->pid)
		return false;
	struct launcher_reply reply;
	ask(&(struct launcher_request){ REQUEST_END, helper->pid }, "", &reply);
	close(helper->socket);
	*helper = (struct helper){ 0 };
	return !reply.code && reply.status == 0;
}
