// What a suspended task has saved with glibc's setjmp(), which scrambles some of the registers with
// a secret of the process.
#pragma once
#include "daemon/arch/registers.h"
#include "daemon/runtimes/host.h"

// Returns that secret, or 0 if it was not found. `pthread` is any thread of the process.
uint64_t julia_context_guard(const struct host *host, uint64_t pthread);
struct registers julia_context_read(struct remote *remote, uint64_t jmp_buf, uint64_t guard);
