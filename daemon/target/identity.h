// Who a process is. Immutable once made, and shared between threads by reference count.
#pragma once
#include "common/selector.h"
#include <stdatomic.h>
#include <sys/types.h>

struct identity {
	atomic_int references;
	pid_t pid;
	uint64_t start_ticks; // Tells it from a later process with the same id.
	uint64_t image; // Differs after exec.
	pid_t parent_pid;
	uid_t uid;
	bool has_terminal;
	char *name;
	char *executable; // This and the rest may be NULL.
	char *command;
	char *cgroups; // See common/cgroups.h.
	char *pidfile; // The one by which it was found.
};

struct identity *identity_ref(struct identity *identity);
void identity_unref(struct identity *identity); // Accepts NULL.
DEFINE_AUTO(struct identity *, identity_unref)
int64_t identity_start_us(const struct identity *identity); // Since 1970.

// `stat` is that of its live thread `tid`, since the main thread may have exited.
struct proc_stat;
struct identity *identity_read(pid_t pid, uint64_t start_ticks, pid_t tid,
			       const struct proc_stat *stat, bool with_command);

// The command line as it may be stored: reduced, unless whole ones were asked for. Or NULL.
char *identity_read_command(pid_t tid);
// For all of pmpd. Takes over `patterns`, the --match selectors that must find the lines again.
void identity_configure_commands(bool whole, struct selectors patterns);
// For all of pmpd too. Takes over the selectors of --exclude.
void identity_configure_exclusions(struct selectors excluded);
// `tid` is a live thread of it. This may block.
bool identity_is_excluded(const struct identity *identity, pid_t tid);
char *identity_read_cgroups(pid_t tid); // Or NULL.
// Says which process a pidfile names now, for the identities that are read from here on.
void identity_note_pidfile(const char *path, pid_t pid, uint64_t start_ticks);
