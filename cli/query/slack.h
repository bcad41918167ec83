// What pmp allows for pmpd being late. The latencies that depend on how a pmpd is tuned are stored
// with its run instead: see `struct latency`.
#pragma once
#include "common/clock.h"

// Things that happen together are stored up to this far apart: the end of a wait and of its facts,
// the recovery of a lock's holder and of its waiters, or a send and the wait for its reply.
#define SAME_MOMENT_US SECOND_US
// The threads of a process that exits go one by one, so those that went with it still count.
#define EXIT_SLACK_US (200 * MILLISECOND_US)
// A waiter and its holder may be recorded by two pmpds, each with its own heartbeat.
#define SAME_VIEW_US (5 * SECOND_US)
// A recording has to be longer than the threshold, for pmpd to start and to settle on a call.
#define START_UP_US (1500 * MILLISECOND_US)
// By then pmpd has looked twice at the other end of a wait that it found.
#define OTHER_ENDS_US (700 * MILLISECOND_US)
// A fact may be dated this long after it began to hold, or after the recording began.
#define NOTICE_US (2 * SECOND_US)
// A process that has not been looked at for so long is no longer being watched, even from cron.
#define LONGEST_ABSENCE_US (15 * MINUTE_US)
