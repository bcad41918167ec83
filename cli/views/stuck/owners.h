// A host's threads by unit, container or name: first the stuck, then the busy.
#pragma once
#include "cli/render/document.h"
#include "cli/render/page.h"
#include "cli/verdict/assessment.h"

// Those in which nothing is stuck or running are only counted, and with `only_stuck` not even that.
void owners_draw(const struct assessment *assessment, enum owner_kind by, bool only_stuck,
		 struct page *page);
json_object *owners_json(const struct assessment *assessment, enum owner_kind by, bool only_stuck);
