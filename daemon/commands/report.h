// What a COMMAND was doing when its time ran out. Only pmp presents results, so it is asked.
#pragma once
#include "common/error.h"
#include <sys/types.h>

// Copies pmp's report on `command` and its descendants to standard error. Close the recording
// first.
MUST_USE struct error *report_print(pid_t command);
