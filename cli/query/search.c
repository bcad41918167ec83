#include "cli/query/search.h"
#include "common/text.h"

enum closeness {
	UNRELATED,
	BY_PATTERN,
	BY_ENDING,
	EXACT,
};

static enum closeness compare(const struct function *function, const char *text,
			      const struct pattern *pattern)
{
	const char *name = function->short_name;
	if (text_equal(function->name, text) || text_equal(name, text) ||
	    text_equal(function->symbol, text))
		return EXACT;
	size_t start = strlen(name) - MIN(strlen(name), strlen(text));
	if (start && strchr(":.", name[start - 1]) && text_equal(name + start, text))
		return BY_ENDING;
	return pattern && pattern_matches(pattern, function->name) ? BY_PATTERN : UNRELATED;
}

static struct error *not_found(const struct profile *profile, const char *text)
{
	size_t count = catalog_function_count(profile->catalog);
	AUTO(free) const char **names = xcalloc(count, sizeof *names);
	struct error *err = error_new("no function '%s' was sampled in this window", text);
	for (size_t i = 0; i < count; i++) {
		const struct function *function = catalog_function_at(profile->catalog, i);
		if (compare(function, text, NULL) && profile->query.mode != MODE_WALL)
			return error_remedy(err, "It is only in stacks that do not count here. "
						 "Try --mode wall.");
		names[i] = function->short_name;
	}
	const char *closest = text_closest(text, names, count);
	return closest ? error_remedy(err, "Did you mean %s?", closest)
		       : error_remedy(err, "`pmp top --sort total` lists those that were.");
}

struct error *search_functions(const struct profile *profile, const char *text, bool **out)
{
	size_t count = catalog_function_count(profile->catalog);
	AUTO(pattern_free) struct pattern *pattern = NULL;
	// The catalog also has the functions of stacks that the mode or a filter left out.
	AUTO(free) bool *chosen = xcalloc(count, sizeof *chosen);
	FOR_EACH(sample, &profile->samples)
		for (size_t i = 0; i < sample->stack->depth; i++)
			chosen[sample->stack->frames[i]->function->index] = true;
	AUTO(free) enum closeness *fits = xcalloc(count, sizeof *fits);
	enum closeness best = UNRELATED;
	error_free(pattern_new(text, &pattern)); // "operator[]" is a name, though not a pattern.
	for (size_t i = 0; i < count; i++) {
		fits[i] = compare(catalog_function_at(profile->catalog, i), text, pattern);
		if (chosen[i])
			best = MAX(best, fits[i]);
	}
	if (best == UNRELATED)
		return not_found(profile, text);
	for (size_t i = 0; i < count; i++)
		chosen[i] &= fits[i] == best;
	*out = TAKE(chosen);
	return NULL;
}
