// Options, described by tables that drive parsing, --help and the keys of pmpd.conf.
#pragma once
#include "common/alloc.h"
#include "common/error.h"

struct flag;

struct flag_type {
	// `text` is NULL for an option without a value. Failure is a usage error.
	struct error *(*parse)(const struct flag *flag, const char *text, void *field);
	void (*release)(void *field); // Or NULL. It leaves the field safe to release again.
	bool repeats; // Another value adds to the first.
};

// A table ends at the first entry with no name.
struct flag {
	const char *name;
	const char *value; // Its name in --help, or NULL if there is none.
	const char *help;
	const struct flag_type *type;
	size_t offset; // Of the field that it sets.
	char letter; // Or 0.
	unsigned places; // Bits that say where it can be used, for a table that serves several.
};

struct texts {
	const char **items;
	size_t count, capacity;
};

extern const struct flag_type flag_switch; // bool; in a file it has a value, such as yes or no
extern const struct flag_type flag_text; // const char *
extern const struct flag_type flag_texts; // struct texts; may be repeated
extern const struct flag_type flag_labels; // The same, each KEY=VALUE
extern const struct flag_type flag_count; // int, 0 or more
extern const struct flag_type flag_percent; // double, 0 to 100
extern const struct flag_type flag_choice; // An enum: the position in `value`, which is "a|b|c".
extern const struct flag_type flag_duration; // int64_t microseconds
extern const struct flag_type flag_positive_duration; // The same, but never 0
extern const struct flag_type flag_time; // int64_t UTC microseconds, never 0
extern const struct flag_type flag_selector; // struct selectors; the name says which kind
extern const struct flag_type flag_host; // The same, with no value: all of the host
extern const struct flag_type flag_exclusion; // The same; see selectors_add_exclusion().

// An option, and the field that it sets.
struct bound_flag {
	const struct flag *flag;
	void *field;
	bool given;
};

// The options of one command, in the order of its --help.
struct bound_flags {
	struct bound_flag *items;
	size_t count, capacity;
};

// Appends the options of `table`, whose offsets are into `fields`: those that can be used in
// `place`, or all if that is 0. Accepts a NULL table.
void flags_bind(struct bound_flags *flags, const struct flag *table, void *fields, unsigned place);
struct bound_flag *flags_find(const struct bound_flags *flags, const char *name); // Or NULL.
MUST_USE struct error *flag_set(struct bound_flag *bound, const char *text);
// As --help lists it: "-p, --pid PID".
char *flag_synopsis(const struct flag *flag);

// Appends the arguments that are not options to `words`. Those after "--" go there too, unless
// `rest` is given, which then points to them or is NULL. It reads on after a mistake, so that
// options such as --json take effect, and returns the first.
MUST_USE struct error *flags_parse(struct bound_flags *flags, int argc, char **argv,
				   struct texts *words, char ***rest);
// Frees the list, and what its options have put in their fields.
void flags_release(struct bound_flags *flags);
