// --locals: the values of every thread's variables, as of its newest capture.
//
// They may be secrets. So they are kept here, apart from all that leads to the database, and go
// only to standard output. There is one transcript in a pmpd, which any thread may add to.
#pragma once
#include "common/error.h"
#include "daemon/locals/locals.h"

void transcript_enable(bool is_live); // Otherwise it is of a core.
// The rest do nothing unless it is enabled. These two replace what a thread had, and what the tasks
// had that the program's runtimes have just read.
void transcript_add(const struct sighting *seen);
void transcript_add_tasks(struct program *program, int64_t now_us);
// Waits for the describer, and prints a line of JSON for each variable, for cli/query/locals.c.
// `core` is NULL if the processes are alive.
MUST_USE struct error *transcript_print(struct describer describer, struct target *core);
