// Failure as a value. NULL is success; whoever receives an error frees it or passes it on.
#pragma once
#include "common/macros.h"

enum {
	ERROR_USAGE = -1
}; // The command line is wrong.

struct error {
	int code; // An errno, ERROR_USAGE, or 0.
	char *message; // The cause, outermost context first.
	char *remedy; // What the user can do about it, or NULL.
};

#define RETURNS_ERROR MUST_USE __attribute__((returns_nonnull))

RETURNS_ERROR struct error *error_new(const char *format, ...) PRINTF(1, 2);
RETURNS_ERROR struct error *error_usage(const char *format, ...) PRINTF(1, 2);
RETURNS_ERROR struct error *error_coded(int code, const char *format, ...) PRINTF(2, 3);
// The same, but appends ": " and the text of `code`.
RETURNS_ERROR struct error *error_errno(int code, const char *format, ...) PRINTF(2, 3);

// These two change `err` and return it. They pass NULL through.
MUST_USE struct error *error_wrap(struct error *err, const char *format, ...) PRINTF(2, 3);
MUST_USE struct error *error_remedy(struct error *err, const char *format, ...) PRINTF(2, 3);

void error_free(struct error *err); // Accepts NULL.
DEFINE_AUTO(struct error *, error_free)
