// The parts of --json output. What is unknown becomes null, and text becomes valid UTF-8.
// Whoever receives a value owns it; document_set and document_append take it over.
#pragma once
#include "cli/query/catalog.h"
#include "cli/query/window.h"
#include <json.h>

DEFINE_AUTO(json_object *, json_object_put)

// The keys that every report has. An empty window becomes nulls.
json_object *document_new(struct window window, const struct coverage *coverage);
void document_set(json_object *object, const char *key, json_object *value);
void document_append(json_object *array, json_object *value);
void document_print(json_object *document); // To standard output, with a final newline.

json_object *document_text(const char *text);
json_object *document_id(int64_t id); // A line, a pid or the like: 0 is unknown.
json_object *document_number(double number); // To six decimals.
json_object *document_seconds(double us);
json_object *document_time(int64_t us); // 0 is unknown.
json_object *document_window(struct window window);
// An array of frames. It leaves out a final [cut], so set "truncated" beside it.
json_object *document_stack(const struct stack *stack);
