#include "daemon/target/quota.h"
#include "common/alloc.h"
#include "common/clock.h"
#include "common/text.h"
#include <fcntl.h>
#include <sys/param.h>

#define USUAL_PERIOD_US (100 * MILLISECOND_US)
enum {
	NOTABLE_SHARE =
		10 // A quota is the cause if it holds the cgroup up for a tenth of the time.
};

// A version 1 hierarchy has the controller if any does.
static char *find_cgroup(pid_t pid)
{
	AUTO(free) char *text = proc_read_all(pid, "cgroup", NULL);
	const char *unified = "";
	for (char *rest = text; rest;) {
		char *path = strsep(&rest, "\n");
		strsep(&path, ":");
		char *controllers = strsep(&path, ":");
		if (text_equal(path, "/")) // Or the root would be counted twice.
			*path = '\0';
		if (path && !*controllers)
			unified = path;
		while (path && controllers)
			if (text_equal(strsep(&controllers, ","), "cpu"))
				return xasprintf("/sys/fs/cgroup/cpu%s", path);
	}
	return xasprintf("/sys/fs/cgroup%s", unified);
}

static int64_t field(const char *text, const char *key)
{
	const char *at = strstr(text, key);
	return at ? strtoll(at + strlen(key), NULL, 10) : 0;
}

enum queue quota_explain(struct quota *quota, pid_t pid, int64_t now_us)
{
	if (quota->read_us && now_us - quota->read_us < SECOND_US)
		return quota->throttles ? QUEUE_THROTTLED : QUEUE_CROWDED;
	struct quota now = { now_us };
	AUTO(free) char *folder = find_cgroup(pid);
	for (; text_starts_with(folder, "/sys/fs/cgroup"); *strrchr(folder, '/') = '\0') {
		char text[1024];
		AUTO(free) char *path = xasprintf("%s/cpu.stat", folder);
		proc_read_at(AT_FDCWD, path, text, sizeof text);
		now.periods = MAX(now.periods, field(text, "nr_periods "));
		now.throttled_us +=
			field(text, "throttled_usec ") + field(text, "throttled_time ") / 1000;
	}
	// Periods pass only while the cgroup has work, so a quiet hour does not dilute the rest.
	int64_t busy_us =
		MIN((now.periods - quota->periods) * USUAL_PERIOD_US, now_us - quota->read_us);
	int64_t throttled_us = now.throttled_us - quota->throttled_us;
	now.throttles = throttled_us > 0 && throttled_us * NOTABLE_SHARE >= busy_us;
	*quota = now;
	return quota->throttles ? QUEUE_THROTTLED : QUEUE_CROWDED;
}
