// A rule as it was read. Private to this folder.
#pragma once
#include "cli/rules/rules.h"

enum condition {
	IF_FUNCTION,
	IF_MODULE,
	IF_FILE,
	IF_STATE,
	IF_SYSCALL,
	IF_WCHAN,
	IF_OBJECT,
	IF_PEER,
	IF_PROCESS,
	IF_THREAD,
	IF_TITLE,
	CONDITION_COUNT,
};

struct glob {
	char *text;
	size_t literal_length; // Of the part before the first wildcard.
};

struct globs {
	struct glob *items;
	size_t count, capacity;
};

struct rule {
	char *name;
	struct globs conditions[CONDITION_COUNT]; // An empty one always holds.
	unsigned named_conditions; // A bit for each that the file has.
	bool is_wait, weak;
	enum activity activity;
	enum awaited awaited;
	unsigned traits;
	bool runtime, library, request, job, worker, background, entry;
	bool is_phase;
	bool is_policy, sets_ignore;
	struct policy policy;
	char *hint; // Of its wait if it has one, and otherwise of its policy.
};

struct rules {
	VEC(struct rule) all;
};

// Whether it has any of the conditions from `first` to `last`.
static inline bool rule_tests(const struct rule *rule, enum condition first, enum condition last)
{
	for (enum condition i = first; i <= last; i++)
		if (rule->conditions[i].count)
			return true;
	return false;
}

static inline bool rule_is_about_frames(const struct rule *rule)
{
	return rule_tests(rule, IF_FUNCTION, IF_FILE);
}

// Reads one file's rules, from `text` if that is not NULL, and appends them.
MUST_USE struct error *rules_parse(struct rules *rules, const char *path, const char *text);
