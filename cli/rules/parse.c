#include "cli/rules/rule.h"
#include "common/file.h"
#include "common/flags.h"
#include "common/inifile.h"
#include "common/sizes.h"
#include "common/text.h"
#include "common/times.h"

// A glob that is not what was meant fails in silence, so doubtful ones are refused.
static struct error *add_globs(struct globs *globs, const char *words, bool quoted)
{
	if (quoted && strpbrk(words, " \t"))
		return error_remedy(
			error_new("'%s' is ambiguous: one glob, or several?", words),
			"For one, write ? for each space. For several, drop the quotes.");
	while (*(words += strspn(words, " \t,"))) {
		size_t length = strcspn(words, " \t");
		if (!quoted && (strchr("\"'", *words) || (*words == '=' && length == 1)))
			return error_remedy(
				error_new("%.*s is not a glob", (int)length, words),
				"List globs without quotes. An indented line continues the list.");
		char *text = xstrndup(words, length - (words[length - 1] == ','));
		PUSH(globs, (struct glob){ text, strcspn(text, "*?[\\") });
		words += length;
	}
	return NULL;
}

static struct error *parse_length(const char *value, int64_t *out_us)
{
	struct error *err = duration_parse(value, out_us);
	return err || *out_us > 0 ? err : error_new("it must be more than 0");
}

static struct error *set_wait(struct rule *rule, const char *value)
{
	static const enum activity allowed[] = { ACTIVITY_IDLE, ACTIVITY_LOCK, ACTIVITY_DISK,
						 ACTIVITY_OTHER };
	for (size_t i = 0; i < ARRAY_SIZE(allowed); i++)
		if (!strcasecmp(value, activity_names[allowed[i]])) {
			rule->is_wait = true;
			rule->activity = allowed[i];
			return NULL;
		}
	return error_new("'%s' is not idle, lock, disk or other", value);
}

static struct error *set_weak(struct rule *rule, const char *value)
{
	return flag_switch.parse(NULL, value, &rule->weak);
}

static struct error *set_trait(struct rule *rule, const char *value)
{
	if (!strcasecmp(value, "resting"))
		rule->traits |= TRAIT_RESTING;
	else if (!strcasecmp(value, "outside-input"))
		rule->traits |= TRAIT_OUTSIDE_INPUT;
	else if (!strcasecmp(value, "ignore-pipes"))
		rule->traits |= TRAIT_IGNORE_PIPES;
	else
		return error_new("'%s' is not resting, outside-input or ignore-pipes", value);
	return NULL;
}

static struct error *set_frame(struct rule *rule, const char *value)
{
	if (!strcasecmp(value, "runtime"))
		rule->runtime = true;
	else if (!strcasecmp(value, "request"))
		rule->request = true;
	else if (!strcasecmp(value, "background"))
		rule->background = true;
	else if (!strcasecmp(value, "phase"))
		rule->is_phase = true;
	else
		return error_new("'%s' is not runtime, request, background or phase", value);
	return NULL;
}

// It is called again for each line that continues the value.
static struct error *set_hint(struct rule *rule, const char *value)
{
	AUTO(free) char *before = rule->hint;
	rule->hint = before ? xasprintf("%s %s", before, value) : xstrdup(value);
	return NULL;
}

static struct error *set_threshold(struct rule *rule, const char *value)
{
	rule->is_policy = true;
	return parse_length(value, &rule->policy.threshold_us);
}

static struct error *set_critical(struct rule *rule, const char *value)
{
	rule->is_policy = true;
	return parse_length(value, &rule->policy.critical_us);
}

static struct error *set_severity(struct rule *rule, const char *value)
{
	rule->is_policy = true;
	rule->policy.severity = !strcasecmp(value, "critical") ? 2 : !strcasecmp(value, "warning");
	return rule->policy.severity ? NULL : error_new("'%s' is not warning or critical", value);
}

static struct error *set_ignore(struct rule *rule, const char *value)
{
	rule->is_policy = rule->sets_ignore = true;
	return flag_switch.parse(NULL, value, &rule->policy.ignore);
}

