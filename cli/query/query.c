#include "cli/query/query.h"
#include <string.h>

const char *const mode_names[MODE_COUNT] = {
	[MODE_ACTIVE] = "active",
	[MODE_CPU] = "cpu",
	[MODE_WALL] = "wall",
};

struct error *pattern_new(const char *text, struct pattern **out)
{
	size_t size = strlen(text) + 1;
	AUTO(free) struct pattern *pattern = xmalloc(sizeof *pattern + size);
	pattern->text = memcpy(pattern + 1, text, size);
	int code = regcomp(&pattern->regex, text, REG_EXTENDED | REG_NOSUB);
	if (code) {
		char reason[128];
		regerror(code, &pattern->regex, reason, sizeof reason);
		return error_usage("'%s' is not a regular expression: %s", text, reason);
	}
	*out = TAKE(pattern);
	return NULL;
}

void pattern_free(struct pattern *pattern)
{
	if (pattern)
		regfree(&pattern->regex);
	free(pattern);
}

bool pattern_matches(const struct pattern *pattern, const char *text)
{
	return text && regexec(&pattern->regex, text, 0, NULL, 0) == 0;
}

bool query_wants_process(const struct query *query, const struct selectable *process)
{
	return !query->targets.count || selectors_match(&query->targets, process);
}

bool query_wants_host(const struct query *query)
{
	return selectors_kinds(&query->targets) & 1 << SELECT_ALL;
}

bool query_wants_thread(const struct query *query, const struct thread *thread)
{
	return (!query->tid || query->tid == thread->tid) &&
	       (!query->thread || pattern_matches(query->thread, thread->name));
}

bool query_wants_function(const struct query *query, const struct function *function)
{
	return !query->focus || pattern_matches(query->focus, function->name);
}

bool query_wants_stack(const struct query *query, const struct stack *stack)
{
	for (size_t i = 0; i < stack->depth; i++)
		if (query_wants_function(query, stack->frames[i]->function))
			return true;
	return false;
}
