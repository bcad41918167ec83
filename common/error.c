#include "common/error.h"
#include "common/alloc.h"
#include <string.h>

// Formats the variable arguments of the calling function.
#define FORMATTED(format)                                                                          \
	({                                                                                         \
		va_list args_;                                                                     \
		va_start(args_, format);                                                           \
		char *text_ = xvasprintf(format, args_);                                           \
		va_end(args_);                                                                     \
		text_;                                                                             \
	})

static struct error *create(int code, char *message)
{
	struct error *err = NEW(struct error);
	err->code = code;
	err->message = message;
	return err;
}

struct error *error_new(const char *format, ...)
{
	return create(0, FORMATTED(format));
}

struct error *error_usage(const char *format, ...)
{
	return create(ERROR_USAGE, FORMATTED(format));
}

struct error *error_coded(int code, const char *format, ...)
{
	return create(code, FORMATTED(format));
}

struct error *error_errno(int code, const char *format, ...)
{
	AUTO(free) char *action = FORMATTED(format);
	return create(code, xasprintf("%s: %s", action, strerror(code)));
}

struct error *error_wrap(struct error *err, const char *format, ...)
{
	if (!err)
		return NULL;
	AUTO(free) char *context = FORMATTED(format);
	AUTO(free) char *cause = err->message;
	err->message = xasprintf("%s: %s", context, cause);
	return err;
}

struct error *error_remedy(struct error *err, const char *format, ...)
{
	if (!err)
		return NULL;
	free(err->remedy);
	err->remedy = FORMATTED(format);
	return err;
}

void error_free(struct error *err)
{
	if (!err)
		return;
	free(err->message);
	free(err->remedy);
	free(err);
}
