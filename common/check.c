#include "common/check.h"
#include "common/text.h"

const char *const check_status_names[CHECK_STATUS_COUNT] = { "ok", "limited", "failed" };

void checks_add(struct checks *checks, enum check_status status, const char *name, const char *fix,
		const char *detail_format, ...)
{
	va_list args;
	va_start(args, detail_format);
	char *detail = xvasprintf(detail_format, args);
	va_end(args);
	PUSH(checks, (struct check){ status, xstrdup(name), detail, xstrdup(fix) });
}

void checks_clear(struct checks *checks)
{
	FOR_EACH(check, checks) {
		free(check->name);
		free(check->detail);
		free(check->fix);
	}
	free(checks->items);
	*checks = (struct checks){ 0 };
}

void checks_write(const struct checks *checks, FILE *file)
{
	FOR_EACH(check, checks) {
		AUTO(free) char *detail = text_printable(check->detail);
		AUTO(free) char *fix = text_printable(check->fix ? check->fix : "");
		fprintf(file, "%s\t%s\t%s\t%s\n", check_status_names[check->status], check->name,
			detail, fix);
	}
}

void checks_read(FILE *file, struct checks *checks)
{
	AUTO(free) char *line = NULL;
	for (size_t size = 0; getline(&line, &size, file) > 0;) {
		char *rest = line;
		const char *word = strsep(&rest, "\t"), *name = strsep(&rest, "\t");
		const char *detail = strsep(&rest, "\t"), *fix = strsep(&rest, "\n");
		for (enum check_status status = 0; fix && status < CHECK_STATUS_COUNT; status++)
			if (text_equal(word, check_status_names[status]))
				checks_add(checks, status, name, *fix ? fix : NULL, "%s", detail);
	}
}
