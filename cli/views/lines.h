// Functions' source, with the share of each line.
#pragma once
#include "cli/query/ranking.h"
#include "cli/render/document.h"
#include "cli/render/page.h"

struct lines_request {
	const struct ranking *by_line;
	const bool *chosen; // The functions, as in search.h.
	const char *const *folders; // Where to look for the files; see listing.h.
	size_t folder_count;
	bool is_shared; // Only what listing_find_to_share() allows is shown.
	bool omits_source;
};

// Whether any sample of those functions has a line number.
bool lines_are_known(const struct lines_request *request);
// The sampled lines and those around them, for each function and file.
void lines_draw(const struct lines_request *request, struct page *page);
// An array of the sampled lines alone.
json_object *lines_json(const struct lines_request *request);
