// What keeps the main event loop of Node.js alive: libuv's handles, as tasks.
//
// libuv reads every open socket, whether or not anything waits for it, and nothing leads from a
// handle to a promise. So they are only listed: with no `progress`, none is ever a finding.
#pragma once
#include "daemon/runtimes/tasks.h"

// libuv's default loop, among the variables of this module. 0 if it is not there, or not yet.
uint64_t libuv_find_loop(struct host *host, const struct mapping *libuv);
// As a provider's `tasks`.
bool libuv_list_handles(struct host *host, uint64_t loop, struct task_sink *sink);
