#include "daemon/record/backlog.h"
#include "common/background.h"

enum {
	MAX_BATCHES = 60,
	MAX_RECORDS = 30000, // Each may keep a stack alive.
};

struct backlog {
	pthread_mutex_t mutex;
	struct batch *ring[MAX_BATCHES];
	size_t first, count, records;
	int64_t newest_run, broken_run; // By their start_mono_us.
	int64_t dropped;
	bool needs_new_run;
};

struct backlog *backlog_new(void)
{
	struct backlog *backlog = NEW(struct backlog);
	pthread_mutex_init(&backlog->mutex, NULL);
	return backlog;
}

static size_t records_in(const struct batch *batch)
{
	return batch->threads.count + batch->samples.count + batch->spans.count;
}

static struct batch *take_first(struct backlog *backlog)
{
	struct batch *batch = backlog->ring[backlog->first];
	backlog->first = (backlog->first + 1) % MAX_BATCHES;
	backlog->count--;
	backlog->records -= records_in(batch);
	return batch;
}

void backlog_free(struct backlog *backlog)
{
	while (backlog && backlog->count)
		batch_free(take_first(backlog));
	free(backlog);
}

static int64_t samples_in(const struct batch *batch)
{
	int64_t count = 0;
	FOR_EACH(sample, &batch->samples)
		if (sample->state.kind != STATE_TASK)
			count += sample->n;
	return count;
}

static void discard(struct backlog *backlog, struct batch *batch)
{
	backlog->dropped += samples_in(batch);
	batch_free(batch);
}

static bool is_full(const struct backlog *backlog)
{
	// One batch of a huge target may pass the limit by itself.
	return backlog->count == MAX_BATCHES ||
	       (backlog->count > 2 && backlog->records > MAX_RECORDS);
}

void backlog_add(struct backlog *backlog, struct batch *batch)
{
	LOCK_SCOPE(&backlog->mutex);
	backlog->newest_run = batch->run.start_mono_us;
	if (is_full(backlog))
		backlog->broken_run = backlog->newest_run;
	if (backlog->broken_run == backlog->newest_run) {
		// A new run is of use only once there is room for it.
		backlog->needs_new_run |= !is_full(backlog) && !batch->ends_run;
		discard(backlog, batch);
		return;
	}
	backlog->needs_new_run = false;
	backlog->ring[(backlog->first + backlog->count++) % MAX_BATCHES] = batch;
	backlog->records += records_in(batch);
}

const struct batch *backlog_peek(struct backlog *backlog)
{
	LOCK_SCOPE(&backlog->mutex);
	return backlog->count ? backlog->ring[backlog->first] : NULL;
}

void backlog_pop(struct backlog *backlog)
{
	// Freeing can unload a module, which the sampler must not have to wait for.
	AUTO(batch_free) struct batch *batch = NULL;
	LOCK_SCOPE(&backlog->mutex);
	batch = take_first(backlog);
}

void backlog_drop(struct backlog *backlog)
{
	LOCK_SCOPE(&backlog->mutex);
	while (backlog->count)
		discard(backlog, take_first(backlog));
	backlog->broken_run = backlog->newest_run;
	backlog->needs_new_run = true;
}

bool backlog_needs_new_run(struct backlog *backlog)
{
	LOCK_SCOPE(&backlog->mutex);
	bool needed = backlog->needs_new_run;
	backlog->needs_new_run = false;
	return needed;
}

int64_t backlog_waiting(struct backlog *backlog)
{
	LOCK_SCOPE(&backlog->mutex);
	int64_t count = 0;
	for (size_t i = 0; i < backlog->count; i++)
		count += samples_in(backlog->ring[(backlog->first + i) % MAX_BATCHES]);
	return count;
}

int64_t backlog_dropped(struct backlog *backlog)
{
	LOCK_SCOPE(&backlog->mutex);
	return backlog->dropped;
}
