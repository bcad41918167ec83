// What a runtime knows about the wait of one of its tasks, such as a goroutine.
#pragma once

// A rule about a frame overrides what is said here.
enum task_wait {
	// It may be for work, as on a channel, a queue, a condition or an event. So it is idle,
	// unless it is inside a request, or more and more tasks pile up in it.
	TASK_WAITING,
	TASK_RUNNING, // It is on its carrier, perhaps in a system call, or was preempted.
	TASK_READY, // It waits only for a carrier.
	TASK_IDLE, // It is known to wait for work, as in accept(), or is the runtime's own.
	TASK_SLEEPING, // Only for the time to pass.
	TASK_LOCK, // For a lock or a semaphore.
	TASK_RESULT, // For another task or a thread to finish. Servers do so for ever, too.
	// For a socket or a pipe. Its other end tells a reply, which is due, from the next request.
	TASK_READ,
	TASK_WRITE, // For room to write, or for a connection to be made.
	TASK_REPLY, // For the answer to something that it asked, which is known to be due.
	// For the first of several things, as in a select. Even a request may do so for ever.
	TASK_SELECT,
	TASK_QUEUED, // It is a connection that no worker has accepted yet.
	TASK_WAIT_COUNT,
};

// The noun, and the word for the wait, of the sockets that stand in for an event loop's tasks.
#define CONNECTION_NOUN "connection"

// As they are stored, and as rules know them.
static const char *const task_wait_names[TASK_WAIT_COUNT] = {
	[TASK_WAITING] = "event", [TASK_RUNNING] = "running", [TASK_READY] = "ready",
	[TASK_IDLE] = "work",     [TASK_SLEEPING] = "time",   [TASK_LOCK] = "lock",
	[TASK_RESULT] = "result", [TASK_READ] = "input",      [TASK_WRITE] = "output",
	[TASK_REPLY] = "reply",   [TASK_SELECT] = "select",   [TASK_QUEUED] = "queued",
};
