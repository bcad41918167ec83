// The middle of the screen, for each kind of view but the help.
#pragma once
#include "cli/render/page.h"
#include "cli/screen/model.h"

// A line of the body, and the view that Enter opens from it.
struct link {
	size_t line;
	struct view view;
};

struct body {
	struct page *page;
	bool has_titles; // The first line stays put while the rest scrolls.
	VEC(struct link) links; // By line.
};

void body_fill(struct body *body, const struct model *model);
