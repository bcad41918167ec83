// Stores batches and has their addresses named, in the background.
// The sampler's calls never wait for sqlite or for the symbol worker.
#pragma once
#include "common/error.h"
#include "daemon/record/batch.h"
#include "daemon/record/retention.h"
#include "daemon/symbols/symbolizer.h"

struct recorder;

struct recorder_options {
	const char *path;
	struct symbolizer_options symbols;
	struct retention retention;
	bool skips_idle_names; // Even at the end. See idle_names.h.
	bool finishes_upkeep; // Closing waits for it, or a series of short runs would never get it
			      // done.
};

// Opens or creates the database. Its threads start with every signal blocked.
MUST_USE struct error *recorder_open(const struct recorder_options *options, struct recorder **out);
// Stores and names everything submitted, then frees the recorder.
MUST_USE struct error *recorder_close(struct recorder *recorder);

void recorder_set_retention(struct recorder *recorder, const struct retention *retention);

struct target_states {
	struct target_state {
		char *name;
		pid_t pid; // One of its processes, or 0 if it is down.
	} * items;
	size_t count, capacity;
};

// These two are stored with the batches that follow. The first takes `states`.
void recorder_set_targets(struct recorder *recorder, struct target_states states);
// The COMMAND has run for as long as it may.
void recorder_note_timeout(struct recorder *recorder, int64_t timeout_us);
// Marks the run as one of the whole host, but for so many processes. -1 if it is not.
void recorder_note_host(struct recorder *recorder, int64_t uninspected);

// Takes `batch`.
void recorder_submit(struct recorder *recorder, struct batch *batch);
// Says that `stack` will be in a batch. For a new database, the symbol worker then gets ready while
// the sampler reads the other threads. Only one thread may call it at a time.
void recorder_foresee(struct recorder *recorder, const struct stack *stack);
// Has the symbol worker answer scopes, until the recorder is closed.
struct describer recorder_describer(struct recorder *recorder);
// True once after batches were dropped or the database was replaced. The sampler then starts a
// new run, which repeats everything that is still open.
bool recorder_needs_new_run(struct recorder *recorder);

// Takes the lock that keeps two pmpd from recording one process. False if another has it.
bool recorder_claim(struct recorder *recorder, pid_t pid);
void recorder_release(struct recorder *recorder, pid_t pid);

// Reads what an earlier pmpd knew about the process. This waits for sqlite.
void recorder_recall(struct recorder *recorder, const struct identity *process,
		     struct earlier_threads *out);
