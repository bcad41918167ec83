#include "daemon/target/procfs.h"
#include "common/alloc.h"
#include "common/clock.h"
#include "common/cmdline.h"
#include "common/hash.h"
#include "common/text.h"
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/uio.h>

enum {
	SPARE_DESCRIPTORS = 64,
	DEEPEST_PATH = 128,
	MOST_LINKS = 40,
	PF_EXITING = 0x4,
	PF_KTHREAD = 0x200000,
};

ssize_t proc_pread(int fd, char *buffer, size_t size)
{
	ssize_t length = pread(fd, buffer, size - 1, 0);
	buffer[length < 0 ? 0 : length] = '\0';
	return length;
}

ssize_t proc_read_at(int directory, const char *path, char *buffer, size_t size)
{
	buffer[0] = '\0';
	AUTO(close) int fd = openat(directory, path, O_RDONLY | O_CLOEXEC);
	return fd < 0 ? -1 : proc_pread(fd, buffer, size);
}

long proc_read_sysctl(const char *name)
{
	char text[32];
	AUTO(free) char *path = xasprintf("/proc/sys/%s", name);
	proc_read_at(AT_FDCWD, path, text, sizeof text);
	return strtol(text, NULL, 10);
}

char *proc_read_all(pid_t id, const char *name, size_t *length)
{
	AUTO(free) char *path = xasprintf("/proc/%d/%s", id, name);
	AUTO(close) int fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return NULL;
	size_t used = 0, size = 8192;
	AUTO(free) char *text = xmalloc(size);
	for (ssize_t got; (got = read(fd, text + used, size - used - 1));) {
		if (got < 0)
			return NULL;
		used += got;
		if (size - used < 4097)
			text = xreallocarray(text, size *= 2, 1);
	}
	text[used] = '\0';
	if (length)
		*length = used;
	return TAKE(text);
}

char *proc_read_link(pid_t id, const char *name, ...)
{
	char path[128], target[PATH_MAX + 16];
	int prefix = snprintf(path, sizeof path, "/proc/%d/", id);
	va_list args;
	va_start(args, name);
	vsnprintf(path + prefix, sizeof path - prefix, name, args);
	va_end(args);
	ssize_t length = readlink(path, target, sizeof target);
	return length < 0 ? NULL : xstrndup(target, length);
}

char *proc_read_arguments(pid_t id, size_t *length)
{
	char path[32];
	AUTO(free) char *text = xmalloc(LONGEST_COMMAND + 1);
	snprintf(path, sizeof path, "/proc/%d/cmdline", id);
	ssize_t size = proc_read_at(AT_FDCWD, path, text, LONGEST_COMMAND + 1);
	*length = size > 0 ? size : 0;
	return *length ? TAKE(text) : NULL;
}

char *proc_read_command(pid_t id)
{
	size_t length;
	AUTO(free) char *arguments = proc_read_arguments(id, &length);
	AUTO(free) char *joined = arguments ? cmdline_join(arguments, length) : NULL;
	return joined && *joined ? text_cut(joined, LONGEST_COMMAND) : NULL;
}

size_t proc_read_memory(pid_t id, uint64_t address, void *buffer, size_t size)
{
	// The manual denies it, but a read stops short at the end of a mapping. In case that ever
	// changes, the first page is a piece of its own.
	size_t first = 4096 - address % 4096;
	first = first < size ? first : size;
	struct iovec local = { buffer, size };
	struct iovec remote[] = { { (void *)address, first },
				  { (void *)(address + first), size - first } };
	ssize_t got = process_vm_readv(id, &local, 1, remote, 2, 0);
	return got < 0 ? 0 : got;
}

