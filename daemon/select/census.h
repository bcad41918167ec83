// The cheap ways to learn what is running, for choosing targets.
#pragma once
#include "common/alloc.h"
#include "common/selector.h"
#include "daemon/target/procfs.h"

struct census_entry {
	pid_t pid;
	uint64_t inode; // Changes when the id is reused, and sometimes for no reason.
};

struct census {
	struct census_entry *items;
	size_t count, capacity;
};

// Appends the processes whose ids are `from` or higher, at a cost that follows their number.
void census_list(pid_t from, struct census *out);
// The id given out most recently, or 0.
pid_t census_last_pid(void);
// How long ago a process with this start time began.
int64_t census_age_us(uint64_t start_ticks);

struct boot_id {
	char text[40];
};

struct boot_id census_boot_id(void);

// What selectors look at.
struct candidate {
	struct proc_stat stat;
	char *executable, *command, *cgroups;
	uint64_t kernel_wait; // See proc_read_kernel_wait().
};

bool census_read_stat(pid_t pid, struct proc_stat *out);
// Whether `ancestor` is its parent, or its parent's parent, and so on.
bool census_descends_from(pid_t pid, pid_t ancestor);
// The COMMAND that pmpd has started, or 0. Any other new child is one that it has adopted.
extern _Atomic pid_t census_command;
// When the sampler last saw one of its processes run.
extern _Atomic int64_t census_target_ran_us;
// Whether its parent is known not to be the process that forked it.
bool census_is_adopted(pid_t pid, const struct proc_stat *stat);

// Reads only what selectors of these kinds (a bit for each) need. False if the process is gone.
bool candidate_read(pid_t pid, unsigned kinds, struct candidate *out);
void candidate_clear(struct candidate *candidate);
