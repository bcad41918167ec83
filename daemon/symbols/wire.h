// What pmpd and its symbol worker say to each other over a stream socket.
//
//	pmpd: LOOKUP, with the module's descriptor
//	      worker: OPEN     pmpd: FILE, with a descriptor or without      (any number of times)
//	worker: SYMBOLS
//
// DESCRIBE goes the same way, and ends in SCOPE.
//
// The worker parses hostile files, so pmpd believes nothing that it sends.
#pragma once
#include "common/alloc.h"
#include "daemon/elf/cursor.h"
#include "daemon/symbols/symbols.h"

enum message_type {
	MESSAGE_LOOKUP, // use_dwarf, owner, build_id, path, then addresses to the end.
	MESSAGE_OPEN, // place, nth, path: see file_opener.
	MESSAGE_FILE, // Whether it is pending.
	MESSAGE_SYMBOLS,
	MESSAGE_DESCRIBE, // As LOOKUP, but it ends in one address and with_members.
	MESSAGE_SCOPE, // See scope.h.
};

struct message {
	enum message_type type;
	int fd; // That came with it, or -1. message_clear closes it.
	uint8_t *bytes;
	size_t size, capacity;
};

#define MESSAGE(message_type) ((struct message){ .type = (message_type), .fd = -1 })
#define MESSAGE_EMPTY MESSAGE(MESSAGE_FILE)
#define AUTO_MESSAGE __attribute__((cleanup(message_clear)))

void message_clear(struct message *message);
void message_put_bytes(struct message *message, const void *bytes, size_t size);
void message_put_number(struct message *message, uint64_t number);
void message_put_text(struct message *message, const char *text); // NULL is sent as "".
void message_put_symbols(struct message *message, const struct symbols *symbols);

static inline uint64_t message_get_number(struct cursor *body)
{
	return cursor_uint(body, sizeof(uint64_t));
}

// Appends the answer about addresses `first` to `first + count - 1`. Unless it has symbols for
// each of them, in order, returns false and leaves `symbols` as it was.
bool message_get_symbols(struct cursor body, size_t first, size_t count, struct symbols *symbols);

// These return 0 or an errno: ETIMEDOUT at `deadline_us` on the monotonic clock, and EPIPE if the
// peer has gone. `fd` is sent along unless it is negative, and stays open.
int message_send(int socket, const struct message *message, int fd, int64_t deadline_us);
int message_receive(int socket, struct message *out, int64_t deadline_us);
