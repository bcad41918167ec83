// What `pmp stuck` says of a service as a whole: whom its findings wait for, and who waits for it.
#pragma once
#include "cli/query/site.h"
#include "cli/render/document.h"
#include "cli/render/page.h"
#include "cli/verdict/assessment.h"
#include <stdio.h>

// Only a thread that is blocked has a peer: any other is not in the same wait for long.
struct site finding_site(const struct finding *finding);
// The sentences about an event loop's connections.
void explain_connections(FILE *out, const struct finding *finding);

// The listening sockets on which connections wait, because the workers are busy or stuck.
void queues_draw(const struct assessment *assessment, struct page *page);
json_object *queues_json(const struct assessment *assessment);
