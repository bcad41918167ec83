// What a poll, select or epoll is waiting for, if that is only a few things. One that watches
// many, or a listening socket, is a server's event loop and has no other end to speak of.
#pragma once
#include "daemon/waits/inquiry.h"

bool polls_cover(long number);
void polls_answer(struct inquiry *inquiry, const struct question *question, struct answer *out);
