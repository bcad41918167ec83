// What one finished system call means: how it failed and on what, or what it got done.
#pragma once
#include "common/facts.h"
#include "daemon/target/capture.h"

struct attempt {
	struct target *target;
	pid_t tid;
	const struct capture *capture;
	long number;
	uint64_t arguments[6];
	int64_t result;
};

bool attempt_is_about_address(long number);
struct failure attempt_failure(const struct attempt *attempt); // Its kind is 0 if it did not fail.
// Of one that succeeded. *on_connection is set if it sent or received on one.
enum work attempt_work(const struct attempt *attempt, bool *on_connection);
