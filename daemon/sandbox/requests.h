// What pmpd and its launcher agree on: the limits, the requests and the replies.
#pragma once
#include <limits.h>
#include <stdbool.h>
#include <sys/types.h>

#define SYMBOL_WORKER_ARGUMENT "symbol-worker" // The worker is pmpd, with this as its argument.

struct launcher_options {
	const char *database; // The one file that may be written, with those named after it.
	bool debuginfod; // Whether debuginfod-find may be run.
	bool detaches; // Nothing may hold on to standard error, even for a sanitizer's reports.
	bool reports; // Whether pmp may be run on the database.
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
