// Every number that steers the progress step. None is a threshold of a verdict: they decide what is
// worth a probe, and how much noise a fact survives. tests/replay shows what a change does.
#pragma once
#include "common/clock.h"

// History.
#define SHORTEST_EPISODE_US (2 * SECOND_US) // What ends sooner is not worth keeping.
#define WORTH_RESUMING_US (300 * MILLISECOND_US) // A younger fact says nothing about a gap.
#define IDLE_CPU_PERCENT 1 // A sleeper that used more in a gap got work done.

// Open calls.
#define MOST_UNALIGNED 3 // A stack that is cut now and then must not erase the ages of its calls.
#define CALLS_REPORTED_SINGLY 8 // Further out, a growing recursion would give thousands of facts.
#define SUSPECT_AFTER_US (140 * MILLISECOND_US) // About three samples: then it is worth a probe.
#define CERTAIN_SUSPECT_US (3 * SECOND_US) // No call has to be older to be the one under test.

// Breakpoints.
#define REFUSAL_LASTS_US (10 * SECOND_US) // A debugger that had them all may have gone by then.
#define COSTLY_SWITCHES_HZ 200 // Above this, an armed breakpoint slows the thread.
#define COSTLY_LASTS_US (5 * SECOND_US) // Traffic comes in bursts.
#define TRAFFIC_SWITCHES_HZ 5000 // Only a thread at work sleeps that often.
#define SHORTEST_RATE_US (10 * MILLISECOND_US) // Two looks in one tick give no rate.

// The call watch.
#define WATCH_RETRY_RUNNING_US (500 * MILLISECOND_US) // A call that used to recur may have stuck.
// Thousands of threads may wake every second for months, so each retry adds to the next one's wait.
#define WATCH_RETRY_SLEEPING_US SECOND_US
#define MOST_WATCH_RETRY_STEPS 8
#define WATCH_RETRY_SWAMPED_US SECOND_US // By then a JIT may have compiled the busy calls.
#define WATCH_SETTLED_US SECOND_US // After this it needs no outer watch to fall back on.
#define WATCH_TRUSTED_US MINUTE_US // After this, that its call once recurred is forgotten.
// Each read interrupts a running thread, so a watch that has long been silent is read less often.
#define WATCH_LONG_SILENT_US (10 * SECOND_US)
#define WATCH_SILENT_READ_US (200 * MILLISECOND_US)

// Staying awake. The count of sleeps is costly to read, and matters most at first.
#define COUNT_AFTER_US (SUSPECT_AFTER_US / 3) // It has to be known before there is a suspect.
#define COUNT_AFTER_SWITCHES 100 // A busy server is often found running several times in a row.
#define COUNT_EARLY_FOR_US (3 * SECOND_US)
#define COUNT_EARLY_EVERY_US (250 * MILLISECOND_US)
#define COUNT_EVERY_US SECOND_US
// A page fault or a contended allocator puts any thread to sleep now and then.
#define STRAY_SLEEP_EVERY_US (5 * SECOND_US)
#define STRAY_SLEEPS_AT_ONCE 2

// Traffic on sockets.
#define MOST_SAMPLED_SITES 4 // A loop has a send and a receive, and perhaps a second pair.
#define FIRST_STAY_NS INT64_C(40000000) // Of CPU time at each site: less than a tick.
#define STAY_GROWTH 4 // From one round of the sites to the next.
#define LONGEST_STAY_NS (64 * FIRST_STAY_NS)
#define SAMPLED_STAY_FACTOR 16 // A site that samples have shown is far likelier than the rest.
#define FLOW_LASTS_US (500 * MILLISECOND_US) // Probing each call would slow a busy server.
#define FLOW_SILENCE_US (3 * SECOND_US) // After this the other sites are tried again.

// New work. Most requests end before they are worth a breakpoint.
#define NEW_WORK_AFTER_US (500 * MILLISECOND_US)
#define FIRST_WORK_STAY_US (400 * MILLISECOND_US) // A burst from cron can try every source.
#define LONGEST_WORK_STAY_US (16 * FIRST_WORK_STAY_US) // All three get that within half a minute.
#define PROVEN_WORK_STAY_US (20 * SECOND_US) // At most, once it has given work.

// Waits.
#define FIRST_WAKE_PROBE_US (250 * MILLISECOND_US) // The interval doubles: most tickers go on so.
#define LONGEST_WAKE_PROBE_US (4 * SECOND_US)
#define LONG_SLEEP_US (2 * SECOND_US) // Work seldom comes once, leaves no trace, and stops again.
#define LONG_DISK_WAIT_US (10 * SECOND_US) // No disk that works takes so long, time after time.
#define WAKE_CPU_NS 3000000 // A signal handler or a retry takes no more CPU time than this,
#define WAKE_CPU_PERCENT 10 // or than this share of the time since the last look, up to a second.
#define MOST_HOMES 6 // A loop has few waits, and there may be thousands of threads.
#define HOME_SLEEPS 3 // A wait with fewer is the first to be forgotten.

// Retries and streams.
#define LOOP_LEFT_US SECOND_US // Beyond its usual round, for it to count as gone elsewhere.
#define BUSY_LOOP_AFTER_US (500 * MILLISECOND_US) // Most bursts of work are over by then.
#define CLOSE_LOOKS 3 // Each may miss a call that takes a few microseconds.
#define FIRST_SURVEY_REST_US (4 * SECOND_US) // It doubles: most loops that sleep are tickers.
#define LONGEST_SURVEY_REST_US (64 * SECOND_US)
#define FOLLOW_EVERY_US (200 * MILLISECOND_US)
#define MOST_MISSED_ROUNDS 3 // A round may be seen twice, if it sleeps twice.

// The repeat test.
#define REMEMBERED_STATES 256
#define ENOUGH_MATCHES 3 // Of the last 16 tests. Exact repeats do not happen by chance.
#define EAGER_TESTS 48 // A loop with many states is slow to show one twice.
#define TESTS_FOR_STORES 16 // Each compares them, and a burst has to show whether they move.
#define MISSES_IN_GENERATED_CODE 10 // At one instruction, before another is tried.
#define SETTLED_TEST_EVERY_US SECOND_US
#define STATE_PATIENCE_NS 100000000 // Of CPU time, for the thread to come by the breakpoint.
#define STATE_SLACK_BYTES 1024 // It may come by with a deeper stack than it was sampled with.
#define MOST_STOPS 12 // If so many differ, the progress is in what only stops show.
#define REPEAT_LATENCY_US (1500 * MILLISECOND_US) // Tests start once sleeps have been ruled out.

// A runtime needs some samples to see a loop, so one that shows this soon may be far older.
#define FIRST_MOMENTS_US SECOND_US
