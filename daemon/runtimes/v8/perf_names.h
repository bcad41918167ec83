// The names that V8 gives its code in a perf map or a jitdump, for those who ask for one.
#pragma once
#include "daemon/unwind/source_frame.h"

// "JS:*render /srv/app.js:12:7". The sign is the compiler's tier: all are one function.
bool v8_split_name(char *name, struct source_frame *out);
