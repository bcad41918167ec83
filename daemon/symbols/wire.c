#include "daemon/symbols/wire.h"
#include "common/clock.h"
#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <sys/param.h>
#include <sys/socket.h>

enum {
	MAX_MESSAGE_BYTES = 64 << 20
};

struct header {
	uint32_t type, size;
};

union descriptor_space {
	struct cmsghdr header;
	char bytes[CMSG_SPACE(sizeof(int))];
};

void message_clear(struct message *message)
{
	close_auto(&message->fd);
	free(message->bytes);
	*message = MESSAGE_EMPTY;
}

void message_put_bytes(struct message *message, const void *bytes, size_t size)
{
	if (size > message->capacity - message->size) {
		message->capacity = 2 * (message->size + size);
		message->bytes = xreallocarray(message->bytes, message->capacity, 1);
	}
	memcpy(message->bytes + message->size, bytes, size);
	message->size += size;
}

void message_put_number(struct message *message, uint64_t number)
{
	message_put_bytes(message, &number, sizeof number);
}

void message_put_text(struct message *message, const char *text)
{
	message_put_bytes(message, text ? text : "", text ? strlen(text) + 1 : 1);
}

void message_put_symbols(struct message *message, const struct symbols *symbols)
{
	message_put_number(message, symbols->quality);
	message_put_number(message, symbols->may_improve);
	message_put_text(message, symbols->note);
	FOR_EACH(symbol, symbols) {
		message_put_number(message, symbol->address_index);
		message_put_number(message, symbol->start);
		message_put_number(message, (uint64_t)symbol->line);
		message_put_text(message, symbol->raw_name);
		message_put_text(message, symbol->defined_in);
		message_put_text(message, symbol->file);
	}
}

static const char *get_optional_text(struct cursor *body)
{
	const char *text = cursor_text(body);
	return text && *text ? text : NULL;
}

bool message_get_symbols(struct cursor body, size_t first, size_t count, struct symbols *symbols)
{
	uint64_t quality = message_get_number(&body);
	bool may_improve = message_get_number(&body);
	const char *note = get_optional_text(&body);
	size_t before = symbols->count, answered = 0;
	bool valid = !body.failed && quality <= SYMBOLS_LINES;
	while (valid && cursor_left(&body)) {
		uint64_t index = message_get_number(&body);
		uint64_t start = message_get_number(&body);
		struct source_frame frame = { .line = (int)(message_get_number(&body) & INT_MAX) };
		frame.name = get_optional_text(&body);
		frame.defined_in = get_optional_text(&body);
		frame.file = get_optional_text(&body);
		valid = !body.failed && index <= answered && index + 1 >= answered;
		answered = index + 1;
		symbols_add(symbols, first + index, &frame, start);
	}
	if (!valid || answered != count) {
		symbols_truncate(symbols, before);
		return false;
	}
	// A debug file can arrive between two parts of a lookup.
	symbols->quality = first ? MIN(symbols->quality, quality) : quality;
	symbols->may_improve |= may_improve;
	symbols_set_note(symbols, note);
	return true;
}

// After a transfer that failed with errno: 0 once it is worth trying again.
static int await(int socket, short events, int64_t deadline_us)
{
	if (errno != EAGAIN && errno != EINTR)
		return EPIPE;
	int64_t left_us = deadline_us - clock_us(CLOCK_MONOTONIC);
	if (left_us <= 0)
		return ETIMEDOUT;
	struct pollfd waited = { .fd = socket, .events = events };
	poll(&waited, 1, (int)MIN(left_us / MILLISECOND_US + 1, INT_MAX));
	return 0;
}

static int send_all(int socket, const void *bytes, size_t size, int fd, int64_t deadline_us)
{
	union descriptor_space space = { { CMSG_LEN(sizeof fd), SOL_SOCKET, SCM_RIGHTS } };
	memcpy(CMSG_DATA(&space.header), &fd, sizeof fd);
	int code = 0;
	for (size_t done = 0; done < size && !code;) {
		struct msghdr packet = {
			.msg_iov = &(struct iovec){ (char *)bytes + done, size - done },
			.msg_iovlen = 1,
			.msg_control = &space,
			.msg_controllen = fd >= 0 && !done ? sizeof space : 0,
		};
		ssize_t sent = sendmsg(socket, &packet, MSG_DONTWAIT | MSG_NOSIGNAL);
		if (sent < 0)
			code = await(socket, POLLOUT, deadline_us);
		else
			done += (size_t)sent;
	}
	return code;
}

int message_send(int socket, const struct message *message, int fd, int64_t deadline_us)
{
	if (message->size > MAX_MESSAGE_BYTES)
		return EMSGSIZE;
	struct header header = { message->type, (uint32_t)message->size };
	int code = send_all(socket, &header, sizeof header, fd, deadline_us);
	return code ? code : send_all(socket, message->bytes, message->size, -1, deadline_us);
}

static int receive_all(int socket, void *bytes, size_t size, int *fd, int64_t deadline_us)
{
	int code = 0;
	for (size_t done = 0; done < size && !code;) {
		union descriptor_space space = { 0 };
		struct msghdr packet = {
			.msg_iov = &(struct iovec){ (char *)bytes + done, size - done },
			.msg_iovlen = 1,
			.msg_control = &space,
			// With room for exactly one descriptor, the kernel closes any others.
			.msg_controllen = *fd < 0 ? CMSG_LEN(sizeof *fd) : 0,
		};
		ssize_t received = recvmsg(socket, &packet, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
		if (space.header.cmsg_type == SCM_RIGHTS)
			memcpy(fd, CMSG_DATA(&space.header), sizeof *fd);
		if (received > 0)
			done += (size_t)received;
		else
			code = received ? await(socket, POLLIN, deadline_us) : EPIPE;
	}
	return code;
}

int message_receive(int socket, struct message *out, int64_t deadline_us)
{
	message_clear(out);
	struct header header = { 0 };
	int code = receive_all(socket, &header, sizeof header, &out->fd, deadline_us);
	if (code)
		return code;
	if (header.type > MESSAGE_SCOPE || header.size > MAX_MESSAGE_BYTES)
		return EPROTO;
	out->type = (enum message_type)header.type;
	out->size = out->capacity = header.size;
	out->bytes = xmalloc(out->size + 1);
	return receive_all(socket, out->bytes, out->size, &out->fd, deadline_us);
}
