// A timeline as a row for each period, with a bar of what its threads were doing.
#pragma once
#include "cli/query/services.h"
#include "cli/query/timeline.h"
#include "cli/render/document.h"
#include "cli/render/page.h"
#include "cli/verdict/assessment.h"

enum {
	CHART_ROWS = 36 // About how many read well.
};

// `episodes` marks the periods in which something was stuck, and is listed below. It may be NULL.
void chart_draw(const struct timeline *timeline, const struct assessment *episodes,
		const struct restarts *restarts, struct page *page);
// An array of the periods. In a gap all but its times are null.
json_object *chart_json(const struct timeline *timeline);
