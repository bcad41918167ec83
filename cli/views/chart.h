// A timeline as a chart with a line for each period.
#pragma once
#include "cli/query/timeline.h"
#include "cli/render/document.h"
#include "cli/render/page.h"
#include "cli/verdict/assessment.h"

// `episodes` marks the periods in which something was stuck, and is listed below. It may be NULL.
void chart_draw(const struct timeline *timeline, const struct assessment *episodes,
		struct page *page);
// An array of the periods. In a gap all but its times are null.
json_object *chart_json(const struct timeline *timeline);
