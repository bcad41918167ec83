// Where recordings come from. A source embeds this struct first in its own.
#pragma once
#include "cli/query/query.h"

struct profile;

struct source {
	const char *name; // For headers and errors: a path or a URL.
	// From the first to the last moment at which one of the query's targets was observed,
	// whatever the query's window. All zero if none ever was.
	struct error *(*extent)(struct source *source, const struct query *query,
				struct window *out);
	// Feeds `profile` with what its query asks for, as profile.h describes.
	struct error *(*fill)(struct source *source, struct profile *profile);
	void (*close)(struct source *source);
};

// Accepts NULL.
static inline void source_close(struct source *source)
{
	if (source)
		source->close(source);
}
DEFINE_AUTO(struct source *, source_close)
