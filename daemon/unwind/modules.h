// Finds the module behind an executable mapping. Each file is opened once for all processes. Any
// thread may call these, and one that waits for a file keeps no other waiting.
#pragma once
#include "daemon/target/target.h"
#include "daemon/unwind/module.h"

// `all` has every mapping of the target. Returns a new reference. Code with no readable ELF file is
// copied from memory while *copied_bytes allows, or else gets a module that is only a name.
struct module *modules_find(struct target *target, const struct map_line *mapping,
			    const struct maps *all, size_t *copied_bytes);
// Closes the files that nothing uses any more, which may be holding deleted data on disk.
void modules_sweep(void);
