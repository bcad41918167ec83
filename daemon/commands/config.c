#include "daemon/commands/config.h"
#include "common/file.h"
#include "common/inifile.h"
#include "common/text.h"
#include "daemon/commands/options.h"

#define GENERAL_SECTION "pmpd"

struct reader {
	struct settings *settings;
	const struct ini_entry *section; // NULL among the general settings.
	struct choice choice; // That of the section.
	struct bound_flags general, local;
};

static struct error *end_section(struct reader *reader, const char *path)
{
	const struct ini_entry *section = reader->section;
	if (section && !reader->choice.selectors.count)
		return error_remedy(
			ini_error_at(error_new("section [%s] selects no process", section->value),
				     path, section->line),
			"Give it a name, pid, pidfile, unit, cgroup or match. General "
			"settings go under [" GENERAL_SECTION "].");
	if (section)
		PUSH(&reader->settings->choices, reader->choice);
	reader->choice = (struct choice){ .children = reader->settings->children };
	FOR_EACH(bound, &reader->local)
		bound->given = false;
	return NULL;
}

static struct error *assign(struct reader *reader, const char *key, const char *value)
{
	struct bound_flag *bound =
		flags_find(reader->section ? &reader->local : &reader->general, key);
	if (!bound && reader->section)
		return error_remedy(error_new("'%s' cannot be set for one target", key),
				    "Move it to the top, or under [" GENERAL_SECTION "].");
	if (!bound)
		return error_remedy(error_new("'%s' is outside a target's section", key),
				    "Put a line such as [web] above it.");
	if (bound->given && !bound->flag->type->repeats)
		return error_new("'%s' is set twice", key);
	return error_wrap(flag_set(bound, value), "%s", key);
}

struct error *config_read(const char *path, struct settings *settings)
{
	struct reader reader = { .settings = settings };
	reader.general = options_bind(IN_CONFIG, settings, &reader.choice);
	reader.local = options_bind(IN_SECTION, settings, &reader.choice);
	struct texts keys = { 0 };
	FOR_EACH(bound, &reader.general)
		PUSH(&keys, bound->flag->name);
	FOR_EACH(bound, &reader.local)
		PUSH(&keys, bound->flag->name);
	const struct ini_format format = { "pmpd.conf(5)", keys.items, keys.count };

	AUTO(free) char *text = NULL;
	struct ini_entries entries = { 0 };
	struct error *err = file_read_text(path, MIB, &text);
	err = err ? err : ini_read(path, text, &format, &entries);
	for (size_t i = 0; i < entries.count && !err; i++) {
		const struct ini_entry *entry = &entries.items[i];
		if (entry->key) {
			err = ini_error_at(assign(&reader, entry->key, entry->value), path,
					   entry->line);
		} else {
			err = end_section(&reader, path);
			reader.section = strcasecmp(entry->value, GENERAL_SECTION) ? entry : NULL;
		}
	}
	err = err ? err : end_section(&reader, path);
	selectors_clear(&reader.choice.selectors);
	free(entries.items);
	free(keys.items);
	free(reader.general.items);
	free(reader.local.items);
	return err;
}
