// Reads the groups of tasks that a process had.
#pragma once
#include "cli/query/stored_facts.h"

// A group, with a stand-in for the thread that it lacks, whose tid is task_tid() of the oldest.
struct stored_task {
	struct task_group group;
	const struct thread *thread;
	int64_t ended_us; // Or 0.
	struct wait wait;
};

struct stored_tasks {
	struct stored_task *items;
	size_t count, capacity;
};

// Appends those that pass the query's filters, and either held at `at_us` or ended between
// `since_us` and then. They belong to the catalog.
MUST_USE struct error *stored_tasks_load(struct lookup *lookup, struct catalog *catalog,
					 const struct query *query, int64_t process,
					 int64_t since_us, int64_t at_us, struct stored_tasks *out);
// The same as subjects, with what they wait for as their ends.
MUST_USE struct error *stored_tasks_add_subjects(const struct facts_request *request);

// Connections that no worker has accepted yet.
struct queues {
	struct queue {
		const struct process *process; // One of those that listen.
		const char *address;
		int64_t count;
	} * items;
	size_t count, capacity;
};

// Adds those of the request's process, if it is present and its last reading is not in the future.
MUST_USE struct error *stored_tasks_add_queues(const struct facts_request *request,
					       struct queues *out);
