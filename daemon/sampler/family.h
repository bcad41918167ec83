// Keeps the CPU time of a watched process from being counted again in its parent.
//
// When a parent reaps a child, the kernel adds all that the child and its own children ever used to
// one counter of the parent's. This says how much of that counter is in nobody's samples. Any
// thread may call these, and they never block.
#pragma once
#include "daemon/target/procfs.h"

// `stat` is that of any of its threads, and `own_us` is its CPU clock.
void family_join(pid_t pid, const struct proc_stat *stat, int64_t own_us);
void family_leave(pid_t pid);
bool family_has(pid_t pid);
// How many of its children are members. family_claim() may have to ask the kernel about each.
size_t family_count_children(pid_t pid);

// Its samples now go up to this reading of its clock. True if family_claim() is due at once: a
// child has joined, or its parent has left.
bool family_record(pid_t pid, int64_t own_us);
// Returns the time of its children that is yet to be recorded, and counts that as done.
int64_t family_claim(pid_t pid, const struct proc_stat *stat);
