// What a runtime knows about the wait of one of its tasks, such as a goroutine.
#pragma once
#include <stdbool.h>

// Stored by number, so new kinds go last. A rule about a frame overrides what is said here.
enum task_wait {
	// It may be for work, as on a channel, a queue, a condition or an event. So it is idle,
	// unless it is inside a request, or more and more tasks pile up in it.
	TASK_WAITING,
	TASK_RUNNING, // It is on its carrier, perhaps in a system call.
	TASK_READY, // It waits only for a carrier.
	TASK_IDLE, // It is known to wait for work, as in accept(), or is the runtime's own.
	TASK_SLEEPING, // Only for the time to pass.
	TASK_LOCK, // For a lock or a semaphore.
	TASK_RESULT, // For another task or a thread to finish. Servers do so for ever, too.
	// For a socket or a pipe. Its other end tells a reply, which is due, from the next request.
	TASK_READ,
	TASK_WRITE, // For room to write, or for a connection to be made.
	TASK_REPLY, // For the answer to something that it asked, which is known to be due.
	TASK_WAIT_COUNT,
};
