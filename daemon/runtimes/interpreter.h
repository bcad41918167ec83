// Reading an interpreter's frames while it runs, and putting them among the native ones.
//
// Nothing stops the thread, so two things can go wrong. A reading can be torn, and give a function
// the callee of another. So the pages of the innermost frames are copied twice in one system call,
// and only the calls that both copies show are kept. And the reading is of a later instant than the
// native stack. The reading is then the sample, since its instant favours no code, and native calls
// are shown inside it only if the thread is seen not to have moved on in between.
//
// A thread that waits for a CPU is captured only once it has one, and by the time that capture is
// collected the work that it waited to do may be over. So it is also read while it waits, and that
// reading is the sample if it has moved on.
#pragma once
#include "daemon/runtimes/loops.h"
#include "daemon/runtimes/provider.h"

// An interpreter in one process.
struct interpreter {
	const struct provider *provider;
	void *self;
	struct module *module;
	struct label *short_calls;
};

// One of its threads. All zero is empty.
struct interpreter_thread {
	bool native_only; // Its last stack was whole, and had no evaluator.
	uint64_t place_before; // Where it was just before its capture, or 0.
	struct chain noted; // Its calls while its capture was still to come, or empty.
	unsigned failures; // Of readings, in a row.
	struct loops loops;
};

// What is known of the instant that a view shows.
struct moment {
	const struct capture *capture; // NULL if no native stack could be had.
	const struct proc_syscall *call; // NULL if the thread is running.
	bool still; // It has not run since the capture, and will not while it is read.
};

// Notes where a running thread is, just before a capture. False if it has no interpreted calls.
bool interpreter_prepare(const struct interpreter *interpreter, struct host *host,
			 struct interpreter_thread *thread);
// Keeps a reading of a thread whose capture has not come in time.
void interpreter_note(const struct interpreter *interpreter, struct host *host,
		      struct interpreter_thread *thread);
// Reads the thread's calls into the view, and moves those that it borrows from to `keep`. False if
// that failed and is likely to work next time.
bool interpreter_read(const struct interpreter *interpreter, struct host *host,
		      struct interpreter_thread *thread, const struct moment *moment,
		      struct view *view, struct chain *keep);
