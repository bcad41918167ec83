#include "common/flags.h"
#include "common/selector.h"
#include "common/text.h"
#include "common/times.h"
#include <getopt.h>
#include <limits.h>

static struct error *parse_switch(const struct flag *flag, const char *text, void *field)
{
	int position = text_position(text ? text : "yes", "no|yes|false|true|off|on|0|1");
	*(bool *)field = position % 2 == 1;
	return position < 0 ? error_usage("'%s' is neither yes nor no", text) : NULL;
}

static struct error *parse_text(const struct flag *flag, const char *text, void *field)
{
	*(const char **)field = text;
	return *text ? NULL : error_usage("the value is empty");
}

static struct error *parse_texts(const struct flag *flag, const char *text, void *field)
{
	PUSH((struct texts *)field, text);
	return NULL;
}

static void release_texts(void *field)
{
	free(((struct texts *)field)->items);
	*(struct texts *)field = (struct texts){ 0 };
}

static struct error *parse_count(const struct flag *flag, const char *text, void *field)
{
	char *end;
	long long count = strtoll(text, &end, 10);
	if (end == text || *end || count < 0 || count > INT_MAX)
		return error_usage("'%s' is not a whole number from 0 to %d", text, INT_MAX);
	*(int *)field = (int)count;
	return NULL;
}

static struct error *parse_percent(const struct flag *flag, const char *text, void *field)
{
	const char *unit = text_skip_number(text, field);
	if (!unit || (*unit && !text_equal(unit, "%")) || *(double *)field > 100)
		return error_usage("'%s' is not a percentage from 0 to 100", text);
	return NULL;
}

static struct error *parse_choice(const struct flag *flag, const char *text, void *field)
{
	int position = text_position(text, flag->value);
	if (position >= 0) {
		*(int *)field = position;
		return NULL;
	}
	// A bar would end the first line of a monitoring plugin's output.
	AUTO(free) char *choices = xstrdup(flag->value);
	for (char *bar = choices; (bar = strchr(bar, '|'));)
		*bar = ' ';
	return error_usage("'%s' is not one of: %s", text, choices);
}

static struct error *parse_duration(const struct flag *flag, const char *text, void *field)
{
	return duration_parse(text, field);
}

static struct error *parse_positive_duration(const struct flag *flag, const char *text, void *field)
{
	struct error *err = duration_parse(text, field);
	return err || *(int64_t *)field > 0 ? err : error_usage("the duration must be more than 0");
}

static struct error *parse_time(const struct flag *flag, const char *text, void *field)
{
	// One present for all options, so that --since 10m --until 5m is exactly five minutes.
	static int64_t now_us;
	int64_t *time_us = field;
	if (!now_us)
		now_us = clock_us(CLOCK_REALTIME);
	struct error *err = time_parse(text, now_us, time_us);
	*time_us += !*time_us;
	return err;
}

static struct error *parse_selector(const struct flag *flag, const char *text, void *field)
{
	enum selector_kind kind = selector_kind_named(flag->name);
	bool is_list = strpbrk(text, "0123456789") && !text[strspn(text, "0123456789, \n")];
	return kind == SELECT_PID && is_list ? selectors_add_word(field, text)
					     : selectors_add(field, kind, text);
}

static struct error *parse_host(const struct flag *flag, const char *text, void *field)
{
	return selectors_add(field, SELECT_ALL, SELECT_ALL_TEXT);
}

static struct error *parse_exclusion(const struct flag *flag, const char *text, void *field)
{
	return selectors_add_exclusion(field, text);
}

static void release_selectors(void *field)
{
	selectors_clear(field);
}

static struct error *parse_labels(const struct flag *flag, const char *text, void *field)
{
	if (text[0] == '=' || !strchr(text, '='))
		return error_usage("'%s' is not KEY=VALUE", text);
	return parse_texts(flag, text, field);
}

