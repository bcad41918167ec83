// ZGC keeps a colour in each reference, and moves objects without mending the references to them.
#pragma once
#include "daemon/runtimes/hotspot/vm.h"

// Where the object is now.
uint64_t zgc_resolve(const struct vm *vm, uint64_t reference);
