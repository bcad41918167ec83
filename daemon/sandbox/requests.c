#include "daemon/sandbox/requests.h"
#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

union rights {
	struct cmsghdr header;
	char room[CMSG_SPACE(sizeof(int))];
};

bool packet_send(int socket, const void *packet, size_t size, int fd)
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

bool packet_receive(int socket, void *packet, size_t size, int *fd)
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
