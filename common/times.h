// Durations and times as people write them.
#pragma once
#include "common/clock.h"
#include "common/error.h"

// "500ms", "1h30m", "5 min", "2d"; a bare number is seconds. Failure is a usage error.
MUST_USE struct error *duration_parse(const char *text, int64_t *out_us);
// "10m" (before `now_us`), "03:00", "yesterday 03:00", ISO 8601 or "@epoch", in local time unless
// it names a zone. A bare number could be any of them, and is refused. Failure is a usage error.
MUST_USE struct error *time_parse(const char *text, int64_t now_us, int64_t *out_us);

// Short text returned by value, as in printf("%s", duration_format(us).text).
struct time_text {
	char text[40];
};

struct time_text duration_format(int64_t us); // "45us", "120ms", "3.2s", "4m12s", "2d3h"
struct time_text time_format_utc(int64_t us); // ISO 8601, with milliseconds
struct time_text time_format_local(int64_t us); // "14:02:11" today, else with the date
