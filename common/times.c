#include "common/times.h"
#include "common/text.h"
#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>

// Far beyond any real use, and small enough that sums of times and durations cannot overflow.
static const int64_t longest_us = DAY_US * 365 * 1000;

static const struct unit {
	int64_t us;
	const char *names[6];
} units[] = {
	{ 1, { "us", "usec" } },
	{ MILLISECOND_US, { "ms", "msec", "millisecond", "milliseconds" } },
	{ SECOND_US, { "s", "sec", "secs", "second", "seconds" } },
	{ MINUTE_US, { "m", "min", "mins", "minute", "minutes" } },
	{ HOUR_US, { "h", "hr", "hrs", "hour", "hours" } },
	{ DAY_US, { "d", "day", "days" } },
	{ 7 * DAY_US, { "w", "week", "weeks" } },
};

static const char *skip_spaces(const char *text)
{
	return text + strspn(text, " \t");
}

// Each take_* function moves *text past what it reads, and leaves it alone when it returns false.

static bool take_word(const char **text, const char *word)
{
	size_t length = strlen(word);
	if (strncasecmp(*text, word, length) != 0 || isalpha((unsigned char)(*text)[length]))
		return false;
	*text = skip_spaces(*text + length);
	return true;
}

static bool take_unit(const char **text, int64_t *out_us)
{
	for (size_t i = 0; i < ARRAY_SIZE(units); i++)
		for (const char *const *name = units[i].names; *name; name++)
			if (take_word(text, *name)) {
				*out_us = units[i].us;
				return true;
			}
	return false;
}

static bool take_duration(const char **text, double *out_us)
{
	const char *at = *text;
	double total_us = 0, number = 0;
	for (const char *unit; (unit = text_skip_number(at, &number));) {
		int64_t unit_us = SECOND_US;
		at = unit;
		// "1h30" could mean minutes or seconds, so only a lone number may lack its unit.
		if (!take_unit(&at, &unit_us) && (*at || strpbrk(*text, "usmhdwUSMHDW")))
			return false;
		total_us += number * (double)unit_us;
	}
	if (at == *text)
		return false;
	*text = at;
	*out_us = total_us;
	return true;
}

struct error *duration_parse(const char *text, int64_t *out_us)
{
	const char *at = skip_spaces(text);
	double us = 0;
	if (!take_duration(&at, &us) || *at)
		return error_remedy(error_usage("'%s' is not a duration", text),
				    "Write it like 500ms, 30s, 5m, 1h30m or 2d.");
	if (us > (double)longest_us)
		return error_usage("the duration '%s' is too long", text);
	*out_us = llround(us);
	return NULL;
}

// The first of `forms` that strptime finds there. The list ends in NULL.
static bool take_form(const char **text, const char *const *forms, struct tm *fields)
{
	for (; *forms; forms++) {
		struct tm found = *fields;
		const char *end = strptime(*text, *forms, &found);
		if (end) {
			*fields = found;
			*text = skip_spaces(end);
			return true;
		}
	}
	return false;
}

// strptime also takes February 30, and "202611" for New Year's Day: a date must print as it came.
static bool take_date(const char **text, struct tm *fields)
{
	const char *form = strspn(*text, "0123456789") == 4 ? "%Y-%m-%d" : "%Y%m%d";
	struct tm date = { 0 };
	char printed[32];
	if (!strptime(*text, form, &date) || timegm(&date) < 0)
		return false;
	size_t length = strftime(printed, sizeof printed, form, &date);
	if (strncmp(*text, printed, length) != 0 || isdigit((unsigned char)(*text)[length]))
		return false;
	*fields = date;
	*text = skip_spaces(*text + length);
	*text += toupper((unsigned char)**text) == 'T' && (*text)[1];
	return true;
}

static bool take_clock(const char **text, struct tm *fields, double *fraction)
{
	static const char *const forms[] = { "%I:%M:%S %p", "%I:%M %p", "%I %p", "%T", "%R", NULL };
	// "3:5" could be five past, or ten to.
	for (const char *colon = *text; (colon = strchr(colon, ':')); colon++)
		if (strspn(colon + 1, "0123456789") != 2)
			return false;
	const char *start = *text;
	if (!take_form(text, forms, fields))
		return false;
	if (**text == '.' && *text - start > (ptrdiff_t)strlen("03:00"))
		*text = text_skip_number(*text, fraction) ?: *text;
	return true;
}

