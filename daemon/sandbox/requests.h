// The launcher's side: what it may be asked, and what it refuses. Private to this folder.
#pragma once
#include "daemon/sandbox/launcher.h"
#include <limits.h>

enum request_kind {
	REQUEST_OPEN, // text is a path; flags and mode
	REQUEST_START, // text is a build-id, or "" for the symbol worker
	REQUEST_END, // pid
	REQUEST_SIGNAL, // pid and signal
	REQUEST_MEASURE, // pid and fd
};

// Each comes with a socket for its reply, so any number can be under way.
struct request {
	enum request_kind kind;
	pid_t pid;
	int flags, mode, signal, fd;
	char text[PATH_MAX];
};

// REQUEST_OPEN and REQUEST_START get a descriptor with it.
struct reply {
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
		  const struct request *request, struct reply *reply);
