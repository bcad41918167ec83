#include "common/selector.h"
#include "common/cgroups.h"
#include "common/cmdline.h"
#include "common/file.h"
#include "common/text.h"
#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>

#define CGROUP_MOUNT "/sys/fs/cgroup"
#define DIGITS "0123456789"

enum {
	KERNEL_NAME_LENGTH = 15, // The kernel cuts a process's name to this.
	MAX_PIDFILE_BYTES = 4096,
	SHORTEST_ID = 4, // Less of a container's id is too easily a name, such as "db".
};

DEFINE_AUTO(FILE *, fclose)

// 0 if the text is not a process id.
static pid_t pid_from(const char *text, size_t length)
{
	if (length == 0 || strspn(text, DIGITS) < length)
		return 0;
	unsigned long number = strtoul(text, NULL, 10);
	return number <= INT_MAX ? (pid_t)number : 0;
}

static const char *last_part(const char *path)
{
	const char *slash = strrchr(path, '/');
	return slash ? slash + 1 : path;
}

// What follows `folder` in `path`, or NULL if the path is not within it.
static const char *below(const char *path, const char *folder)
{
	size_t length = strlen(folder);
	if (strncmp(path, folder, length) != 0)
		return NULL;
	return strchr("/\n", path[length]) ? path + length : NULL;
}

// Turns a path under a mounted hierarchy, v1 or v2, into the form of /proc/PID/cgroup.
static char *unmounted(const char *path)
{
	AUTO(fclose) FILE *mounts = fopen("/proc/self/mountinfo", "re");
	AUTO(free) char *line = NULL;
	for (size_t size = 0; mounts && getline(&line, &size, mounts) > 0;) {
		AUTO(free) char *root = NULL;
		AUTO(free) char *mount = NULL;
		if (strstr(line, " - cgroup") &&
		    sscanf(line, "%*s %*s %*s %ms %ms", &root, &mount) == 2 && below(path, mount))
			return xasprintf("/%s/%s", root, below(path, mount));
	}
	return xasprintf("/%s", below(path, CGROUP_MOUNT) ? below(path, CGROUP_MOUNT) : path);
}

static bool has_unit_type(const char *text)
{
	const char *type = strrchr(text, '.');
	return type && text_position(type, ".service|.scope|.slice|.socket|.mount") >= 0;
}

struct error *selectors_add(struct selectors *selectors, enum selector_kind kind, const char *text)
{
	struct selector selector = { .kind = kind };
	if (!*text)
		return error_usage("a target cannot be empty");
	if (kind == SELECT_PID && !(selector.pid = pid_from(text, strlen(text))))
		return error_usage("'%s' is not a process id", text);
	if (kind == SELECT_UNIT) {
		selector.pattern = xasprintf("%s%s", text, has_unit_type(text) ? "" : ".service");
	} else if (kind == SELECT_CGROUP) {
		// With single slashes and none at the end, so the root is "".
		char *to = selector.pattern = unmounted(text);
		for (const char *from = to; *from; from++)
			if (*from != '/' || (from[1] && from[1] != '/'))
				*to++ = *from;
		*to = '\0';
	} else if (kind == SELECT_MATCH) {
		AUTO(free) regex_t *regex = NEW(regex_t);
		int code = regcomp(regex, text, REG_EXTENDED | REG_NOSUB);
		if (code) {
			char why[128];
			regerror(code, regex, why, sizeof why);
			return error_usage("bad regular expression '%s': %s", text, why);
		}
		selector.regex = TAKE(regex);
	}
	selector.text = xstrdup(text);
	PUSH(selectors, selector);
	return NULL;
}

struct error *selectors_add_word(struct selectors *selectors, const char *word)
{
	// pgrep and pidof print lists, which arrive as one word when they are quoted.
	static const char separators[] = ", \n";
	if (!strpbrk(word, DIGITS) || word[strspn(word, DIGITS ", \n")])
		return selectors_add(selectors, SELECT_NAME, word);
	AUTO(free) char *list = xstrdup(word);
	struct error *err = NULL;
	char *rest = NULL;
	for (char *pid = strtok_r(list, separators, &rest); pid && !err;
	     pid = strtok_r(NULL, separators, &rest))
		err = selectors_add(selectors, SELECT_PID, pid);
	return err;
}

struct error *selectors_add_exclusion(struct selectors *selectors, const char *word)
{
	const char *equals = strchr(word, '=');
	if (!equals)
		return has_unit_type(word) ? selectors_add(selectors, SELECT_UNIT, word)
					   : selectors_add_word(selectors, word);
	AUTO(free) char *option = xstrndup(word, equals - word);
	int kind = selector_kind_named(option);
	if (kind < 0 || kind == SELECT_PIDFILE || kind == SELECT_ALL)
		return error_remedy(error_usage("cannot exclude by '%s'", option),
				    "Use name=, pid=, unit=, cgroup=, container= or match=.");
	return selectors_add(selectors, kind, equals + 1);
}

void selectors_copy(struct selectors *to, const struct selectors *from, unsigned kinds)
{
	FOR_EACH(selector, from)
		if (kinds & 1 << selector->kind)
			error_free(selectors_add(to, selector->kind, selector->text));
}

unsigned selectors_kinds(const struct selectors *selectors)
{
	unsigned kinds = 0;
	FOR_EACH(selector, selectors)
		kinds |= 1 << selector->kind;
	return kinds;
}

