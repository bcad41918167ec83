// Functions, inlined calls and lines from Go's own table.
#pragma once
#include "daemon/runtimes/go/table.h"
#include "daemon/unwind/source_frame.h"

// Appends the frames at `address`, if it is in Go code. Their text lasts as long as the Elf.
void go_names_find(const void *self, uint64_t address, struct source_frames *frames);
