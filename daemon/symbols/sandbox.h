// What the symbol worker gives up before it reads a target's files.
#pragma once
#include "common/macros.h"

// Caps memory, drops root, every capability and nearly every system call, and ties this process's
// life to its parent's. Returns false if privileges remain.
MUST_USE bool sandbox_enter(void);
