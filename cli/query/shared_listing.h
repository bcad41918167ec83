// Source text for a page that gets passed around. A path in a recording is only the word of the
// target, or of whoever sent the file, so this is far stricter than listing_find().
#pragma once
#include "cli/query/listing.h"
#include "cli/query/profile.h"

// The file must look like source. It is taken from inside one of `folders`, which are the user's
// word. Failing that it is taken from the path itself, if the processes that ran it did so on this
// machine, may read it, and are younger than its last change. Otherwise NULL. The path is the
// catalog's own text.
struct listing *listing_find_to_share(const char *recorded_path, const char *const *folders,
				      size_t count, const struct profile *profile);
