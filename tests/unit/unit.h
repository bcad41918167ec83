// cmocka, after the headers it needs, and assertions for this project's conventions.
#pragma once
#include "common/alloc.h"
#include "common/error.h"
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>
#include <unistd.h>

#include <cmocka.h>

// The call returned no error.
#define assert_ok(call)                                                                            \
	do {                                                                                       \
		AUTO(error_free) struct error *err_ = (call);                                      \
		if (err_)                                                                          \
			fail_msg("%s", err_->message);                                             \
	} while (0)

// The call returned an error whose message contains `text`.
#define assert_fails(call, text)                                                                   \
	do {                                                                                       \
		AUTO(error_free) struct error *err_ = (call);                                      \
		if (!err_ || !strstr(err_->message, text))                                         \
			fail_msg("wanted '%s', got '%s'", text, err_ ? err_->message : "success"); \
	} while (0)

// The call returned an allocated string equal to `expected`.
#define assert_new_string(call, expected)                                                          \
	do {                                                                                       \
		AUTO(free) char *string_ = (call);                                                 \
		assert_non_null(string_);                                                          \
		assert_string_equal(string_, expected);                                            \
	} while (0)

static inline void remove_database(const char *path)
{
	static const char *const suffixes[] = { "", "-wal", "-shm", "-lock" };
	for (size_t i = 0; i < ARRAY_SIZE(suffixes); i++) {
		AUTO(free) char *file = xasprintf("%s%s", path, suffixes[i]);
		unlink(file);
	}
}