static bool parse_civil(const char *text, int64_t now_us, int64_t *out_us)
{
	static const char *const offsets[] = { "%z", NULL };
	struct tm fields = { 0 };
	double fraction = 0;
	bool is_yesterday = take_word(&text, "yesterday");
	bool is_relative = is_yesterday || take_word(&text, "today");
	bool has_date = !is_relative && take_date(&text, &fields),
	     has_day = is_relative || has_date;
	if ((*text || !has_day) && !take_clock(&text, &fields, &fraction))
		return false;
	bool has_zone = take_word(&text, "Z") || take_word(&text, "UTC") ||
			take_word(&text, "GMT") || take_form(&text, offsets, &fields);
	if (*text || labs(fields.tm_gmtoff) >= DAY_US / SECOND_US)
		return false;
	if (!has_date) {
		struct tm today = { 0 };
		time_t now = now_us / SECOND_US + fields.tm_gmtoff;
		(has_zone ? gmtime_r : localtime_r)(&now, &today);
		fields.tm_year = today.tm_year;
		fields.tm_mon = today.tm_mon;
		fields.tm_mday = today.tm_mday - is_yesterday;
	}
	fields.tm_isdst = -1;
	// Recordings lie in the past, so at one in the morning "23:00" is two hours ago.
	do {
		struct tm copy = fields;
		time_t seconds = has_zone ? timegm(&copy) - fields.tm_gmtoff : mktime(&copy);
		*out_us = seconds * SECOND_US + llround(fraction * (double)SECOND_US);
		fields.tm_mday--;
	} while (!has_day && *out_us > now_us + HOUR_US);
	return true;
}

struct error *time_parse(const char *text, int64_t now_us, int64_t *out_us)
{
	const char *at = skip_spaces(text);
	tzset();
	double seconds = 0;
	const char *end = *at == '@' ? text_skip_number(at + 1, &seconds) : NULL;
	if (end && !*end && seconds * (double)SECOND_US <= (double)longest_us) {
		*out_us = llround(seconds * (double)SECOND_US);
		return NULL;
	}
	if (parse_civil(at, now_us, out_us))
		return NULL;
	if (isdigit((unsigned char)*at) && !at[strspn(at, "0123456789. ")])
		return error_remedy(error_usage("'%s' is ambiguous as a time", text),
				    "Write a time of day like 12:30, a date like 2025-01-31, "
				    "seconds ago like 90s, and Unix time like @1738292400.");
	double ago_us = 0;
	bool is_past = take_word(&at, "now");
	if (!is_past) {
		at += *at == '-';
		is_past = take_duration(&at, &ago_us);
		take_word(&at, "ago");
	}
	if (is_past && !*at && ago_us <= (double)longest_us) {
		*out_us = now_us - llround(ago_us);
		return NULL;
	}
	return error_remedy(error_usage("'%s' is not a time", text),
			    "Write it like 10m (ago), 03:00, 'yesterday 03:00', "
			    "2025-01-31T03:00:00Z or @1738292400.");
}

// The two largest units, leaving out a second one that is zero.
static struct time_text format_pair(int64_t small_count, int per_large, char large, char small)
{
	struct time_text out;
	int length = snprintf(out.text, sizeof out.text, "%" PRId64 "%c", small_count / per_large,
			      large);
	if (small_count % per_large)
		snprintf(out.text + length, sizeof out.text - length, "%d%c",
			 (int)(small_count % per_large), small);
	return out;
}

struct time_text duration_format(int64_t us)
{
	struct time_text out;
	if (us <= 0)
		return (struct time_text){ "0s" };
	if (us >= DAY_US)
		return format_pair(us / HOUR_US, 24, 'd', 'h');
	int64_t tenths = (us + SECOND_US / 20) / (SECOND_US / 10);
	int64_t seconds = (us + SECOND_US / 2) / SECOND_US;
	if (seconds >= 3600)
		return format_pair(seconds / 60, 60, 'h', 'm');
	if (seconds >= 60)
		return format_pair(seconds, 60, 'm', 's');
	if (us < MILLISECOND_US)
		snprintf(out.text, sizeof out.text, "%dus", (int)us);
	else if (us < SECOND_US)
		snprintf(out.text, sizeof out.text, "%dms", (int)(us / MILLISECOND_US));
	else if (tenths < 100 && tenths % 10)
		snprintf(out.text, sizeof out.text, "%d.%ds", (int)tenths / 10, (int)tenths % 10);
	else
		snprintf(out.text, sizeof out.text, "%ds", (int)seconds);
	return out;
}

struct time_text time_format_utc(int64_t us)
{
	struct time_text out = { "" };
	struct tm fields = { 0 };
	time_t seconds = us / SECOND_US - (us % SECOND_US < 0);
	gmtime_r(&seconds, &fields);
	size_t length = strftime(out.text, sizeof out.text, "%FT%T", &fields);
	snprintf(out.text + length, sizeof out.text - length, ".%03dZ",
		 (int)((us % SECOND_US + SECOND_US) % SECOND_US / MILLISECOND_US));
	return out;
}

struct time_text time_format_local(int64_t us)
{
	struct time_text out = { "" };
	struct tm fields = { 0 }, today = { 0 };
	time_t seconds = us / SECOND_US, now = time(NULL);
	localtime_r(&seconds, &fields);
	localtime_r(&now, &today);
	bool is_today = fields.tm_year == today.tm_year && fields.tm_yday == today.tm_yday;
	strftime(out.text, sizeof out.text, is_today ? "%T" : "%F %T", &fields);
	return out;
}
