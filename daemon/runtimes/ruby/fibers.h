// Suspended fibers. From 3.3 the VM keeps them all in a list, in case YJIT is turned on.
#pragma once
#include "daemon/runtimes/ruby/vm.h"

// As for a provider's `tasks`.
bool ruby_list_fibers(struct ruby *ruby, const struct host *host, struct task_sink *sink);
