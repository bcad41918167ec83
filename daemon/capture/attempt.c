#include "daemon/capture/attempt.h"
#include "common/text.h"
#include "daemon/arch/syscalls.h"
#include "daemon/target/procfs.h"
#include <errno.h>
#include <fcntl.h>
#include <netdb.h>
#include <stdio.h>
#include <sys/param.h>
#include <sys/un.h>
#include <sys/xattr.h>

enum {
	LAST_ERRNO = 4095
};

bool attempt_is_about_address(long number)
{
	return number == SYS_connect || number == SYS_bind;
}

static bool is_about_path(long number)
{
	return syscall_wait(number) == WAIT_PATH || syscall_wait(number) == WAIT_PATH_AT;
}

static void name_address(const struct attempt *attempt, char *out, size_t size)
{
	union {
		struct sockaddr any;
		struct sockaddr_un local;
		char text[sizeof(struct sockaddr_un) + 1];
	} address = { .text = "" };
	socklen_t length = MIN((socklen_t)attempt->arguments[2], sizeof address.local);
	const uint8_t *copy = capture_bytes(attempt->capture, attempt->arguments[1], length);
	if (copy)
		memcpy(&address, copy, length);
	else if (!target_read_all(attempt->target, attempt->arguments[1], &address, length))
		return;
	char host[64], port[8];
	const char *path = address.local.sun_path;
	if (address.any.sa_family == AF_UNIX) {
		snprintf(out, size, "%s%.*s", *path ? "" : "@", (int)size - 2, path + !*path);
	} else if (!getnameinfo(&address.any, length, host, sizeof host, port, sizeof port,
				NI_NUMERICHOST | NI_NUMERICSERV)) {
		const char *shown = strchr(host, '.') && strchr(host, ':') ? strrchr(host, ':') + 1
									   : host; // IPv4 in IPv6.
		snprintf(out, size, strchr(shown, ':') ? "[%s]:%s" : "%s:%s", shown, port);
	}
}

static bool exists(const struct attempt *attempt, const char *path)
{
	AUTO(free)
	char *ours = xasprintf("/proc/%d/%s/%s", attempt->tid, *path == '/' ? "root" : "cwd", path);
	return !faccessat(AT_FDCWD, ours, F_OK, AT_EACCESS | AT_SYMLINK_NOFOLLOW);
}

// What is not in the capture is read later, when its memory may have been put to another use. So
// it counts only if it could hardly be anything but a path, and one that fits the result.
static void name_path(const struct attempt *attempt, uint64_t address, char *out, size_t size)
{
	const uint8_t *copy = capture_bytes(attempt->capture, address, size - 1);
	if (copy) {
		memcpy(out, copy, size - 1);
		return;
	}
	target_read(attempt->target, address, out, size - 1);
	if ((*out != '/' && !text_starts_with(out, "./")) || strpbrk(out, "?=&\"\r\n") ||
	    (attempt->result == -ENOENT && exists(attempt, out)))
		*out = '\0';
}

static bool is_connection(const struct attempt *attempt)
{
	char path[64], protocol[32] = "";
	snprintf(path, sizeof path, "/proc/%d/fd/%d", attempt->tid, (int)attempt->arguments[0]);
	getxattr(path, "system.sockprotoname", protocol, sizeof protocol - 1);
	return strstr(protocol, "TCP") || strstr(protocol, "STREAM");
}

static char *read_link(const struct attempt *attempt)
{
	return proc_read_link(attempt->tid, "fd/%d", (int)attempt->arguments[0]);
}

static void name_subject(const struct attempt *attempt, char *out, size_t size)
{
	enum syscall_wait kind = syscall_wait(attempt->number);
	if (attempt_is_about_address(attempt->number)) {
		name_address(attempt, out, size);
	} else if (is_about_path(attempt->number)) {
		name_path(attempt, attempt->arguments[kind == WAIT_PATH_AT], out, size);
	} else if (syscall_is(attempt->number, SYSCALL_ON_FD)) {
		AUTO(free) char *link = read_link(attempt);
		if (link && *link == '/')
			snprintf(out, size, "%s", link);
	}
}

static enum failure_kind kind_of(const struct attempt *attempt, int error)
{
	long number = attempt->number;
	bool fetches = syscall_is(number, SYSCALL_RECEIVES) || syscall_wait(number) == WAIT_ACCEPT;
	if (!error && fetches && !attempt->result && attempt->arguments[2]) {
		// A file may grow, but a pipe or a socket that has ended will not.
		AUTO(free) char *link = read_link(attempt);
		return link && *link != '/' ? FAILURE_ERROR : FAILURE_END;
	}
	if (!error || error == EINTR)
		return FAILURE_NONE;
	if (error == EINPROGRESS)
		return FAILURE_PENDING;
	if (error == EAGAIN && (fetches || syscall_is(number, SYSCALL_SENDS)))
		return FAILURE_NOT_READY;
	// Programs ask whether a file is there, and make sure that a folder is.
	bool is_answer = (error == ENOENT && number != SYS_connect) ||
			 (error == EEXIST && text_starts_with(syscall_name(number), "mkdir"));
	return is_answer ? FAILURE_ANSWER : FAILURE_ERROR;
}

struct failure attempt_failure(const struct attempt *attempt)
{
	int error =
		attempt->result < 0 && attempt->result >= -LAST_ERRNO ? (int)-attempt->result : 0;
	long number = attempt->number;
	// That is how a connect() that did not wait gets its result.
	if (number == SYS_getsockopt) {
		const uint8_t *value =
			capture_bytes(attempt->capture, attempt->arguments[3], sizeof error);
		error = 0;
		if (value)
			memcpy(&error, value, sizeof error);
		number = SYS_connect;
	}
	struct failure failure = { kind_of(attempt, error) };
	snprintf(failure.call, sizeof failure.call, "%s", syscall_name(number));
	snprintf(failure.error, sizeof failure.error, "%s",
		 error ? strerrorname_np(error) ?: "an error" : "EOF");
	name_subject(attempt, failure.subject, sizeof failure.subject);
	return failure;
}

static bool writes_log(const struct attempt *attempt)
{
	int fd = (int)attempt->arguments[0];
	AUTO(free) char *name = xasprintf("fdinfo/%d", fd);
	AUTO(free) char *info = proc_read_all(attempt->tid, name, NULL);
	const char *flags = info ? strstr(info, "flags:") : NULL;
	AUTO(free) char *link = read_link(attempt);
	return fd <= STDERR_FILENO || (link && strstr(link, ".log")) ||
	       (flags && strtol(flags + strlen("flags:"), NULL, 8) & O_APPEND);
}

// Datagrams are left out, since a retry looks up names and reports to syslog.
enum work attempt_work(const struct attempt *attempt, bool *on_connection)
{
	long number = attempt->number;
	if (syscall_is(number, SYSCALL_SENDS) && writes_log(attempt))
		return WORK_LOGS;
	*on_connection =
		syscall_is(number, SYSCALL_SENDS | SYSCALL_RECEIVES) && is_connection(attempt);
	if (*on_connection || number == SYS_write || number == SYS_writev ||
	    number == SYS_pwrite64 || syscall_wait(number) == WAIT_ACCEPT)
		return WORK_DELIVERS;
	return syscall_is(number, SYSCALL_RECEIVES) || is_about_path(number) ? WORK_READS
									     : WORK_NONE;
}
