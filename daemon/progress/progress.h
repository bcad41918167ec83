// Turns the observations of one thread into facts. It does no I/O and reads no clock.
#pragma once
#include "daemon/progress/durations.h"
#include "daemon/progress/observation.h"

struct progress;

struct progress *progress_new(void);
void progress_free(struct progress *progress); // Accepts NULL.
// A long sleeper's can be kept in a fifth of the room. Each of these frees its argument.
uint8_t *progress_pack(struct progress *progress);
struct progress *progress_unpack(uint8_t *packed);

// Returns what to find out for the next observation. That is valid until the next step.
const struct probe_request *progress_step(struct progress *progress,
					  const struct observation *seen);
// After a step, counts the calls and the wait that it ended. `after_us` is the last moment at which
// the observation before is known to have held, or 0.
void progress_count(struct progress *progress, const struct observation *seen, int64_t after_us,
		    struct durations *out);
// The same for all that was open when the thread exited.
void progress_count_exit(struct progress *progress, int64_t now_us, struct durations *out);
// Nothing was observed for a while. What still holds afterwards is only suspected of that time.
void progress_note_gap(struct progress *progress, int64_t now_us);

// What holds, of that which began by `latest_us`. Release it with facts_clear().
struct facts progress_facts(const struct progress *progress, int64_t latest_us);
// When the facts last taken stopped being true, if they are worth keeping; or 0. Resets it.
int64_t progress_take_episode_end(struct progress *progress);
// How long after the start of a spin its repeat_fact may start.
int64_t progress_repeat_latency_us(double rate_hz);
