#include "daemon/waits/polls.h"
#include "common/text.h"
#include "daemon/waits/children.h"
#include "daemon/waits/pipes.h"
#include "daemon/waits/sockets.h"
#include <poll.h>
#include <stdio.h>
#include <sys/param.h>
#include <sys/select.h>

enum {
	MOST_POLLED = 16,
	// Listing an epoll set locks it, so that is done only in processes with few descriptors.
	MOST_OPEN_FOR_EPOLL = 256,
};

struct polled {
	struct pollfd fds[MOST_POLLED];
	size_t count; // May exceed the array.
};

static void add(struct polled *polled, int fd, unsigned events)
{
	if (polled->count < MOST_POLLED)
		polled->fds[polled->count] = (struct pollfd){ fd, (short)events };
	polled->count++;
}

static void read_poll(pid_t tid, const uint64_t *arguments, struct polled *out)
{
	size_t count = (unsigned)arguments[1];
	if (count && count <= MOST_POLLED)
		out->count =
			proc_read_memory(tid, arguments[0], out->fds, count * sizeof *out->fds) /
			sizeof *out->fds;
}

static void read_select(pid_t tid, const uint64_t *arguments, struct polled *out)
{
	int count = MIN(MAX((int)arguments[0], 0), FD_SETSIZE);
	fd_set reading = { 0 }, writing = { 0 };
	proc_read_memory(tid, arguments[1], &reading, howmany(count, 8));
	proc_read_memory(tid, arguments[2], &writing, howmany(count, 8));
	for (int fd = 0; fd < count; fd++)
		if (FD_ISSET(fd, &reading) || FD_ISSET(fd, &writing))
			add(out, fd, FD_ISSET(fd, &writing) ? POLLOUT : POLLIN);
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
			add(out, fd, events & POLLIN ? POLLIN : events);
	}
}

static bool has_listener(struct lookup_cache *cache, const struct awaited *awaited, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (awaited[i].link && text_starts_with(awaited[i].link, "socket:") &&
		    sockets_is_listening(cache, &awaited[i]))
			return true;
	return false;
}

static void answer_one(struct lookup_cache *cache, const struct awaited *awaited,
		       struct answer *out)
{
	if (text_starts_with(awaited->link, "socket:"))
		sockets_answer(cache, awaited, out);
	else if (text_starts_with(awaited->link, "pipe:"))
		pipes_answer(cache, awaited, out);
	else if (strstr(awaited->link, "pidfd"))
		children_answer_pidfd(awaited->tid, awaited->fd, awaited->flags, out);
}

void polls_answer(struct lookup_cache *cache, const struct question *question,
		  enum syscall_wait kind, struct answer *out)
{
	struct polled polled = { 0 };
	if (kind == WAIT_SELECT)
		read_select(question->tid, question->call.arguments, &polled);
	else if (kind == WAIT_EPOLL)
		read_epoll(question->tid, question->call.arguments, &polled);
	else
		read_poll(question->tid, question->call.arguments, &polled);
	if (polled.count > MOST_POLLED)
		return;
	struct awaited awaited[MOST_POLLED];
	for (size_t i = 0; i < polled.count; i++) {
		const struct pollfd *fd = &polled.fds[i];
		bool wanted = fd->fd >= 0 && fd->events & (POLLIN | POLLRDNORM | POLLOUT);
		awaited[i] =
			(struct awaited){ question->pid,
					  question->tid,
					  fd->fd,
					  wanted ? proc_read_link(question->tid, "fd/%d", fd->fd)
						 : NULL,
					  fd->events & POLLOUT,
					  END_LOOSE | END_TIMED };
	}
	bool is_server = has_listener(cache, awaited, polled.count);
	for (size_t i = 0; i < polled.count; i++) {
		if (!is_server && awaited[i].link)
			answer_one(cache, &awaited[i], out);
		free((char *)awaited[i].link);
	}
}
