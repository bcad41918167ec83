// The children that a process is waiting for.
#pragma once
#include "daemon/waits/inquiry.h"

bool children_cover(long number);
void children_answer(struct inquiry *inquiry, const struct question *question, struct answer *out);
// For a wait on a pidfd.
void children_answer_pidfd(pid_t tid, int fd, unsigned flags, struct answer *out);
void family_free(struct family *family); // Accepts NULL.
