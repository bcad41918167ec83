#include "daemon/commands/service.h"
#include "common/log.h"
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/wait.h>

void service_notify(const char *state)
{
	const char *path = getenv("NOTIFY_SOCKET");
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	size_t length = path ? strlen(path) : 0;
	if (!length || length > sizeof address.sun_path)
		return;
	memcpy(address.sun_path, path, length);
	if (path[0] == '@')
		address.sun_path[0] = '\0';
	AUTO(close) int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	if (fd >= 0)
		sendto(fd, state, strlen(state), MSG_NOSIGNAL, (struct sockaddr *)&address,
		       offsetof(struct sockaddr_un, sun_path) + length);
}

int64_t service_watchdog_us(void)
{
	const char *period = getenv("WATCHDOG_USEC"), *pid = getenv("WATCHDOG_PID");
	if (!period || (pid && strtol(pid, NULL, 10) != getpid()))
		return 0;
	int64_t period_us = strtoll(period, NULL, 10);
	return period_us > 0 ? period_us / 3 : 0;
}

struct error *service_detach(struct detachment *out)
{
	// Whoever reads a pipe that the shell left open would wait for as long as pmpd runs.
	closefrom(STDERR_FILENO + 1);
	int ends[2];
	pid_t child = pipe2(ends, O_CLOEXEC) ? -1 : fork();
	if (child < 0)
		return error_errno(errno, "detach");
	close(ends[child ? 1 : 0]);
	if (child) {
		char byte;
		int status;
		if (read(ends[0], &byte, 1) == 1)
			_exit(EXIT_SUCCESS);
		_exit(waitpid(child, &status, 0) > 0 && WIFEXITED(status) ? WEXITSTATUS(status)
									  : EXIT_FAILURE);
	}
	setsid();
	*out = (struct detachment){ ends[1], open("/dev/null", O_RDWR | O_CLOEXEC) };
	return NULL;
}

void service_detached(const struct detachment *detachment)
{
	AUTO(close) int null = detachment->null_fd;
	AUTO(close) int ready_fd = detachment->ready_fd;
	struct stat st;
	bool to_file = fstat(STDERR_FILENO, &st) == 0 && S_ISREG(st.st_mode);
	for (int fd = STDIN_FILENO; null >= 0 && fd <= (to_file ? STDOUT_FILENO : STDERR_FILENO);
	     fd++)
		dup2(null, fd);
	if (!to_file)
		log_to_syslog();
	if (write(ready_fd, "", 1) != 1)
		log_notice("the command that started pmpd is gone");
}
