#include "cli/formats/import/prefix.h"
#include "cli/formats/import/scan.h"
#include "cli/render/document.h"
#include "common/times.h"

#define NAME_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-"

enum {
	MOST_LAYERS = 16,
	LONGEST_PREFIX = 200,
};

// Past text of this form, in which 9 is any digit, _ a digit or a space, and ? anything.
static char *skip_form(char *at, const char *form)
{
	for (; at && *form; at++, form++) {
		bool is_digit = scan_is_digit(*at);
		if (*form == '9'   ? !is_digit
		    : *form == '_' ? !is_digit && *at != ' '
		    : *form == '?' ? !*at
				   : *at != *form)
			return NULL;
	}
	return at;
}

// Ends the field before `at`, and returns what follows the one character there.
static char *cut(char *at)
{
	bool is_last = !*at;
	*at = '\0';
	return at + !is_last;
}

static char *skip_prompt(char *line)
{
	static const char *const prompts[] = {
		"(gdb) ",
		"--Type <RET> for more, q to quit, c to continue without paging--",
		"---Type <return> to continue, or q <return> to quit---",
	};
	for (size_t i = 0; i < ARRAY_SIZE(prompts); i++)
		if (*line == *prompts[i] && text_starts_with(line, prompts[i]))
			return line + strlen(prompts[i]);
	// That is how rsyslog writes a tab.
	return text_starts_with(line, "#011") ? memset(line, ' ', strlen("#011")) : NULL;
}

// "web-1  | " from docker compose, and "[pod/web-1/app] " from kubectl.
static char *skip_container(char *line, struct prefix *found)
{
	char *end = (char *)scan_some(line, NAME_LETTERS);
	char *rest = (char *)scan_word(scan_some(end, " "), "|");
	if (scan_word(line, "[pod/")) {
		end = strchr(line += strlen("[pod/"), ']');
		rest = end ? end + 1 : NULL;
	}
	if (!rest || (*rest && *rest != ' '))
		return NULL;
	// The Java Service Wrapper: "INFO   | jvm 1    | 2025/01/31 03:00:00 | ".
	char *wrapped = (char *)scan_past(scan_past(scan_word(rest, " jvm "), "|"), "|");
	if (wrapped)
		return cut(wrapped);
	*end = '\0';
	found->source = line;
	return cut(rest);
}

// A line of Docker's own files: {"log":"text\n","stream":"stderr","time":"..."}
static char *skip_docker(char *line, struct prefix *found)
{
	AUTO(json_object_put)
	json_object *entry = scan_word(line, "{\"log\":\"") ? json_tokener_parse(line) : NULL;
	const char *text = json_object_get_string(json_object_object_get(entry, "log"));
	json_object *stamp = json_object_object_get(entry, "time");
	size_t size = strlen(line), length = text ? strcspn(text, "\n") : 0;
	if (!text || length + json_object_get_string_len(stamp) >= size)
		return NULL;
	*(char *)mempcpy(line, text, length) = '\0';
	if (json_object_is_type(stamp, json_type_string))
		found->stamp = memcpy(line + length + 1, json_object_get_string(stamp),
				      json_object_get_string_len(stamp) + 1);
	return line;
}

// What a logger puts between the time and the text: "pid=8 tid=6xo WARN: ", "INFO [stdout] ".
static char *skip_level(char *at, struct prefix *found)
{
	static const char levels[] = "DEBUG|INFO|WARN|WARNING|ERROR";
	char *word = at, *pid = NULL, *end;
	for (;; word = end + 1) {
		end = word + strcspn(word, " \t\"");
		if (end - at > LONGEST_PREFIX || (*end && *end != ' '))
			return at;
		char *name = word + (*word == '[');
		AUTO(free) char *level = xstrndup(name, strspn(name, "ABDEFGINORUW"));
		if (strchr("]: ", name[strlen(level)]) && text_position(level, levels) >= 0)
			break;
		if (!*end)
			return at;
		pid = scan_word(word, "pid=") ? word : pid;
	}
	for (char *next;
	     *(next = end + strspn(end, " ")) == '[' && next[strcspn(next, "]\"")] == ']';)
		end = strchr(next, ']') + 1;
	if (pid) {
		found->source = pid;
		cut(strchr(pid, ' '));
	}
	return cut(end);
}

// "db1 app[812]: ". The pid is optional only where the stamp shows that this is syslog.
static char *skip_tag(char *at, bool is_syslog, struct prefix *found)
{
	char *host_end = (char *)scan_word(scan_some(at, NAME_LETTERS), " ");
	char *tag = host_end ?: at, *end = (char *)scan_some(tag, NAME_LETTERS "/@()");
	char *bracket = (char *)scan_word(scan_some(scan_word(end, "["), NAME_LETTERS), "]");
	end = bracket ?: is_syslog && host_end ? end : NULL;
	if (!end || *end != ':' || (end[1] && end[1] != ' '))
		return skip_level(at, found);
	found->source = tag;
	return cut(cut(end));
}

static char *skip_stamp(char *line, struct prefix *found)
{
	char *start = line + (*line == '[');
	char *syslog = skip_form(start, "??? _9 99:99:99");
	char *seconds = syslog ?: skip_form(start, "9999-99-99?99:99:99");
	char *fraction = (char *)scan_digits(scan_some(seconds, ".,"));
	char *end = fraction ?: seconds;
	char *offset = (char *)scan_some(scan_some(end, "+-"), "0123456789:");
	end = offset ?: skip_form(end, "Z") ?: end;
	char *rest = start == line ? end : skip_form(end, "]");
	// A time that is alone on its line, perhaps with a zone, is the date of the next dump.
	if (!rest || (*rest ? *rest != ' ' && *rest != '\t' : !fraction) ||
	    text_equal(rest, " UTC") ||
	    text_equal(scan_some(scan_some(scan_word(rest, " "), "+-"), "0123456789:"), ""))
		return NULL;
	rest = cut(rest);
	*(syslog ?: end) = '\0';
	if (fraction && !syslog)
		*seconds = '.';
	found->stamp = start;
	if (skip_form(rest, "std??? F")) // Kubernetes's own files.
		return cut(rest + strlen("stdout F"));
	return skip_tag(rest, syslog || offset, found);
}

char *prefix_skip(char *line, struct prefix *found)
{
	// A log inside a log does not mark every line, so the outer one's source counts.
	const char *source = NULL;
	for (int layer = 0; layer < MOST_LAYERS; layer++) {
		struct prefix next = { found->stamp };
		char *rest = skip_prompt(line) ?: skip_stamp(line, &next);
		rest = rest ? rest : skip_container(line, &next) ?: skip_docker(line, &next);
		if (!rest)
			break;
		source = source ?: next.source;
		*found = (struct prefix){ next.stamp, source ?: found->source };
		line = rest;
	}
	return line;
}

int64_t prefix_time_us(const char *stamp, int64_t now_us)
{
	int64_t at_us = 0;
	struct tm date;
	localtime_r(&(time_t){ now_us / SECOND_US }, &date);
	if (stamp && strptime(stamp, "%b %d %T", &date)) {
		date.tm_isdst = -1;
		date.tm_year -= mktime(&date) * SECOND_US > now_us + DAY_US;
		at_us = mktime(&date) * SECOND_US;
	} else if (stamp) {
		error_free(time_parse(stamp, 0, &at_us));
	}
	return at_us > 365 * DAY_US ? at_us : 0;
}
