// The system calls that a writer's sqlite makes, with what others can do to its files in mind.
//
// - open() follows only the symlinks that file_open() would.
// - Whoever can read the -shm file can put a read lock on any part of it, and sqlite would then
//   never write again. But no reader needs to keep writers from the parts by which they exclude
//   each other, so a read lock there is passed over.
// - The -shm file is mapped, and so emptying it raises SIGBUS. The lost page is replaced by zeros.
#pragma once
#include "common/macros.h"

// From https://sqlite.org/walformat.html: the bytes of the -shm file that are locked.
enum {
	SHM_WRITERS_LOCKS = 120, // One each for writing, a checkpoint and recovery.
	SHM_READERS_LOCKS = 123,
	SHM_READERS = 5,
};

// For the whole process. It may be called again.
void syscalls_install(void);
// While this is on, the calling thread passes over the locks that readers do need, so a checkpoint
// may overwrite what one of them has yet to read.
void syscalls_ignore_readers(bool ignore);
// How many pages have been replaced. Nothing that was read before this last changed can be trusted.
unsigned syscalls_lost_pages(void);
