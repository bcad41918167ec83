#include "daemon/commands/settings.h"

struct settings *settings_new(void)
{
	struct settings *settings = NEW(struct settings);
	settings->max_cpu = UNSET;
	settings->for_us = settings->timeout_us = UNSET;
	return settings;
}

void settings_free(struct settings *settings)
{
	if (!settings)
		return;
	free(settings->database);
	free(settings->config);
	error_free(settings->failure);
	choices_clear(&settings->choices);
	FOR_EACH(dir, &settings->debug_dirs)
		free(*dir);
	free(settings->debug_dirs.items);
	free(settings);
}