static const struct key {
	const char *name;
	struct error *(*set)(struct rule *rule, const char *value); // NULL for a condition.
} keys[] = {
	[IF_FUNCTION] = { "function" },
	[IF_MODULE] = { "module" },
	[IF_FILE] = { "file" },
	[IF_STATE] = { "state" },
	[IF_SYSCALL] = { "syscall" },
	[IF_WCHAN] = { "wchan" },
	[IF_OBJECT] = { "object" },
	[IF_PROCESS] = { "process" },
	[IF_THREAD] = { "thread" },
	[IF_TITLE] = { "title" },
	[CONDITION_COUNT] = { "wait", set_wait },
	{ "weak", set_weak },
	{ "trait", set_trait },
	{ "frame", set_frame },
	{ "hint", set_hint },
	{ "threshold", set_threshold },
	{ "critical", set_critical },
	{ "severity", set_severity },
	{ "ignore", set_ignore },
};

static struct error *set_key(struct rule *rule, const struct ini_entry *entry)
{
	size_t i = 0;
	while (keys[i].name != entry->key)
		i++;
	if (keys[i].set)
		return keys[i].set(rule, entry->value);
	rule->named_conditions |= 1U << i;
	return add_globs(&rule->conditions[i], entry->value, entry->quoted);
}

static struct error *finish_rule(struct rule *rule)
{
	bool marks_frames = rule->runtime || rule->request || rule->background || rule->is_phase;
	rule->is_policy |= rule->hint && !rule->is_wait;
	// Left empty, it would hold for everything.
	for (size_t i = 0; i < CONDITION_COUNT; i++)
		if (rule->named_conditions & 1U << i && !rule->conditions[i].count)
			return error_new("it has an empty '%s'", keys[i].name);
	if (rule->traits && !rule->is_wait)
		return error_new("it sets 'trait', so it has to set 'wait' too");
	if (!rule->is_wait && !marks_frames && !rule->is_policy)
		return error_new("it has no effect, such as 'wait', 'frame' or 'threshold'");
	if (!rule->named_conditions)
		return error_new("it has no condition, such as 'function' or 'process'");
	if ((marks_frames || rule->is_policy) && rule_tests(rule, IF_STATE, IF_OBJECT))
		return error_new("it tests the thread's state, so it can set only 'wait'");
	if ((marks_frames || rule->is_wait) && rule_tests(rule, IF_PROCESS, IF_TITLE))
		return error_remedy(
			error_new("it tests the process, so it cannot set 'wait' or 'frame'"),
			"Use 'module' to keep such a rule to one program.");
	return NULL;
}

static struct error *add_rules(struct rules *rules, const char *path,
			       const struct ini_entries *entries)
{
	struct rule *rule = NULL;
	const char *section = NULL;
	FOR_EACH(entry, entries) {
		if (!entry->key) {
			section = entry->value;
			rule = NULL;
			continue;
		}
		if (!section)
			return ini_error_at(
				error_new("'%s' comes before any [rule name]", entry->key), path,
				entry->line);
		if (!rule) {
			PUSH(&rules->all, (struct rule){ .name = xstrdup(section) });
			rule = &rules->all.items[rules->all.count - 1];
		}
		struct error *err = error_wrap(set_key(rule, entry), "%s", entry->key);
		if (err)
			return ini_error_at(err, path, entry->line);
	}
	return NULL;
}

struct error *rules_parse(struct rules *rules, const char *path, const char *text)
{
	AUTO(free) char *contents = xstrdup(text);
	struct error *err = text ? NULL : file_read_text(path, 16 * MIB, &contents);
	if (err)
		return error_wrap(err, "cannot read the rules");
	const char *names[ARRAY_SIZE(keys)];
	for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
		names[i] = keys[i].name;
	const struct ini_format format = { "pmp-rules(5)", names, ARRAY_SIZE(names),
					   .multiline = true };
	struct ini_entries entries = { 0 };
	size_t first = rules->all.count;
	err = ini_read(path, contents, &format, &entries);
	err = err ? err : add_rules(rules, path, &entries);
	free(entries.items);
	for (size_t i = first; i < rules->all.count && !err; i++)
		err = error_wrap(finish_rule(&rules->all.items[i]), "%s: [%s]", path,
				 rules->all.items[i].name);
	return err;
}
