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
// For a process that may not open files for writing: file_open() passes such calls to `delegate`.
void file_delegate_writing(int (*delegate)(const char *path, int flags, mode_t mode));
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
