#include "cli/query/cmdline_shown.h"
#include <string.h>

static bool shows_whole;
static const struct selectors *selected = &(struct selectors){ 0 };

void cmdline_configure(bool whole, const struct selectors *targets)
{
	shows_whole = whole;
	selected = targets;
}

char *cmdline_shown(const char *stored)
{
	if (!stored || shows_whole)
		return xstrdup(stored);
	return selectors_reduce_command(selected, stored, strlen(stored));
}
