// Opens a process on a short-lived thread, since that can block. Private to this folder.
#pragma once
#include "daemon/sampler/table.h"

// Needs the runners' mutex, which is free while it waits. If the reads block, it warns and
// succeeds, and the process is recorded once they return.
MUST_USE struct error *opener_open(struct sampler *sampler, struct entry *entry);
