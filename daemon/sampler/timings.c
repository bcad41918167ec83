#include "daemon/sampler/timings.h"
#include <sys/param.h>

#define LONGEST_DELAY_US MINUTE_US
enum {
	DELAY_PARTS = 8, // A young recording has little else to go by.
	MOST_BARS = 4096,
};

void timings_flush(struct timings *timings, const struct tick *tick, int64_t watched_us)
{
	durations_move(&timings->finished, &timings->exited);
	durations_move(&timings->exited, &timings->exiting);
	int64_t delay_us = MIN((tick->now_us - watched_us) / DELAY_PARTS, LONGEST_DELAY_US);
	if (tick->now_us - timings->sent_us < delay_us && timings->finished.bars.count < MOST_BARS)
		return;
	batch_add_durations(tick->batch, tick->identity, &timings->finished);
	timings->sent_us = tick->now_us;
}

void timings_end(struct timings *timings, const struct tick *tick)
{
	batch_add_durations(tick->batch, tick->identity, &timings->finished);
	timings_clear(timings);
}

void timings_clear(struct timings *timings)
{
	durations_clear(&timings->finished);
	durations_clear(&timings->exiting);
	durations_clear(&timings->exited);
}
