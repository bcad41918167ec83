#include "daemon/waits/polled.h"
#include "daemon/waits/question.h"
#include <stdio.h>
#include <sys/param.h>
#include <sys/select.h>

enum {
	// Listing an epoll set locks it, so that is done only in processes with few descriptors.
	MOST_OPEN_FOR_EPOLL = 256,
};

static void add_polled(struct polled *polled, int fd, unsigned events)
{
	if (polled->count < MOST_POLLED)
		polled->fds[polled->count] = (struct pollfd){ fd, (short)events };
	polled->count++;
}

static void read_select(pid_t tid, const uint64_t *arguments, struct polled *out)
{
	int count = MIN(MAX((int)arguments[0], 0), FD_SETSIZE);
	fd_set reading = { 0 }, writing = { 0 };
	proc_read_memory(tid, arguments[1], &reading, howmany(count, 8));
	proc_read_memory(tid, arguments[2], &writing, howmany(count, 8));
	for (int fd = 0; fd < count; fd++)
		if (FD_ISSET(fd, &reading) || FD_ISSET(fd, &writing))
			add_polled(out, fd, FD_ISSET(fd, &writing) ? POLLOUT : POLLIN);
}

static void read_epoll(pid_t tid, const uint64_t *arguments, struct polled *out)
{
	AUTO(free) char *status = proc_read_all(tid, "status", NULL);
	if (proc_parse_field(status, "FDSize") > MOST_OPEN_FOR_EPOLL)
		return;
	AUTO(free) char *info = descriptor_read_info(tid, (int)arguments[0]);
	for (const char *line = info; (line = proc_find_field(line, "tfd"));) {
		int fd;
		unsigned events;
		// An edge-triggered set asks about writing all the time, whether it wants to or
		// not.
		if (sscanf(line, "%d events: %x", &fd, &events) == 2)
			add_polled(out, fd, events & POLLIN ? POLLIN : events);
	}
}

void polled_read(pid_t tid, const struct proc_syscall *call, enum syscall_wait kind,
		 struct polled *out)
{
	const uint64_t *arguments = call->arguments;
	size_t size = sizeof *out->fds, count = (unsigned)arguments[1];
	out->count = 0;
	if (kind == WAIT_SELECT)
		read_select(tid, arguments, out);
	else if (kind == WAIT_EPOLL)
		read_epoll(tid, arguments, out);
	else if (count > MOST_POLLED)
		out->count = count;
	else if (count)
		out->count = proc_read_memory(tid, arguments[0], out->fds, count * size) / size;
}
