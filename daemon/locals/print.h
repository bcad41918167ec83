// A native value in words, much as a debugger has it, and of at most some hundreds of bytes.
#pragma once
#include "daemon/locals/value.h"

char *print_value(const struct scope *scope, uint64_t type, const struct value *value);
