// Amounts of disk, and counts, as people write them.
#pragma once
#include "common/error.h"

#define KIB INT64_C(1024)
#define MIB (1024 * KIB)
#define GIB (1024 * MIB)

// "500M", "1.5 GiB", "2gb"; a bare number is bytes. K, M, G and T, alone or with "iB", are powers
// of 1024, and with "B" powers of 1000. Failure is a usage error.
MUST_USE struct error *size_parse(const char *text, int64_t *out_bytes);

// Short text returned by value, as in printf("%s", size_format(bytes).text).
struct size_text {
	char text[28];
};

struct size_text size_format(int64_t bytes); // "512 B", "3.4 MiB"
struct size_text count_format(int64_t count); // "12,400". It is not negative.
