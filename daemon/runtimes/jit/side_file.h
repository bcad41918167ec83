// A file in which a process describes its generated code, read as it grows.
//
// The process chooses what is at the path, so it has to be a plain file that belongs to the
// process's user or to root, and that has been written since the process started.
#pragma once
#include "daemon/runtimes/provider.h"

struct side_file {
	char *path; // As the process sees it.
	int fd; // Or -1.
	uint64_t size; // As of the last look.
	uint64_t consumed; // The reader moves this on.
	uint64_t tail_hash; // Of the bytes just before there, to notice a file that is rewritten.
	int64_t looked_us, opened_us;
};

enum side_file_news {
	SIDE_FILE_SAME,
	SIDE_FILE_GREW,
	SIDE_FILE_REPLACED, // It is to be read from the start, if it is still there.
};

struct side_file side_file_make(const char *path);
void side_file_clear(struct side_file *file);

// Looks at most once in a tick. The reader is told about a file that is refused.
enum side_file_news side_file_look(struct side_file *file, struct host *host);
// To be called when the reader has consumed what it is going to for now.
void side_file_mark(struct side_file *file);
// Returns how much there was.
size_t side_file_read(const struct side_file *file, uint64_t offset, void *buffer, size_t size);