// This is openat2's RESOLVE_IN_ROOT, which the sandbox cannot allow. ".." goes back to a folder
// that is still open, so not even a rename in the meantime leads out of the root.
int proc_locate(pid_t id, const char *path, int flags)
{
	AUTO(free) char *root = xasprintf("/proc/%d/root", id);
	AUTO(free) char *names = xstrdup(path);
	int opened[DEEPEST_PATH] = { open(root, O_PATH | O_DIRECTORY | O_CLOEXEC) };
	int depth = 0, links = 0;
	for (char *rest = names; rest && opened[depth] >= 0;) {
		const char *name = strsep(&rest, "/");
		if (!strcmp(name, "..") && depth)
			close(opened[depth--]);
		if (!*name || !strcmp(name, ".") || !strcmp(name, ".."))
			continue;
		if (depth + 1 == DEEPEST_PATH || links > MOST_LINKS) {
			close_auto(&opened[depth]);
			errno = ELOOP;
			break;
		}
		opened[depth + 1] = openat(opened[depth], name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
		char link[PATH_MAX];
		if (opened[++depth] < 0 || (!rest && flags & O_NOFOLLOW))
			break;
		int length = (int)readlinkat(opened[depth], "", link, sizeof link);
		if (length <= 0)
			continue;
		links++;
		do
			close(opened[depth--]);
		while (depth && *link == '/');
		AUTO(free) char *old = names;
		rest = names =
			xasprintf("%.*s%s%s", length, link, rest ? "/" : "", rest ? rest : "");
	}
	for (int i = 0; i < depth; i++)
		close(opened[i]);
	return opened[depth];
}

struct proc_ids proc_read_ids(pid_t tid)
{
	AUTO(free) char *status = proc_read_all(tid, "status", NULL);
	char *text = (char *)proc_find_field(status, "NSpid");
	struct proc_ids ids = { 0 };
	while (text && *text == '\t' && ids.count < (int)ARRAY_SIZE(ids.items))
		ids.items[ids.count++] = (pid_t)strtol(text, &text, 10);
	return ids;
}

bool proc_is_shortage(int code)
{
	return code == EMFILE || code == ENFILE || code == ENOMEM;
}

// The kernel hands out the lowest free number, so every one below it is in use.
bool proc_may_keep(int fd)
{
	// The limit can be changed from outside, but a first look asks thousands of times.
	static _Thread_local struct rlimit limit = { RLIM_INFINITY };
	static _Thread_local int64_t read_us;
	int64_t now_us = clock_us(CLOCK_MONOTONIC_COARSE);
	if (now_us != read_us && !getrlimit(RLIMIT_NOFILE, &limit))
		read_us = now_us;
	if ((rlim_t)fd + SPARE_DESCRIPTORS < limit.rlim_cur || (rlim_t)fd < limit.rlim_cur / 2)
		return true;
	errno = EMFILE;
	return false;
}

uint64_t proc_read_kernel_wait(pid_t pid)
{
	struct proc_stat stat;
	struct proc_schedstat counts = { 0 };
	if (!proc_read_stat(pid, pid, &stat) || stat.state != 'D')
		return 0;
	AUTO(free) char *text = proc_read_all(pid, "schedstat", NULL);
	return text && proc_parse_schedstat(text, &counts) ? counts.switches : 0;
}

// strtoull() takes several times as long, and this is done for every field of every sample.
static uint64_t take_number(const char **cursor)
{
	const char *next = *cursor + (**cursor == ' ');
	bool is_negative = *next == '-';
	uint64_t value = 0;
	for (next += is_negative; *next >= '0' && *next <= '9'; next++)
		value = 10 * value + (uint64_t)(*next - '0');
	*cursor = next;
	return is_negative ? -value : value;
}

bool proc_parse_stat(const char *text, struct proc_stat *out)
{
	// The name is raw, and may itself contain parentheses.
	const char *open = strchr(text, '('), *close = strrchr(text, ')');
	if (!open || !close || close < open || close[1] != ' ' || !close[2])
		return false;
	*out = (struct proc_stat){ .state = close[2] };
	memcpy(out->name, open + 1, MIN((size_t)(close - open - 1), sizeof out->name - 1));

	uint64_t field[40] = { 0 }; // Numbered as in proc(5).
	const char *next = close + 3;
	for (size_t i = 4; i < ARRAY_SIZE(field); i++)
		field[i] = take_number(&next);
	out->parent_pid = (pid_t)field[4];
	out->is_kernel = field[9] & PF_KTHREAD;
	out->is_exiting = (field[9] & PF_EXITING) || out->state == 'Z' || out->state == 'X';
	out->has_terminal = field[7];
	out->is_job = field[7] && field[5] != field[6];
	out->major_faults = field[12];
	out->user_ticks = field[14];
	out->system_ticks = field[15];
	out->children_user_ticks = field[16];
	out->children_system_ticks = field[17];
	out->start_ticks = field[22];
	out->is_real_time = (int64_t)field[18] < 0;
	out->cpu = (unsigned)field[39];
	out->caught_signals = (uint32_t)field[34];
	out->denied = field[26] == 1;
	if (field[26] > 1 && field[27] && field[28]) // Where the code and the stack begin and end.
		out->image = hash_bytes(0, &field[26], 3 * sizeof *field) >> 1 | 1;
	return true;
}

bool proc_read_stat(pid_t pid, pid_t tid, struct proc_stat *out)
{
	char path[48], text[1024];
	snprintf(path, sizeof path, "/proc/%d/task/%d/stat", pid, tid);
	return proc_read_at(AT_FDCWD, path, text, sizeof text) > 0 && proc_parse_stat(text, out);
}

bool proc_parse_schedstat(const char *text, struct proc_schedstat *out)
{
	uint64_t field[3];
	for (size_t i = 0; i < ARRAY_SIZE(field); i++) {
		char *end;
		field[i] = strtoull(text, &end, 10);
		if (end == text)
			return false;
		text = end;
	}
	*out = (struct proc_schedstat){ field[0], field[2], field[1] };
	return true;
}

bool proc_parse_syscall(const char *text, struct proc_syscall *out)
{
	char *next;
	*out = (struct proc_syscall){ .number = strtol(text, &next, 10) };
	if (next == text)
		return false;
	for (size_t i = 0; out->number >= 0 && i < ARRAY_SIZE(out->arguments); i++)
		out->arguments[i] = strtoull(next, &next, 16);
	out->sp = strtoull(next, &next, 16);
	out->pc = strtoull(next, &next, 16);
	return true;
}

const char *proc_find_field(const char *text, const char *key)
{
	size_t length = strlen(key);
	for (const char *line = text; line; line = strchr(line, '\n')) {
		line += *line == '\n';
		if (!strncmp(line, key, length) && line[length] == ':')
			return line + length + 1;
	}
	return NULL;
}

int64_t proc_parse_field(const char *text, const char *key)
{
	const char *value = proc_find_field(text, key);
	return value ? strtoll(value, NULL, 10) : -1;
}
