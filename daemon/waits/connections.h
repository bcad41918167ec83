// The waits of a process that no thread shows: an event loop's connections that are owed a reply,
// and the connections queued on a listening socket. They are read now and then, and stored as
// groups of tasks whose noun is "connection".
#pragma once
#include "daemon/runtimes/task_list.h"
#include "daemon/waits/peers.h"

// All zero is a process that has not been read.
struct connections {
	struct task_list list; // A group for each peer that owes a reply, and for each queue.
	struct peer only_peer; // If all the replies that are owed are owed by one.
	bool has_tasks; // Set by the owner. Then it is they that wait for replies.
	// The rest is private.
	VEC(struct listener {
		struct inet_socket inet; // Of a unix socket, only the inode.
		struct peer address;
	}) listeners;
	struct map inert; // Sockets that are neither clients nor listeners, and never will be.
	struct map backlogs; // What is known of the queues of peers on this machine.
	int64_t first_us, due_us, queues_us;
	int64_t refused_us, retry_us; // While the budget has no room for a first reading.
	bool has_run, has_connected;
};

// `has_run` says whether the process has since the last call. `tid` is any live thread.
void connections_read(struct connections *connections, struct peers *peers, pid_t tid, bool has_run,
		      int64_t now_us);
// When a reading is next of use though the process does not run, or INT64_MAX.
int64_t connections_due_us(const struct connections *connections);
void connections_clear(struct connections *connections);
