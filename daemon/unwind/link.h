// Works out the link register of a thread that sleeps in a leaf function. The kernel shows only SP
// and PC, and a leaf's return address is not on the stack.
#pragma once
#include "daemon/unwind/walk.h"

// Sets it for the walk's only frame, and `trace->link`. False if no caller is proven.
bool link_recover(struct walk *walk);
// Once the walk has ended: takes out of the caller's frame whatever was not proven.
void link_blur(struct trace *trace);
// Whether a capture with the trace's PC, SP and return addresses would have its second frame too.
bool link_fits(const struct trace *trace, const struct registers *registers);
