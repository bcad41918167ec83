#include "common/text.h"
#include "daemon/commands/commands.h"
#include "daemon/record/renaming.h"
#include <errno.h>
#include <stdio.h>

static const char *describe(int quality)
{
	static const char *const descriptions[] = {
		[SYMBOLS_NONE] = "no names",
		[SYMBOLS_EXPORTED] = "exported names only",
		[SYMBOLS_ALL_NAMES] = "names without lines",
		[SYMBOLS_LINES] = "names and lines",
	};
	bool is_known = quality >= 0 && quality < (int)ARRAY_SIZE(descriptions);
	return descriptions[is_known ? quality : SYMBOLS_NONE];
}

static void print_module(const struct renamed_module *module)
{
	AUTO(free) char *line = NULL;
	if (module->improved)
		line = xasprintf("%s: %lld address%s named again, now with %s", module->path,
				 (long long)module->improved, module->improved == 1 ? "" : "es",
				 describe(module->quality));
	else
		line = xasprintf("%s: still %s (%s%sbuild-id %s)", module->path,
				 describe(module->quality), module->note ? module->note : "",
				 module->note ? "; " : "", module->build_id);
	AUTO(free) char *printable = text_printable(line);
	puts(printable);
}

struct error *cmd_symbolize(struct invocation *invocation)
{
	const struct settings *settings = invocation->settings;
	const struct symbolizer_options options = { (const char *const *)settings->debug_dirs.items,
						    settings->debuginfod };
	struct renamed_modules modules = { 0 };
	if (access(settings->database, F_OK) < 0)
		return error_remedy(error_errno(errno, "open %s", settings->database),
				    "--db chooses another database.");
	FOR_EACH(directory, &settings->debug_dirs)
		if (*directory && access(*directory, R_OK) < 0)
			return error_errno(errno, "--debug-dir %s", *directory);

	launcher_start(&(struct launcher_options){ settings->database, settings->debuginfod });
	launcher_confine();
	struct error *err = renaming_run(settings->database, &options, &modules);
	if (!err && !settings->quiet) {
		FOR_EACH(module, &modules)
			print_module(module);
		if (!modules.count)
			puts("Every address has its name and line already.");
	}
	renamed_modules_clear(&modules);
	return err;
}
