#include "daemon/target/sleep_age.h"
#include "common/clock.h"
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#define READING_LASTS_US                                                                           \
	SECOND_US // An older one is still safe, but dates nothing newer than itself.
enum {
	// NTP may run CLOCK_MONOTONIC slower than the scheduler's clock, by one part in so many.
	MOST_SLEW_PARTS = 2000,
	STAMP_BYTES = 256, // It is on the third line.
};

// A CPU's clock showed at least `stamp_us` at `at_us`.
struct reading {
	int64_t stamp_us, at_us;
};

int64_t sleep_age_parse_us(const char *text)
{
	// The thread's name comes first, and is too short to hold all of this.
	const char *line = strstr(text, "---\nse.exec_start ");
	const char *value = line ? strchr(line, ':') : NULL;
	double ms = value ? strtod(value + 1, NULL) : 0;
	return ms > 0 && ms < 1e15 ? (int64_t)(ms * 1000) : 0;
}

// A CPU that is not one of ours may have been set aside for something that must not be disturbed.
static int64_t own_stamp_us(unsigned cpu)
{
	cpu_set_t allowed, there;
	CPU_ZERO(&there);
	CPU_SET(cpu, &there);
	if (sched_getaffinity(0, sizeof allowed, &allowed) || !CPU_ISSET(cpu, &allowed) ||
	    sched_setaffinity(0, sizeof there, &there))
		return 0;
	char text[STAMP_BYTES];
	bool was_read = proc_read_at(AT_FDCWD, "/proc/thread-self/sched", text, sizeof text) > 0 &&
			sched_getcpu() == (int)cpu;
	sched_setaffinity(0, sizeof allowed, &allowed);
	return was_read ? sleep_age_parse_us(text) : 0;
}

int64_t sleep_age_since_us(struct task *task, const struct proc_stat *stat)
{
	static _Thread_local struct reading readings[CPU_SETSIZE];
	char path[32], text[STAMP_BYTES];
	snprintf(path, sizeof path, "%d/sched", task->tid);
	int64_t stamp_us = proc_read_at(task->directory, path, text, sizeof text) > 0
				   ? sleep_age_parse_us(text)
				   : 0;
	// The kernel clears the stamp of a sleeper that it moves, so it is never another CPU's.
	if (!stamp_us || stat->cpu >= CPU_SETSIZE)
		return 0;
	struct reading *reading = &readings[stat->cpu];
	if (clock_us(CLOCK_MONOTONIC) - reading->at_us > READING_LASTS_US) {
		reading->stamp_us = own_stamp_us(stat->cpu);
		reading->at_us = clock_us(CLOCK_MONOTONIC);
	}
	if (!reading->stamp_us)
		return 0;
	int64_t now_us = clock_us(CLOCK_MONOTONIC), age_us = reading->stamp_us - stamp_us;
	if (age_us <= 0)
		return now_us;
	// One that has never had a CPU has its parent's stamp.
	int64_t life_us = clock_us(CLOCK_BOOTTIME) -
			  (int64_t)(stat->start_ticks + 1) * SECOND_US / sysconf(_SC_CLK_TCK);
	int64_t since_us = reading->at_us - (age_us - age_us / MOST_SLEW_PARTS);
	return MAX(MAX(since_us, now_us - life_us), 1);
}
