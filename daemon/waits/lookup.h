// Works out the other end of a wait, from its system call. This searches /proc and asks the kernel
// about sockets, so it is for the resolver's thread.
#pragma once
#include "daemon/waits/question.h"

// Whether a wait in this call can have an other end, futexes apart.
bool lookup_covers(const struct proc_syscall *call);
void lookup_answer(struct lookup_cache *cache, const struct question *question, struct answer *out);
void lookup_cache_clear(struct lookup_cache *cache); // All zero is empty.
