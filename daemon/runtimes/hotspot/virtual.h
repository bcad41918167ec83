// Virtual threads, since JDK 21.
#pragma once
#include "daemon/runtimes/hotspot/jvm.h"
#include "daemon/runtimes/provider.h"

// As the provider's `tasks`.
bool virtual_list(struct jvm *jvm, struct task_sink *sink);
