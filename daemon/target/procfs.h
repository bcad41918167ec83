// Reading and parsing /proc. Readers set errno when they fail, and may block.
#pragma once
#include "common/macros.h"
#include <sys/types.h>

// Reads up to size - 1 bytes from the start of an open file, and adds a NUL. Returns the length.
ssize_t proc_pread(int fd, char *buffer, size_t size);
ssize_t proc_read_at(int directory, const char *path, char *buffer, size_t size);
long proc_read_sysctl(const char *name); // A number under /proc/sys, or 0 if there is none.
// All of /proc/ID/NAME, or NULL. `length` may be NULL.
char *proc_read_all(pid_t id, const char *name, size_t *length);
// Where the link /proc/ID/NAME points, or NULL.
char *proc_read_link(pid_t id, const char *name, ...) PRINTF(2, 3);
// The arguments, separated by NULs and cut to a sane length, or NULL if there are none.
char *proc_read_arguments(pid_t id, size_t *length);
// The same, joined by spaces. It may hold secrets: what is stored comes from identity.h.
char *proc_read_command(pid_t id);
// Copies as much as is mapped from `address` on, and returns how much that was.
size_t proc_read_memory(pid_t id, uint64_t address, void *buffer, size_t size);
// An O_PATH descriptor for `path` as the process sees it, with links kept inside its root.
int proc_locate(pid_t id, const char *path, int flags);

// A thread's id in each PID namespace from ours down. The rest are 0.
struct proc_ids {
	int count;
	pid_t items[33];
};

struct proc_ids proc_read_ids(pid_t tid);

// Whether a read failed for want of descriptors or memory, which says nothing about the target.
bool proc_is_shortage(int code);
// Whether holding on to this new descriptor leaves enough for the database and for passing reads.
// Sets errno to EMFILE if not.
bool proc_may_keep(int fd);

struct proc_stat {
	char name[64];
	char state;
	pid_t parent_pid;
	bool is_kernel, is_exiting, is_real_time;
	bool has_terminal;
	bool is_job; // It has a terminal, and is not in the group of its session's leader.
	unsigned cpu; // Where it last ran.
	uint64_t major_faults, user_ticks, system_ticks;
	uint64_t children_user_ticks, children_system_ticks; // Of all that the process has reaped.
	uint64_t start_ticks;
	uint32_t caught_signals; // Bit N - 1 is set if signal N has a handler.
	uint64_t image; // Differs after exec. 0 during exec and exit, and if access is denied.
	bool denied;
};

struct proc_schedstat {
	uint64_t cpu_ns;
	uint64_t switches; // Times it was given a CPU. 0 on kernels that do not count.
	uint64_t queued_ns; // Spent waiting for one.
};

struct proc_syscall {
	long number; // -1 if blocked outside a system call.
	uint64_t arguments[6];
	uint64_t sp, pc;
};

bool proc_read_stat(pid_t pid, pid_t tid, struct proc_stat *out); // Of one thread.
// A kernel thread is recorded for one uninterruptible wait at a time. This tells that wait from the
// next, and is 0 if it is in none.
uint64_t proc_read_kernel_wait(pid_t pid);
bool proc_parse_stat(const char *text, struct proc_stat *out);
bool proc_parse_schedstat(const char *text, struct proc_schedstat *out);
bool proc_parse_syscall(const char *text, struct proc_syscall *out); // False if it is running.
// The text after "KEY:" in a file like status or io, or NULL.
const char *proc_find_field(const char *text, const char *key);
int64_t proc_parse_field(const char *text, const char *key); // -1 if it is missing.
