// Finds the module behind an executable mapping. Each file is opened once for all processes.
#pragma once
#include "daemon/target/target.h"
#include "daemon/unwind/module.h"

// `mapping` is one of `all`. Returns a new reference. Code with no
// readable ELF file gets a module that is only a name.
struct module *modules_find(struct target *target, const struct map_line *mapping,
			    const struct maps *all);
// Closes the files that nothing uses any more, which may be holding deleted data on disk.
void modules_sweep(void);