const struct flag_type flag_labels = { parse_labels, release_texts, .repeats = true };
const struct flag_type flag_switch = { parse_switch };
const struct flag_type flag_text = { parse_text };
const struct flag_type flag_texts = { parse_texts, release_texts, .repeats = true };
const struct flag_type flag_count = { parse_count };
const struct flag_type flag_percent = { parse_percent };
const struct flag_type flag_choice = { parse_choice };
const struct flag_type flag_duration = { parse_duration };
const struct flag_type flag_positive_duration = { parse_positive_duration };
const struct flag_type flag_time = { parse_time };
const struct flag_type flag_host = { parse_host, release_selectors };
const struct flag_type flag_exclusion = { parse_exclusion, release_selectors, .repeats = true };
const struct flag_type flag_selector = { parse_selector, release_selectors, .repeats = true };

void flags_bind(struct bound_flags *flags, const struct flag *table, void *fields, unsigned place)
{
	for (const struct flag *flag = table; flag && flag->name; flag++)
		if (!place || flag->places & place)
			PUSH(flags, (struct bound_flag){ flag, (char *)fields + flag->offset });
}

struct bound_flag *flags_find(const struct bound_flags *flags, const char *name)
{
	FOR_EACH(bound, flags)
		if (text_equal(bound->flag->name, name))
			return bound;
	return NULL;
}

struct error *flag_set(struct bound_flag *bound, const char *text)
{
	bound->given = true;
	return bound->flag->type->parse(bound->flag, text, bound->field);
}

char *flag_synopsis(const struct flag *flag)
{
	char letter[] = { '-', flag->letter, ',', '\0' };
	return xasprintf("%3s --%s %s", flag->letter ? letter : "", flag->name,
			 flag->value ? flag->value : "");
}

enum {
	BARE_WORD = 1, // What getopt returns for one, when it keeps the order.
	FIRST_LONG_CODE = 256,
};

static struct error *unknown_option(const struct bound_flags *flags, const char *argument)
{
	if (optopt >= FIRST_LONG_CODE)
		return error_usage("--%s takes no value",
				   flags->items[optopt - FIRST_LONG_CODE].flag->name);
	if (optopt)
		return error_usage("unknown option '-%c'", optopt);
	struct texts names = { 0 };
	FOR_EACH(bound, flags)
		PUSH(&names, bound->flag->name);
	AUTO(free) char *name = xstrndup(argument, strcspn(argument, "="));
	const char *closest = text_closest(name + strspn(name, "-"), names.items, names.count);
	free(names.items);
	struct error *err = error_usage("unknown option '%s'", name);
	return closest ? error_remedy(err, "Did you mean --%s?", closest) : err;
}

static struct error *apply(struct bound_flags *flags, int code, const char *argument)
{
	if (code == ':')
		return error_usage("%s needs a value", argument);
	FOR_EACH(bound, flags)
		if (code == bound->flag->letter || code == FIRST_LONG_CODE + (bound - flags->items))
			return error_wrap(flag_set(bound, optarg), "--%s", bound->flag->name);
	return unknown_option(flags, argument);
}

struct error *flags_parse(struct bound_flags *flags, int argc, char **argv, struct texts *words,
			  char ***rest)
{
	AUTO(free) struct option *options = xcalloc(flags->count + 1, sizeof *options);
	AUTO(free) char *letters = xcalloc(2 * flags->count + sizeof "-:", 1);
	char *end = stpcpy(letters, "-:");
	for (size_t i = 0; i < flags->count; i++) {
		const struct flag *flag = flags->items[i].flag;
		options[i] = (struct option){ flag->name, flag->value != NULL, NULL,
					      FIRST_LONG_CODE + (int)i };
		if (flag->letter)
			*end++ = flag->letter;
		if (flag->letter && flag->value)
			*end++ = ':';
	}
	struct error *first = NULL;
	optind = 0;
	for (int code; (code = getopt_long(argc, argv, letters, options, NULL)) != -1;) {
		if (code == BARE_WORD)
			PUSH(words, optarg);
		else if (first)
			error_free(apply(flags, code, argv[optind - 1]));
		else
			first = apply(flags, code, argv[optind - 1]);
	}
	if (rest)
		*rest = optind < argc ? argv + optind : NULL;
	for (int i = optind; i < argc && !rest; i++)
		PUSH(words, argv[i]);
	return first;
}

void flags_release(struct bound_flags *flags)
{
	FOR_EACH(bound, flags)
		if (bound->flag->type->release)
			bound->flag->type->release(bound->field);
	free(flags->items);
}
