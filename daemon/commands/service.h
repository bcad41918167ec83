// Running in the background: under systemd, or detached from a shell.
#pragma once
#include "common/error.h"

// Sends `state`, such as "READY=1", to $NOTIFY_SOCKET if that is set.
void service_notify(const char *state);
// How often systemd wants "WATCHDOG=1", with a margin; 0 if it does not.
int64_t service_watchdog_us(void);

struct detachment {
	int ready_fd, null_fd;
};

// Forks. The child returns, and its parent exits: with 0 after service_detached(), or else as the
// child does. So errors at the start still reach the terminal and the exit status.
MUST_USE struct error *service_detach(struct detachment *out);
// From here on messages go to syslog, unless stderr is a file.
void service_detached(const struct detachment *detachment);
