// Finds the file that a core's process had mapped.
#pragma once
#include "daemon/core/core.h"

// Fills in the rest of `binary`, given its path and base.
void binaries_find(const struct core *core, const struct core_options *options, bool is_program,
		   struct core_binary *binary);
