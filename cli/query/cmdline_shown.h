// Command lines on their way out of pmp. A database may hold whole ones, if it is old or pmpd was
// asked for them, and whatever pmp prints or sends may end up in a mail or a ticket.
#pragma once
#include "common/selector.h"

// For the whole program: whether --whole-commands was given, and the targets, which must still
// select their processes in what is exported. They are borrowed.
void cmdline_configure(bool whole, const struct selectors *targets);
// A stored command line or title as it may be shown. NULL gives NULL. The caller frees it.
char *cmdline_shown(const char *stored);
