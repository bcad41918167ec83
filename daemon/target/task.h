// One thread's files in /proc. They stay open between reads while descriptors are plentiful.
#pragma once
#include "daemon/target/procfs.h"
#include <dirent.h>

enum task_file {
	TASK_SCHEDSTAT,
	TASK_STAT,
	TASK_SYSCALL,
	TASK_WCHAN,
	TASK_IO,
	TASK_STATUS,
	TASK_FILE_COUNT,
};

struct task {
	int directory; // The process's /proc/PID/task, which a reused PID cannot take over.
		       // Borrowed.
	pid_t pid, tid;
	int fds[TASK_FILE_COUNT];
};

void task_init(struct task *task, int directory, pid_t pid, pid_t tid);
void task_rest(struct task *task); // Closes the files that a sleeping thread does not need.
void task_close(struct task *task);

// These fail with ENOENT or ESRCH once the thread is gone.
ssize_t task_read(struct task *task, enum task_file file, char *buffer, size_t size);
bool task_read_stat(struct task *task, struct proc_stat *out);
bool task_read_schedstat(struct task *task, struct proc_schedstat *out);
bool task_read_syscall(struct task *task, struct proc_syscall *out); // EAGAIN if it is running.

// Bytes read and written, which leaves out send() and recv(). -1 if unknown.
int64_t task_read_io_bytes(struct task *task);
int64_t task_read_sleeps(struct task *task); // Voluntary context switches, or -1.

// What a thread has done in its whole life.
struct task_usage {
	bool running; // It has a CPU or is waiting for one.
	int64_t cpu_ns, system_ns; // In steps of 10 ms.
	int64_t major_faults;
	int64_t sleeps;
	int64_t reads, writes, read_bytes, written_bytes; // Calls count when they return.
};

// Reads `running` and `sleeps` last. False if the kernel does not keep all of it.
bool task_read_usage(struct task *task, struct task_usage *out);

// Lists the threads in a /proc/PID/task. NULL on failure.
DIR *task_list(int directory);
DEFINE_AUTO(DIR *, closedir)
pid_t task_next(DIR *listing); // 0 at the end. Accepts NULL.
// A thread that shows the address space, which the main one no longer does once it has exited.
// 0 if there is none, and -1 if a shortage leaves that unknown.
pid_t task_find_live(int directory, struct proc_stat *stat);
