// The restarts of services, for a timeline.
#pragma once
#include "cli/query/services.h"
#include "cli/render/document.h"
#include "cli/render/page.h"

bool restarts_any_in(const struct restarts *restarts, struct window window);
// The last few, if there are any.
void restarts_draw(const struct restarts *restarts, struct page *page);
json_object *restarts_json(const struct restarts *restarts);
