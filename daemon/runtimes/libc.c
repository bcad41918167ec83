#include "daemon/runtimes/libc.h"
#include "daemon/arch/registers.h"
#include <runtimes.h> // From the folder of the machine that is built for.

#define MUSL "@(ld-musl-*|libc.so|libc.musl-*)"

enum {
	MUSL_MUTEX_SIZE = 40,
	OLD_MUSL_THREAD_TID = 56,
};

struct libc libc_find(const struct host *host)
{
	if (!host_find_exporter(host, MUSL, "__dls3"))
		return (struct libc){ GLIBC_THREAD_TID, GLIBC_MUTEX_SIZE - MUSL_MUTEX_SIZE };
	// 1.2.2 moved the id, and added this function.
	return (struct libc){ host_find_exporter(host, MUSL, "gettid") ? MUSL_THREAD_TID
								       : OLD_MUSL_THREAD_TID };
}
