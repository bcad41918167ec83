// Puts interpreted frames in the places of the native frames that evaluate them.
//
// The interpreter's other frames are left out, so that time goes to the line that spent it. A
// sleeping thread keeps those of its wait, which say what kind it is.
#pragma once
#include "daemon/runtimes/provider.h"
#include "daemon/runtimes/view.h"

struct merging {
	const struct provider *provider;
	void *self; // The provider's.
	struct module *module; // Of the interpreted frames.
	const struct chain *chain;
	bool exact; // The native frames are of the same instant as the calls.
	bool asleep;
	struct label *innermost; // A frame to add inside the calls, or NULL.
};

// Rewrites the view's frames, and returns how many are inside the innermost call.
size_t merge_chain(const struct merging *merging, struct view *view);
