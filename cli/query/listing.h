// The text of a source file that a recording names.
#pragma once
#include "common/alloc.h"
#include "common/error.h"

struct listing {
	char *path; // Where it was found.
	int64_t modified_us;
	VEC(char *) lines; // With tabs expanded.
};

// Fails if one of the folders that --source-dir gave cannot be searched.
MUST_USE struct error *listing_check_folders(const char *const *folders, size_t count);
// Looks in each of `folders` for ever shorter endings of `recorded_path`, so that a checkout may be
// anywhere, and then at the path itself. NULL if it is nowhere.
struct listing *listing_find(const char *recorded_path, const char *const *folders, size_t count);
void listing_free(struct listing *listing); // Accepts NULL.
DEFINE_AUTO(struct listing *, listing_free)

// Lines count from 1. NULL if there is no such line, or no listing.
const char *listing_line(const struct listing *listing, int line);
