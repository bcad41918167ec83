// A socket's peer, its queues, and whether it is owed a reply.
#pragma once
#include "daemon/waits/descriptors.h"
#include "daemon/waits/socket_table.h"

bool sockets_is_listening(struct lookup_cache *cache, const struct awaited *awaited);
void sockets_answer(struct lookup_cache *cache, const struct awaited *awaited, struct answer *out);
// For a thread in connect(), which has a sockaddr of `size` bytes at `address`.
void sockets_answer_connect(const struct awaited *awaited, uint64_t address, size_t size,
			    struct answer *out);
