// Opens debug files for the worker, with pmpd's privileges. The paths come out of a target's
// files, so this decides what a target may make pmpd read.
#pragma once
#include "daemon/symbols/file_source.h"
#include "daemon/unwind/module.h"

// `debug_dirs` ends in NULL or is NULL, and is borrowed.
struct broker *broker_new(const char *const *debug_dirs, bool use_debuginfod);
void broker_free(struct broker *broker); // Accepts NULL.

// As a file_opener, on behalf of `module`. Outside this machine's debug directories a file
// must belong to the module's owner, or be public and belong to root or to us.
int broker_open(struct broker *broker, const struct module *module, enum file_place place,
		unsigned nth, const char *path);
void broker_close(int fd); // Does not wait. Accepts whatever broker_open() returns.
// Makes the next search look at the debug directories afresh.
void broker_forget(struct broker *broker);
