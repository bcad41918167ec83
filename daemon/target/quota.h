// Says why a process's runnable threads get no CPU. The kernel counts both kinds of wait alike for
// a thread, so this goes by the CPU quotas of its cgroup and of those above it.
#pragma once
#include "daemon/target/state.h"

// All zero is a process that has not been asked about.
struct quota {
	int64_t read_us;
	int64_t periods, throttled_us; // As of then.
	bool throttles;
};

// It reads the cgroups at most once a second.
enum queue quota_explain(struct quota *quota, pid_t pid, int64_t now_us);
