#include "cli/rules/rule.h"
#include "common/file.h"
#include "common/flags.h"
#include "common/inifile.h"
#include "common/sizes.h"
#include "common/text.h"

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

enum key {
	KEY_WAIT = CONDITION_COUNT,
	KEY_WEAK,
	KEY_TRAIT,
	KEY_FRAME,
	KEY_HINT,
	KEY_THRESHOLD, // From here on they are about findings.
	KEY_CRITICAL,
	KEY_SEVERITY,
	KEY_IGNORE,
	KEY_COUNT,
};

static const char *const keys[KEY_COUNT] = {
	[IF_FUNCTION] = "function",
	[IF_MODULE] = "module",
	[IF_FILE] = "file",
	[IF_STATE] = "state",
	[IF_SYSCALL] = "syscall",
	[IF_WCHAN] = "wchan",
	[IF_OBJECT] = "object",
	[IF_PEER] = "peer",
	[IF_PROCESS] = "process",
	[IF_THREAD] = "thread",
	[IF_TITLE] = "title",
	[KEY_WAIT] = "wait",
	[KEY_WEAK] = "weak",
	[KEY_TRAIT] = "trait",
	[KEY_FRAME] = "frame",
	[KEY_HINT] = "hint",
	[KEY_THRESHOLD] = "threshold",
	[KEY_CRITICAL] = "critical",
	[KEY_SEVERITY] = "severity",
	[KEY_IGNORE] = "ignore",
};

// In the order of the tables in set_key().
static const char *const choices[KEY_COUNT] = {
	[KEY_WAIT] = "idle, lock, disk, other, work, end, result, post, reply or sleep",
	[KEY_TRAIT] = ("resting, outside-input, ignore-pipes, pacing, in-process, pooled, "
		       "self-pipe or proxy"),
	[KEY_FRAME] = "runtime, request, background, phase, library, job, worker or entry",
	[KEY_SEVERITY] = "warning or critical",
};

static struct error *set_key(struct rule *rule, const struct ini_entry *entry)
{
	static const struct wait waits[] = {
		{ ACTIVITY_IDLE },
		{ ACTIVITY_LOCK },
		{ ACTIVITY_DISK },
		{ ACTIVITY_OTHER },
		{ ACTIVITY_IDLE, .awaited = AWAITS_WORK },
		{ ACTIVITY_IDLE, .awaited = AWAITS_END },
		{ ACTIVITY_OTHER, .awaited = AWAITS_RESULT },
		{ ACTIVITY_IDLE, .awaited = AWAITS_POST },
		{ ACTIVITY_OTHER, .traits = TRAIT_REPLY },
		{ ACTIVITY_IDLE, .traits = TRAIT_SLEEP },
	};
	static const unsigned traits[] = { TRAIT_RESTING,   TRAIT_OUTSIDE_INPUT, TRAIT_IGNORE_PIPES,
					   TRAIT_PACING,    TRAIT_IN_PROCESS,    TRAIT_POOLED,
					   TRAIT_SELF_PIPE, TRAIT_PROXY };
	bool *frames[] = { &rule->runtime, &rule->request, &rule->background, &rule->is_phase,
			   &rule->library, &rule->job,     &rule->worker,     &rule->entry };
	const char *value = entry->value;
	size_t key = entry->index;
	int choice = choices[key] ? text_position(value, choices[key]) : 0;
	if (choice < 0)
		return error_new("'%s' is not %s", value, choices[key]);
	rule->is_policy |= key >= KEY_THRESHOLD;
	switch (key) {
	case KEY_WAIT:
		rule->is_wait = true;
		rule->activity = waits[choice].activity;
		rule->awaited = waits[choice].awaited;
		rule->traits |= waits[choice].traits;
		return NULL;
	case KEY_WEAK:
		return flag_switch.parse(NULL, value, &rule->weak);
	case KEY_TRAIT:
		rule->traits |= traits[choice];
		return NULL;
	case KEY_FRAME:
		*frames[choice] = true;
		return NULL;
	case KEY_HINT: {
		AUTO(free) char *before = rule->hint; // From the lines that this one continues.
		rule->hint = before ? xasprintf("%s %s", before, value) : xstrdup(value);
		return NULL;
	}
	case KEY_THRESHOLD:
		return flag_positive_duration.parse(NULL, value, &rule->policy.threshold_us);
	case KEY_CRITICAL:
		return flag_positive_duration.parse(NULL, value, &rule->policy.critical_us);
	case KEY_SEVERITY:
		rule->policy.severity = 1 + choice;
		return NULL;
	case KEY_IGNORE:
		rule->sets_ignore = true;
		return flag_switch.parse(NULL, value, &rule->policy.ignore);
	default:
		rule->named_conditions |= 1U << key;
		return add_globs(&rule->conditions[key], value, entry->quoted);
	}
}

static struct error *finish_rule(struct rule *rule)
{
	bool marks_frames = rule->runtime || rule->request || rule->background || rule->is_phase ||
			    rule->library || rule->job || rule->worker || rule->entry;
	rule->is_policy |= rule->hint && !rule->is_wait;
	// Left empty, it would hold for everything.
	for (size_t i = 0; i < CONDITION_COUNT; i++)
		if (rule->named_conditions & 1U << i && !rule->conditions[i].count)
			return error_new("it has an empty '%s'", keys[i]);
	if (rule->traits && !rule->is_wait)
		return error_new("it sets 'trait', so it has to set 'wait' too");
	if (!rule->is_wait && !marks_frames && !rule->is_policy)
		return error_new("it has no effect, such as 'wait', 'frame' or 'threshold'");
	if (!rule->named_conditions)
		return error_new("it has no condition, such as 'function' or 'process'");
	if ((marks_frames || rule->is_policy) && rule_tests(rule, IF_STATE, IF_PEER))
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
	const struct ini_format format = { "pmp-rules(5)", keys, KEY_COUNT, .multiline = true };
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
