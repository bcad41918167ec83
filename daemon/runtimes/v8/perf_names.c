#include "daemon/runtimes/v8/perf_names.h"
#include "common/text.h"

// Cuts ":12" off the end of `text`, and returns the number or 0.
static int cut_number(char *text)
{
	char *colon = strrchr(text, ':');
	size_t digits = colon ? strspn(colon + 1, "0123456789") : 0;
	if (!digits || digits > 9 || colon[1 + digits])
		return 0;
	*colon = '\0';
	return (int)strtol(colon + 1, NULL, 10);
}

// Both the function and the path may have spaces in them.
static char *space_before_script(char *text)
{
	static const char *const starts[] = { " /", " file:", " node:" };
	for (size_t i = 0; i < ARRAY_SIZE(starts); i++)
		if (strstr(text, starts[i]))
			return strstr(text, starts[i]);
	return strrchr(text, ' ');
}

bool v8_split_name(char *name, struct source_frame *out)
{
	static const char *const kinds[] = { "JS:",   "LazyCompile:", "Function:",
					     "Eval:", "Script:",      "InterpretedFunction:" };
	size_t i = 0;
	while (i < ARRAY_SIZE(kinds) && !text_starts_with(name, kinds[i]))
		i++;
	if (i == ARRAY_SIZE(kinds))
		return false;
	name += strlen(kinds[i]);
	name += strspn(name, "~^+*'");
	char *space = space_before_script(name);
	if (space) {
		*space++ = '\0';
		int last = cut_number(space), first = cut_number(space);
		out->line = first ? first : last;
		out->file = space + (text_starts_with(space, "file://") ? strlen("file://") : 0);
	}
	out->name = *name ? name : "(anonymous)";
	return true;
}
