// The back end for a core file, written by the kernel or by gcore.
//
// A core has the registers of each thread, the memory that the process had changed, and a list of
// its mapped files. Code and constants are left out, so they are read from those files, but only
// from one that is known to be the same build.
#pragma once
#include "common/error.h"
#include "daemon/arch/registers.h"
#include "daemon/core/binaries.h"
#include "daemon/elf/intervals.h"
#include "daemon/target/procfs.h"
#include "daemon/target/target.h"

struct core_options {
	const char *path;
	const char *executable, *sysroot; // Where binaries are now. Either may be NULL.
	bool whole_command;
};

struct core_thread {
	pid_t tid;
	pid_t inner_id; // gcore gives the ids of its own PID namespace.
	struct saved_registers saved;
	struct proc_syscall call; // Its number is -1 if the thread was not waiting in one.
};

struct core {
	struct identity *identity;
	VEC(struct core_thread) threads; // The one that got the signal is first.
	int signal; // That ended the process, or 0.
	int64_t written_us; // UTC.
	uint64_t size, full_size; // They differ if it was cut short.
	VEC(struct core_binary) binaries;
	const struct core_binary *program; // Or NULL.
	struct maps maps; // A line's inode is one more than the index of its binary.

	// The rest is private.
	int fd, packed_fd; // The second is -1 unless the first is to be unpacked from it.
	Elf64_Phdr *segments;
	struct intervals loaded; // The values are indexes of segments.
	uint8_t *notes;
	uint64_t entry, vdso, page_bytes;
};

// Parses nothing, so that the caller can give up its rights before core_load().
MUST_USE struct error *core_open(const char *path, struct core **out);
// The error says what is wrong with the file. A missing binary is none, unless it was asked for.
MUST_USE struct error *core_load(struct core *core, const struct core_options *options);
void core_close(struct core *core); // Accepts NULL.
DEFINE_AUTO(struct core *, core_close)

// The core must outlive it.
struct target *core_target(struct core *core);
// The file that is mapped at `address`, or NULL.
struct core_binary *core_binary_at(const struct core *core, uint64_t address);
