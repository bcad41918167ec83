// The signals that control a recording, as events on a descriptor.
#pragma once
#include "common/error.h"
#include <signal.h>

struct signal_event {
	int number;
	bool from_terminal; // So the whole foreground group got it.
	bool from_stop; // `pmpd stop`, which ends the recording but never a COMMAND.
};

// Blocks them, and sets *before to the mask that a COMMAND should get.
MUST_USE struct error *signals_open(sigset_t *before, int *out_fd);
// False if there is none.
bool signals_next(int fd, struct signal_event *out);
// False, with errno set, on failure.
bool signals_send_stop(pid_t recorder);
