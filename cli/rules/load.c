#include "cli/rules/built_in.h"
#include "cli/rules/rule.h"
#include <dirent.h>
#include <fnmatch.h>

static int is_rules_file(const struct dirent *entry)
{
	return fnmatch("*.ini", entry->d_name, FNM_PERIOD) == 0;
}

static struct error *load_path(struct rules *rules, const char *path)
{
	AUTO(free) struct dirent **entries = NULL;
	int count = scandir(path, &entries, is_rules_file, alphasort);
	if (count < 0)
		return rules_parse(rules, path, NULL);
	struct error *err = NULL;
	for (int i = 0; i < count; i++) {
		AUTO(free) char *file = xasprintf("%s/%s", path, entries[i]->d_name);
		err = err ? err : rules_parse(rules, file, NULL);
		free(entries[i]);
	}
	return err;
}

struct error *rules_load(const char *const *paths, size_t count, struct rules **out)
{
	AUTO(rules_free) struct rules *rules = NEW(struct rules);
	struct error *err = NULL;
	for (size_t i = 0; i < ARRAY_SIZE(built_in) && !err; i++)
		err = rules_parse(rules, "built-in rules", built_in[i]);
	if (!err && access(RULES_SYSTEM_FOLDER, F_OK) == 0)
		err = load_path(rules, RULES_SYSTEM_FOLDER);
	for (size_t i = 0; i < count && !err; i++)
		err = load_path(rules, paths[i]);
	if (!err)
		*out = TAKE(rules);
	return err;
}

void rules_free(struct rules *rules)
{
	if (!rules)
		return;
	FOR_EACH(rule, &rules->all) {
		for (size_t i = 0; i < CONDITION_COUNT; i++) {
			FOR_EACH(glob, &rule->conditions[i])
				free(glob->text);
			free(rule->conditions[i].items);
		}
		free(rule->name);
		free(rule->hint);
	}
	free(rules->all.items);
	free(rules);
}
