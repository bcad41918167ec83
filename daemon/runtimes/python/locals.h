// A frame's variables: its own, and the globals that its code names.
#pragma once
#include "daemon/runtimes/python/interpreter.h"

// As a provider's `variables`.
void python_read_variables(struct python *python, const struct frame *frame,
			   struct reading_terms terms, struct readings *out);