// Only the first line counts: PostgreSQL, for one, writes more.
static struct error *read_pidfile(const char *path, pid_t *pid)
{
	*pid = 0;
	AUTO(free) char *text = NULL;
	struct error *err = file_read_text(path, MAX_PIDFILE_BYTES, &text);
	if (err)
		return error_wrap(err, "pidfile");
	const char *start = text + strspn(text, " \t\n\"'");
	size_t length = strspn(start, DIGITS);
	const char *end = start + length + strspn(start + length, " \t\"'");
	if (*end == '\0' || *end == '\n')
		*pid = pid_from(start, length);
	return *pid ? NULL : error_new("pidfile: %s does not start with a process id", path);
}

// A service that is down has often removed its pidfile, and systemd the folder too.
static char *real_path(const char *path)
{
	char *real = realpath(path, NULL);
	if (real || errno != ENOENT)
		return real;
	AUTO(free) char *copy = xstrdup(path);
	const char *above = dirname(copy);
	AUTO(free) char *folder = strcmp(above, path) ? real_path(above) : NULL;
	return folder ? xasprintf("%s/%s", folder[1] ? folder : "", last_part(path)) : NULL;
}

struct error *selectors_refresh(struct selectors *selectors)
{
	struct error *first = NULL;
	FOR_EACH(selector, selectors) {
		if (selector->kind != SELECT_PIDFILE)
			continue;
		struct error *err = read_pidfile(selector->text, &selector->pid);
		free(selector->pattern);
		selector->pattern = real_path(selector->text);
		if (first)
			error_free(err);
		else
			first = err;
	}
	return first;
}

// Whether `name` is in `text` after a slash or one of `bounds`, and before one or the end.
static bool has_part(const char *text, const char *name, const char *bounds)
{
	for (const char *at = text; text && (at = strstr(at, name)); at++)
		if ((at == text || at[-1] == '/' || strchr(bounds, at[-1])) &&
		    strchr(bounds, at[strlen(name)]))
			return true;
	return false;
}

static bool has_name(const struct selectable *process, const char *name)
{
	const char *executable = process->executable;
	if (text_equal(process->name, name) || text_equal(executable, name) ||
	    (executable && text_equal(last_part(executable), name)))
		return true;
	bool cut_alike = process->name && strlen(process->name) == KERNEL_NAME_LENGTH &&
			 text_starts_with(name, process->name);
	return cut_alike && (!process->command || has_part(process->command, name, " :"));
}

static bool is_in_container(const char *cgroups, const char *text)
{
	struct cgroups_part id = cgroups_container_id(cgroups);
	struct cgroups_part part = cgroups_container_name(cgroups);
	AUTO(free) char *name = xstrndup(part.start, part.length);
	size_t length = strlen(text);
	return has_part(name, text, "/") || (length >= SHORTEST_ID && length <= (size_t)id.length &&
					     text_starts_with(id.start, text));
}

bool selector_matches(const struct selector *selector, const struct selectable *process)
{
	const char *command = process->command ? process->command : process->name;
	switch (selector->kind) {
	case SELECT_PID:
	case SELECT_PIDFILE:
		return (selector->pid && selector->pid == process->pid) ||
		       (process->pidfile && text_equal(selector->pattern, process->pidfile));
	case SELECT_NAME:
		return has_name(process, selector->text);
	case SELECT_UNIT:
		return has_part(process->cgroups, selector->pattern, "/\n");
	case SELECT_CGROUP:
		for (const char *line = process->cgroups; line && (line = strchr(line, '/'));
		     line = strchr(line, '\n'))
			if ((line == process->cgroups || strchr(":\n", line[-1])) &&
			    below(line, selector->pattern))
				return true;
		return false;
	case SELECT_MATCH:
		return command && (regexec(selector->regex, command, 0, NULL, 0) == 0 ||
				   strstr(command, cmdline_tag(selector->text).text));
	case SELECT_CONTAINER:
		return is_in_container(process->cgroups, selector->text);
	case SELECT_ALL:
		return true;
	}
	return false;
}

bool selectors_match(const struct selectors *selectors, const struct selectable *process)
{
	FOR_EACH(selector, selectors)
		if (selector_matches(selector, process))
			return true;
	return false;
}

char *selectors_reduce_command(const struct selectors *selectors, const char *line, size_t length)
{
	AUTO(free) char *whole = cmdline_join(line, length);
	char *reduced = cmdline_reduce(line, length);
	FOR_EACH(selector, selectors) {
		if (selector->kind != SELECT_MATCH ||
		    selector_matches(selector, &(struct selectable){ .command = reduced }) ||
		    !selector_matches(selector, &(struct selectable){ .command = whole }))
			continue;
		AUTO(free) char *untagged = reduced;
		reduced = xasprintf("%s %s", untagged, cmdline_tag(selector->text).text);
	}
	return reduced;
}

const char *selector_option(enum selector_kind kind)
{
	static const char *const options[] = {
		[SELECT_PID] = "-p",        [SELECT_PIDFILE] = "--pidfile",
		[SELECT_UNIT] = "--unit",   [SELECT_CGROUP] = "--cgroup",
		[SELECT_MATCH] = "--match", [SELECT_CONTAINER] = "--container",
		[SELECT_ALL] = "--all",
	};
	return options[kind];
}

int selector_kind_named(const char *option)
{
	if (text_equal(option, "pid") || text_equal(option, "name"))
		return *option == 'p' ? SELECT_PID : SELECT_NAME;
	for (int kind = SELECT_PIDFILE; kind <= SELECT_ALL; kind++)
		if (text_equal(selector_option(kind) + strlen("--"), option))
			return kind;
	return -1;
}

void selectors_clear(struct selectors *selectors)
{
	FOR_EACH(selector, selectors) {
		if (selector->regex)
			regfree(selector->regex);
		free(selector->regex);
		free(selector->pattern);
		free(selector->text);
	}
	free(selectors->items);
	*selectors = (struct selectors){ 0 };
}
