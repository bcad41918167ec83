// What a poll, select or epoll is waiting for, if that is only a few things. One that watches
// many, or a listening socket, is a server's event loop and has no other end to speak of.
#pragma once
#include "daemon/waits/question.h"

void polls_answer(struct lookup_cache *cache, const struct question *question,
		  enum syscall_wait kind, struct answer *out);
