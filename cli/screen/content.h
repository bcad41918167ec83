// The model as text: everything that is on the screen, before it is scrolled and painted.
#pragma once
#include "cli/screen/model.h"

struct content {
	struct page *head, *foot;
	struct body body;
};

struct content *content_new(const struct model *model, size_t width);
void content_free(struct content *content); // Accepts NULL.
