// The target that is a process which may be gone already. It has no memory, only the mappings that
// it is told of. Their files are looked for as a live relative of it sees them.
#pragma once
#include "daemon/target/target.h"

struct target *departed_open(struct target *relative); // Borrows it.
void departed_map(struct target *target, const struct map_line *mapping); // Copies it.
