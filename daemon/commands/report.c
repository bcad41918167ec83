#include "daemon/commands/report.h"
#include "common/clock.h"
#include "daemon/sandbox/launcher.h"
#include <poll.h>
#include <stdio.h>

// A job that has timed out must not then hang in its report.
#define PATIENCE_US (20 * SECOND_US)

struct error *report_print(pid_t command)
{
	struct helper pmp = { 0 };
	struct error *err = helper_start_report(&pmp, command);
	if (err)
		return err;
	int64_t deadline_us = clock_us(CLOCK_MONOTONIC) + PATIENCE_US;
	ssize_t size = -1;
	for (int64_t left_us; (left_us = deadline_us - clock_us(CLOCK_MONOTONIC)) > 0;) {
		struct timespec left = clock_timespec(left_us);
		if (ppoll(&(struct pollfd){ pmp.socket, POLLIN }, 1, &left, NULL) <= 0)
			continue;
		char text[4096];
		if ((size = read(pmp.socket, text, sizeof text)) <= 0)
			break;
		fwrite(text, 1, size, stderr);
	}
	helper_end(&pmp);
	return size ? error_new("pmp did not finish its report") : NULL;
}
