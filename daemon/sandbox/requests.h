// What passes between pmpd and its launcher.
#pragma once
#include "daemon/sandbox/launcher.h"
#include <limits.h>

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

// One whole packet, and a descriptor unless that is -1.
bool packet_send(int socket, const void *packet, size_t size, int fd);
bool packet_receive(int socket, void *packet, size_t size, int *fd);
