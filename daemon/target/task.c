#include "daemon/target/task.h"
#include "daemon/arch/syscalls.h"
#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <sys/resource.h>

static const char *const file_names[TASK_FILE_COUNT] = {
	"schedstat", "stat", "syscall", "wchan", "io", "status",
};

static atomic_size_t open_files;

// Each open file also holds a page of kernel memory.
static size_t most_open_files(void)
{
	static atomic_size_t allowed;
	struct rlimit limit;
	if (!allowed && !getrlimit(RLIMIT_NOFILE, &limit))
		allowed = MIN(limit.rlim_cur / 4, 4096);
	return allowed;
}

void task_init(struct task *task, int directory, pid_t pid, pid_t tid)
{
	*task = (struct task){ .directory = directory, .pid = pid, .tid = tid };
	for (int i = 0; i < TASK_FILE_COUNT; i++)
		task->fds[i] = -1;
}

static void close_from(struct task *task, enum task_file first)
{
	for (int i = first; i < TASK_FILE_COUNT; i++) {
		open_files -= task->fds[i] >= 0;
		close_auto(&task->fds[i]);
	}
}

void task_rest(struct task *task)
{
	// Thousands of sleepers must leave room for the threads that are read at every tick.
	close_from(task, open_files > most_open_files() / 2 ? TASK_SCHEDSTAT : TASK_STAT);
}

void task_close(struct task *task)
{
	close_from(task, TASK_SCHEDSTAT);
}

ssize_t task_read(struct task *task, enum task_file file, char *buffer, size_t size)
{
	if (task->fds[file] >= 0)
		return proc_pread(task->fds[file], buffer, size);
	char path[32];
	snprintf(path, sizeof path, "%d/%s", task->tid, file_names[file]);
	AUTO(close) int fd = openat(task->directory, path, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return -1;
	if (open_files >= most_open_files() || !proc_may_keep(fd))
		return proc_pread(fd, buffer, size);
	task->fds[file] = TAKE_FD(fd);
	open_files++;
	return proc_pread(task->fds[file], buffer, size);
}

bool task_read_stat(struct task *task, struct proc_stat *out)
{
	char text[1024];
	return task_read(task, TASK_STAT, text, sizeof text) > 0 && proc_parse_stat(text, out);
}

bool task_read_schedstat(struct task *task, struct proc_schedstat *out)
{
	char text[80];
	if (task_read(task, TASK_SCHEDSTAT, text, sizeof text) > 0)
		return proc_parse_schedstat(text, out);
	// Either the thread is gone, or the kernel was built without this file.
	struct proc_stat stat;
	*out = (struct proc_schedstat){ 0 };
	return errno == ENOENT && task_read_stat(task, &stat);
}

bool task_read_syscall(struct task *task, struct proc_syscall *out)
{
	char text[256];
	if (task_read(task, TASK_SYSCALL, text, sizeof text) < 0)
		return false;
	bool blocked = proc_parse_syscall(text, out);
	out->number = syscall_meant(out->number, out->arguments);
	errno = EAGAIN;
	return blocked;
}

int64_t task_read_io_bytes(struct task *task)
{
	char text[256];
	if (task_read(task, TASK_IO, text, sizeof text) <= 0)
		return -1;
	return proc_parse_field(text, "rchar") + proc_parse_field(text, "wchar");
}

int64_t task_read_sleeps(struct task *task)
{
	char text[8192];
	if (task_read(task, TASK_STATUS, text, sizeof text) <= 0)
		return -1;
	return proc_parse_field(text, "voluntary_ctxt_switches");
}

bool task_read_usage(struct task *task, struct task_usage *out)
{
	struct proc_stat stat;
	char io[256], status[8192];
	if (!task_read_stat(task, &stat) || task_read(task, TASK_IO, io, sizeof io) <= 0 ||
	    task_read(task, TASK_STATUS, status, sizeof status) <= 0)
		return false;
	int64_t tick_ns = 1000000000 / sysconf(_SC_CLK_TCK);
	const char *state = proc_find_field(status, "State");
	*out = (struct task_usage){
		.running = state && state[strspn(state, " \t")] == 'R',
		.cpu_ns = (int64_t)(stat.user_ticks + stat.system_ticks) * tick_ns,
		.system_ns = (int64_t)stat.system_ticks * tick_ns,
		.major_faults = (int64_t)stat.major_faults,
		.sleeps = proc_parse_field(status, "voluntary_ctxt_switches"),
		.reads = proc_parse_field(io, "syscr"),
		.writes = proc_parse_field(io, "syscw"),
		.read_bytes = proc_parse_field(io, "rchar"),
		.written_bytes = proc_parse_field(io, "wchar"),
	};
	return out->sleeps >= 0 && out->writes >= 0;
}

DIR *task_list(int directory)
{
	AUTO(close) int fd = openat(directory, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	DIR *listing = fd < 0 ? NULL : fdopendir(fd);
	if (listing)
		fd = -1;
	return listing;
}

pid_t task_next(DIR *listing)
{
	for (const struct dirent *entry; listing && (entry = readdir(listing));)
		if (entry->d_name[0] != '.')
			return (pid_t)strtol(entry->d_name, NULL, 10);
	return 0;
}

static pid_t find_live_once(int directory, struct proc_stat *stat)
{
	AUTO(closedir) DIR *listing = task_list(directory);
	if (!listing)
		return proc_is_shortage(errno) ? -1 : 0;
	for (pid_t tid; (tid = task_next(listing));) {
		char path[32], text[1024];
		snprintf(path, sizeof path, "%d/stat", tid);
		if (proc_read_at(directory, path, text, sizeof text) < 0 && proc_is_shortage(errno))
			return -1;
		if (proc_parse_stat(text, stat) && !stat->is_exiting)
			return tid;
	}
	return 0;
}

// A thread that execs takes over the leader's id, and one pass can miss it under both.
pid_t task_find_live(int directory, struct proc_stat *stat)
{
	pid_t tid = find_live_once(directory, stat);
	return tid ? tid : find_live_once(directory, stat);
}
