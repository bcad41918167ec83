// The launcher's side: what it may be asked, and what it refuses.
#pragma once
#include "common/macros.h"
#include <limits.h>
#include <sys/types.h>

#define SYMBOL_WORKER_ARGUMENT "symbol-worker" // The worker is pmpd, with this as its argument.

struct launcher_options {
	const char *database; // The one file that may be written, with those named after it.
	bool debuginfod; // Whether debuginfod-find may be run.
	bool detaches; // Nothing may hold on to standard error, even for a sanitizer's reports.
};

struct measurement {
	int unread_bytes; // In a pipe or socket; or -1.
	unsigned tcp_info_size; // 0 unless it is a TCP socket.
	char tcp_info[256];
};

enum request_kind {
	REQUEST_OPEN, // text is a path; flags and mode
	REQUEST_REMOVE, // text is a path
	REQUEST_SET_OWNER, // text is a path; owner and group
	REQUEST_SET_MODE, // text is a path; mode
	REQUEST_START, // text is a build-id, or "" for the symbol worker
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

// REQUEST_OPEN and REQUEST_START get a descriptor with it.
struct launcher_reply {
	int code; // 0 or an errno.
	pid_t pid;
	int status;
	struct measurement measurement;
};

// One whole packet, and a descriptor unless that is -1.
bool packet_send(int socket, const void *packet, size_t size, int fd);
bool packet_receive(int socket, void *packet, size_t size, int *fd);

// Returns the reply's descriptor, or -1. Only descendants of `recorder` may be signalled.
int request_serve(const struct launcher_options *options, pid_t recorder,
		  const struct launcher_request *request, struct launcher_reply *reply);
