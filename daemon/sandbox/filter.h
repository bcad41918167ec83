// The system calls that are left to the processes that parse a target's bytes. Others fail with
// EPERM. A filter is for all threads and for good.
#pragma once
#include "common/error.h"
#include <sys/types.h>

// AddressSanitizer reserves terabytes, and has reports to write.
#if defined(__SANITIZE_ADDRESS__)
#define SANITIZED true
#elif defined(__has_feature)
#define SANITIZED __has_feature(address_sanitizer)
#else
#define SANITIZED false
#endif

#define FILTER_MISSING "a process that exploits a bug in pmpd would gain its privileges"
#define FILTER_REMEDY "Allow the seccomp system call in the container or unit that pmpd runs in."

// For pmpd itself: it can read processes and files, but cannot write to a process or a file, run a
// program or reach the network. It can kill() only `command`, which may be 0 for none.
MUST_USE struct error *filter_recorder(pid_t command);
// For the symbol worker: memory, and the descriptors that it is given.
MUST_USE struct error *filter_worker(void);
