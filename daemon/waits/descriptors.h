// Other processes' open files.
#pragma once
#include "daemon/waits/question.h"

// Every descriptor, in any process that we may look into, whose link ends in the same name. The
// result is borrowed from `cache`. The search is bounded, and begins around process `near`.
struct descriptors descriptors_find(struct lookup_cache *cache, pid_t near, const char *link);

char *descriptor_read_info(pid_t id, int fd); // Its fdinfo, or NULL.
