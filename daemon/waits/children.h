// The children that a process is waiting for.
#pragma once
#include "daemon/waits/question.h"

void children_answer(struct lookup_cache *cache, const struct question *question,
		     enum syscall_wait kind, struct answer *out);
// For a wait on a pidfd.
void children_answer_pidfd(pid_t tid, int fd, unsigned flags, struct answer *out);
