// Preloaded, it has breakpoints accepted and never reported, as under some hypervisors.
#include "program.h"
#include <dlfcn.h>
#include <linux/perf_event.h>
#include <stdarg.h>
#include <sys/syscall.h>

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
long syscall(long number, ...)
{
	long given[6];
	va_list list;
	va_start(list, number);
	for (int i = 0; i < 6; i++)
		given[i] = va_arg(list, long);
	va_end(list);
	struct perf_event_attr *event = (void *)given[0];
	if (number == SYS_perf_event_open && event->type == PERF_TYPE_BREAKPOINT)
		event->bp_addr = (uintptr_t)await_line;
	long (*real)(long, ...) = dlsym(RTLD_NEXT, "syscall");
	return real(number, given[0], given[1], given[2], given[3], given[4], given[5]);
}
