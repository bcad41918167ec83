// pmpd's side. server.c has the launcher's.
#include "daemon/sandbox/launcher.h"
#include "common/alloc.h"
#include "common/file.h"
#include "common/log.h"
#include "daemon/sandbox/filter.h"
#include "daemon/sandbox/server.h"
#include "daemon/select/census.h"
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>

static struct {
	pid_t pid;
	int socket;
	const char *database;
} launcher;

// Returns the reply's descriptor or -1, and sets errno to its code.
static int ask(struct launcher_request *request, const char *text, struct launcher_reply *reply)
{
	*reply = (struct launcher_reply){ 0 };
	int ends[2], fd = -1;
	if (snprintf(request->text, sizeof request->text, "%s", text) >=
	    (int)sizeof request->text) {
		reply->code = ENAMETOOLONG;
	} else if (!launcher.pid) {
		fd = server_serve(request, reply);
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
	server_configure(options);
	launcher.database = options->database;
	int ends[2] = { -1, -1 };
	pid_t pid = socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) ? -1 : fork();
	if (pid == 0)
		server_run(ends[1]);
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
			launcher.database);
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
