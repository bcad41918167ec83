// Who holds the other end of a pipe or FIFO.
#pragma once
#include "daemon/waits/descriptors.h"

// False if it is neither.
bool pipes_answer(struct lookup_cache *cache, const struct awaited *awaited, struct answer *out);
