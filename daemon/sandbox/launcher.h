// What the filter forbids and pmpd still needs is done by the launcher: a process that is forked
// beforehand, parses nothing of a target's, and grants only the requests below. Any thread may make
// them. Where no launcher was started, the caller's own thread does the same.
#pragma once
#include "common/error.h"
#include "daemon/sandbox/requests.h"

// If one of these two fails, it says so in the log and pmpd goes on unconfined.
// Forks, so call it before there are threads. From then on common/file.h asks the launcher for any
// change to a file.
void launcher_start(const struct launcher_options *options);
// Installs pmpd's filter. Call it before reading a target.
void launcher_confine(void);
void launcher_stop(void); // main() calls it last: no file can be opened for writing after it.
pid_t launcher_pid(void); // Or 0.
// Fails if it has been killed. No other can be started.
MUST_USE struct error *launcher_check(void);

// Signals a descendant of pmpd. False if there is no such process, or it may not be signalled.
// Without the launcher, only COMMAND can be.
bool launcher_signal(pid_t pid, int signal);

// Asks the kernel about another process's descriptor, which takes a moment's copy of it.
bool launcher_measure(pid_t pid, int fd, struct measurement *out);

// A process that works for pmpd. All zero when there is none.
struct helper {
	pid_t pid;
	int socket; // Its standard input and output, and the only descriptor that it inherits.
};

// Starts debuginfod-find for `build_id`, or the symbol worker if that is NULL.
MUST_USE struct error *helper_start(struct helper *helper, const char *build_id);
// Starts `pmp stuck` on the COMMAND and its orphans: the pmp beside pmpd, or else the one on PATH.
MUST_USE struct error *helper_start_report(struct helper *helper, pid_t command);
// Whether it has ended by itself. Does not block.
bool helper_has_ended(const struct helper *helper);
// Kills and forgets the helper, if any. Returns true if it had exited with status 0.
bool helper_end(struct helper *helper);
