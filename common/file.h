// Opening files by names that other users may have tampered with, and reading text from them.
#pragma once
#include "common/error.h"
#include <stdio.h>
#include <sys/types.h>

// Like open(2) with O_CLOEXEC, but for regular files only, and root follows only its own symlinks.
// errno is ELOOP for another user's symlink, and EISDIR or ENXIO for what is not a regular file.
int file_open(const char *path, int flags, mode_t mode);
// A folder, with the same care, for use with openat(2).
int file_open_folder(const char *path);
// As unlink(2), fchown(2) and fchmod(2).
int file_remove(const char *path);
int file_set_owner(int fd, uid_t owner, gid_t group);
int file_set_mode(int fd, mode_t mode);

// A process that may not change files points these at functions that get it done.
extern struct file_changes {
	typeof(file_open) *open; // Only for writing. May be NULL.
	typeof(file_remove) *remove;
	typeof(file_set_owner) *set_owner;
	typeof(file_set_mode) *set_mode;
} file_changes;

// Why file_open() failed with `code`.
RETURNS_ERROR struct error *file_error(int code, const char *path);
// Creates the missing folders above `path`, with the same care.
MUST_USE struct error *file_make_parents(const char *path, mode_t mode);

// The one place where bytes become text: UTF-8, unless a byte order mark says otherwise. The result
// has no mark, and LF ends its lines. Stray bytes, as in a name that was cut short, are kept.
// It stops as soon as it meets more than `limit` bytes, a line of over 16 MiB, or a NUL (EILSEQ).
MUST_USE struct error *file_read_stream(FILE *stream, size_t limit, char **out);
// The same for a file that file_open() accepts. An error names it.
MUST_USE struct error *file_read_text(const char *path, size_t limit, char **out);
