// The launcher's own side. Whoever asks may have been taken over by a target, so nothing in a
// request is trusted.
#pragma once
#include "daemon/sandbox/requests.h"

// Says what may be granted. pmpd calls it, before it forks.
void server_configure(const struct launcher_options *options);
// Grants or refuses one request. Returns the reply's descriptor, or -1.
int server_serve(const struct launcher_request *request, struct launcher_reply *reply);
// Becomes the launcher, which ends when pmpd does.
_Noreturn void server_run(int socket);
