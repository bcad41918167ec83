// Turns a batch into rows.
#pragma once
#include "daemon/record/ids.h"

// How far a run has been stored. All zero at first. Go back to a copy if the transaction fails.
struct rows_position {
	struct run run;
	int64_t run_id;
	int64_t bucket_id, bucket_start_us, bucket_bytes;
	int64_t counters[COUNTER_COUNT];
};

// Within a transaction. A bucket ends early once it has taken `step_bytes`, and past that much in
// one batch, a sample with a new stack keeps only its innermost frame.
void rows_store(struct writer *writer, struct ids *ids, struct rows_position *position,
		const struct batch *batch, int64_t step_bytes);
