// Ruby's threads, and what they wait for.
#pragma once
#include "daemon/runtimes/ruby/vm.h"

// Finds the VM and the offsets that the layout leaves open. False until it has started.
bool ruby_find_vm(struct ruby *ruby, struct host *host);
void ruby_list_threads(struct ruby *ruby);
// Keeps *thread if it is still the one with this id. `search` allows them to be listed again.
bool ruby_find_thread(struct ruby *ruby, pid_t inner_tid, bool search, uint64_t *thread);
uint64_t ruby_context(struct ruby *ruby, uint64_t thread); // That of the fiber that it runs.
char *ruby_thread_name(struct ruby *ruby, uint64_t thread); // Or NULL.

uint64_t ruby_gvl_owner(struct ruby *ruby, uint64_t thread); // In the thread's ractor, or 0.
bool ruby_awaits_gvl(struct ruby *ruby, uint64_t thread, uint64_t futex);
uint64_t ruby_awaited_mutex(struct ruby *ruby, uint64_t thread); // Its C structure, or 0.
// The mutex that the thread waits for, or the thread that it joins.
bool ruby_find_holder(struct ruby *ruby, uint64_t thread, struct runtime_lock *out);
