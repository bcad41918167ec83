// --locals: the values of every thread's variables, as of its newest capture.
//
// They may be secrets. So they are kept here, apart from all that leads to the database, and go
// only to standard output. There is one transcript in a pmpd, which any thread may add to.
#pragma once
#include "common/error.h"
#include "daemon/locals/locals.h"

void transcript_enable(void);
// Replaces what the thread had. It does nothing unless the transcript is enabled, as does the next.
void transcript_add(const struct sighting *seen);
// Waits for the describer, and prints the JSON that pmpd(8) describes. `core` is NULL if the
// processes are alive.
MUST_USE struct error *transcript_print(struct describer describer, struct target *core);
