#include "daemon/select/census.h"
#include "common/clock.h"
#include "daemon/target/identity.h"
#include <dirent.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <string.h>

enum {
	// In /proc, a process's position is its id plus a little more than this.
	FIRST_PROCESS_POSITION = 256,
	KERNEL_NAME_LENGTH = 15,
	MOST_GENERATIONS = 1024,
};

_Atomic pid_t census_command;
_Atomic int64_t census_target_ran_us;

void census_list(pid_t from, struct census *out)
{
	DIR *proc = opendir("/proc");
	if (!proc)
		return;
	if (from > 0)
		seekdir(proc, FIRST_PROCESS_POSITION + from);
	for (const struct dirent *entry; (entry = readdir(proc));) {
		pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
		if (pid > 0 && pid >= from)
			PUSH(out, (struct census_entry){ pid, entry->d_ino });
	}
	closedir(proc);
}

pid_t census_last_pid(void)
{
	char text[128];
	// It is read up to 66 times a second, and to open it costs more than that.
	static atomic_int fd = -1;
	if (fd < 0)
		fd = open("/proc/loadavg", O_RDONLY | O_CLOEXEC);
	proc_pread(fd, text, sizeof text);
	const char *last = strrchr(text, ' ');
	return last ? (pid_t)strtol(last, NULL, 10) : 0;
}

int64_t census_age_us(uint64_t start_ticks)
{
	return clock_us(CLOCK_BOOTTIME) - (int64_t)start_ticks * (SECOND_US / sysconf(_SC_CLK_TCK));
}

struct boot_id census_boot_id(void)
{
	struct boot_id boot;
	if (proc_read_at(AT_FDCWD, "/proc/sys/kernel/random/boot_id", boot.text,
			 sizeof boot.text) <= 0)
		return (struct boot_id){ "unknown" };
	boot.text[strcspn(boot.text, "\n")] = '\0';
	return boot;
}

bool census_read_stat(pid_t pid, struct proc_stat *out)
{
	return proc_read_stat(pid, pid, out);
}

bool census_descends_from(pid_t pid, pid_t ancestor)
{
	struct proc_stat stat = { .parent_pid = pid };
	for (int i = 0; i < MOST_GENERATIONS && census_read_stat(stat.parent_pid, &stat); i++)
		if (stat.parent_pid == ancestor)
			return true;
	return false;
}

// The kernel does not say who is a subreaper. But a process that did not begin its session has it
// from the one that forked it.
bool census_is_adopted(pid_t pid, const struct proc_stat *stat)
{
	if (stat->parent_pid == getpid())
		return census_command && pid != census_command;
	pid_t session = getsid(pid);
	return session > 0 && session != pid && stat->parent_pid &&
	       session != getsid(stat->parent_pid);
}

bool candidate_read(pid_t pid, unsigned kinds, struct candidate *out)
{
	*out = (struct candidate){ 0 };
	if (!census_read_stat(pid, &out->stat))
		return false;
	if (out->stat.is_kernel) {
		out->kernel_wait = out->stat.state == 'D' ? proc_read_kernel_wait(pid) : 0;
		return true;
	}
	bool by_name = kinds & 1 << SELECT_NAME;
	if (by_name)
		out->executable = proc_read_link(pid, "exe");
	if (kinds & 1 << SELECT_MATCH || (by_name && strlen(out->stat.name) == KERNEL_NAME_LENGTH))
		out->command = proc_read_command(pid);
	if (kinds & SELECT_BY_CGROUPS)
		out->cgroups = identity_read_cgroups(pid);
	return true;
}

void candidate_clear(struct candidate *candidate)
{
	free(candidate->executable);
	free(candidate->command);
	free(candidate->cgroups);
}
