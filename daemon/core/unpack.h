// Core files as systemd-coredump stores them: compressed with zstd, xz or lz4.
#pragma once
#include "common/error.h"

// If `fd` is compressed, sets *plain to an empty, nameless file in $TMPDIR or /var/tmp.
MUST_USE struct error *unpack_prepare(int fd, int *plain);
// Fills that file. What is cut short gives as much as could be had.
MUST_USE struct error *unpack(int fd, int plain);
