// What the kernel says a thread is doing.
#pragma once
#include "daemon/target/task.h"

enum state_kind {
	STATE_RUNNING, // On a CPU, or waiting for one.
	STATE_SLEEPING,
	STATE_DISK, // Uninterruptible.
	STATE_STOPPED,
	STATE_TRACED,
	STATE_FROZEN,
	STATE_TASK, // It is no thread, but a runtime's task that is waiting.
};

// Why a running thread has no CPU.
enum queue {
	QUEUE_NONE,
	QUEUE_CROWDED, // Others have the CPUs that it may use.
	QUEUE_THROTTLED, // Its cgroup has used up its quota.
};

// The other end of a wait on a file, or on a connection that this process made.
struct peer {
	char address[67]; // Or path, whose start may be cut.
	char name[32]; // The program or unit that is there, if it is on this machine.
	bool asked; // It has been sent something, and has not answered.
};

// Unused bytes are zero, so states can be hashed and compared as memory.
struct state {
	enum state_kind kind;
	char syscall[24];
	char wchan[40];
	char object[12]; // The kind of thing waited for.
	enum queue queued; // Only in samples.
	struct peer peer;
};

const char *state_kind_name(enum state_kind kind);
enum state_kind state_kind_of(char letter); // The letter in /proc/PID/stat.

// Fills in `syscall`. `before` is as below, or NULL.
void state_name_syscall(long number, const struct state *before, struct state *out);
// Describes a thread that is not running. `before` is its previous state, if it has the same stack.
void state_read(struct task *task, enum state_kind kind, const struct proc_syscall *call,
		const struct state *before, struct state *out);

// The file that says whether a process is in a frozen version 1 cgroup, whose threads show no sign
// of it. NULL if it cannot be frozen that way.
char *state_find_freezer(pid_t pid);
bool state_is_frozen(const char *freezer);
