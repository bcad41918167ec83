// Finds out about a thread what its stack does not show. A request is made after one look, and its
// results are read at the next. Both are plain data, so whoever decides on them needs no I/O.
#pragma once
#include "daemon/arch/registers.h"
#include "daemon/capture/attempts.h"
#include "daemon/capture/call_sites.h"
#include "daemon/capture/route.h"
#include "daemon/capture/stores.h"

// In rising order of priority, for when there are too few.
enum breakpoint_use {
	BREAKPOINT_FREE,
	BREAKPOINT_STORE, // Shows whether the thread makes the store at `address`.
	BREAKPOINT_WAKE, // These three give the result of the call that ends at `address`, if any.
	BREAKPOINT_WORK,
	BREAKPOINT_SOCKET,
	BREAKPOINT_ATTEMPTS, // Gives the `attempts` of the system call that ends at `address`.
	BREAKPOINT_STATE, // Gives a hash of the registers and the stack at `address`.
	BREAKPOINT_CALL, // Fires if the call that returns to `address` is made again.
	BREAKPOINT_USES,
};

// A hardware breakpoint. It fires once, and never stops the thread.
struct breakpoint {
	enum breakpoint_use use;
	uint64_t address;
	int64_t set_us;
	size_t stack_bytes; // STATE, WORK: how much of the stack to take.
	bool only_connects; // ATTEMPTS: if other calls end there too, they do not count.
	size_t call; // CALL: its index from the outermost.
	uint64_t callee_pc; // CALL: somewhere in the function that it called.
	uint64_t caller_fp; // CALL: if not 0, it fires instead when the call returns to this frame.
	int64_t read_us; // CALL: it need not be read before then, if the thread is running.
};

struct probe_request {
	struct breakpoint breakpoints[ARCH_BREAKPOINTS]; // One that is left as it was stays armed.
	uint64_t state_end; // A state takes in the stack up to this address.
	bool sample_state, voluntary_switches, library_sites, hidden_state; // See the results.
	struct quiet_stretch quiet; // It may justify the stop for `hidden_state`.
	// Places in a loop. While the first is not 0, its stores are compared with each STATE.
	uint64_t store_roots[STORE_ROOTS];
	bool look_closely; // For `sampled_sites` of a thread that runs only briefly.
};

struct breakpoint_result {
	// After any but the first, the breakpoint is gone.
	enum {
		BREAKPOINT_SILENT,
		BREAKPOINT_FIRED,
		BREAKPOINT_NO_PLACE,
		BREAKPOINT_SWAMPED, // Other calls kept returning there, so nothing is known.
		BREAKPOINT_REFUSED
	} outcome;
	int64_t value;
	uint64_t sp;
	uint64_t return_address; // WORK: if a function starts at the address.
	bool idles; // STATE: it was the same at the very next pass.
};

struct probe_results {
	struct breakpoint_result breakpoints[ARCH_BREAKPOINTS];
	int64_t io_bytes; // Read and written so far, which leaves out send() and recv().
	bool in_socket_call; // It is running, in what may be a send() or a recv().
	int64_t call_result; // Positive if that is seen to move data.
	struct call_sites
		sampled_sites; // Where samples have found it in a call that attempts.h knows.
	bool samples_see_kernel; // Otherwise there are none.

	// The rest are zero unless they were asked for and could be had.
	bool has_switches;
	int64_t voluntary_switches;
	// Hashes, each taken only if the thread has run since the last of its kind.
	uint32_t sample_state; // As a breakpoint would give it, but of the look's own capture.
	uint64_t hidden_state; // Of the vector registers and the red zone, which takes a stop.
	struct call_sites socket_sites, accept_sites; // Of the first, the senders come first.
	struct call_sites attempt_sites; // Those of connect() come first.
	uint64_t connect_result_site; // Of getsockopt().
	bool has_library_sites, looked_closely;
	struct attempts attempts;
	enum movement movement;
	uint64_t store_to_try;
};

struct capture;
struct space;
struct task;

// One thread's. All zero is empty.
struct probes {
	struct probe_request request;
	struct event *events[ARCH_BREAKPOINTS];
	struct event *close_look;
	struct stores *stores;
	uint8_t failures[ARCH_BREAKPOINTS]; // The outcome of each that could not be set.
	bool has_armed; // A breakpoint, ever.
	struct attempt_watch attempts;
	int64_t last_result; // The last positive one that a sample showed.
	uint64_t hidden_state;
	uint64_t sample_due_ns, stop_due_ns; // The CPU time by which it has certainly moved on.
};

// Answers the last request. `running` is the look's capture, or NULL if the thread is asleep.
void probes_read(struct probes *probes, struct task *task, const struct space *space,
		 const struct capture *running, int64_t now_us, uint64_t cpu_ns,
		 struct probe_results *out);
// Sets and removes breakpoints to suit a new request. False if one was refused.
bool probes_set(struct probes *probes, const struct task *task, const struct space *space,
		const struct probe_request *request);
// Whether a thread may be stopped is the caller's decision. If it does stop it, it passes on the
// capture's hidden_hash.
bool probes_want_stop(const struct probes *probes, uint64_t cpu_ns);
void probes_add_stop(struct probes *probes, struct task *task, uint64_t hidden_hash);
void probes_clear(struct probes *probes);
