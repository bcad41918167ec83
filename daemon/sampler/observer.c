#include "daemon/sampler/observer.h"

// False if there has been no look.
static bool unpack(struct observer *observer)
{
	if (observer->packed)
		observer->progress = progress_unpack(TAKE(observer->packed));
	return observer->progress;
}

void observer_rest(struct observer *observer)
{
	if (observer->progress)
		observer->packed = progress_pack(TAKE(observer->progress));
}

bool observer_look(struct observer *observer, struct observation *seen, struct task *task,
		   const struct space *space, const struct capture *capture,
		   const struct trace *trace, const struct view *view)
{
	if (unpack(observer)) {
		seen->earlier = NULL;
	} else {
		observer->progress = progress_new();
		observer->probes.request.voluntary_switches = seen->earlier && !seen->call;
	}
	seen->frames = view->frames.items;
	seen->frame_count = view->frames.count;
	seen->interpreted = view->interpreted;
	seen->left_out = trace->left_out;
	seen->complete = trace->complete;
	seen->copy_too_short = trace->copy_too_short;
	seen->pc = capture->registers.value[REGISTER_PC];
	seen->sp = capture->registers.value[REGISTER_SP];
	seen->stack_copy = capture->ranges[0].bytes;
	seen->stack_copy_size = capture->ranges[0].size;
	const struct capture *running = !seen->call && trace->frames.count ? capture : NULL;
	probes_read(&observer->probes, task, space, running, seen->now_us, seen->counts.cpu_ns,
		    &seen->probes);
	observer->io_bytes = seen->probes.io_bytes;
	return probes_set(&observer->probes, task, space, progress_step(observer->progress, seen));
}

void observer_note_gap(struct observer *observer, int64_t now_us)
{
	observer->sent_hash = 0;
	bool was_resting = observer->packed;
	if (unpack(observer))
		progress_note_gap(observer->progress, now_us);
	if (was_resting)
		observer_rest(observer);
}

// It retries, or has been away for a while from where it last found work, in a call that has
// lasted.
static bool may_be_looping(const struct facts *facts, int64_t now_us)
{
	if (facts->retry.start_us)
		return true;
	const struct home_fact *last = NULL;
	FOR_EACH(home, &facts->homes)
		if (home->found_work && (!last || home->last_us > last->last_us))
			last = home;
	return last && now_us - last->last_us > SECOND_US && facts->calls.count &&
	       facts->calls.items->depth > last->kept_depth;
}

void observer_flush(struct observer *observer, struct batch *batch, struct thread_key thread,
		    int64_t latest_us)
{
	bool was_resting = observer->packed;
	if (!unpack(observer))
		return;
	struct facts_record record = { thread, progress_take_episode_end(observer->progress),
				       progress_facts(observer->progress, latest_us) };
	observer->may_be_looping = may_be_looping(&record.facts, clock_us(CLOCK_MONOTONIC));
	uint64_t hash = facts_hash(&record.facts);
	if (hash != observer->sent_hash || record.episode_end_us)
		batch_add_facts(batch, &record);
	else
		facts_clear(&record.facts);
	observer->sent_hash = hash;
	if (was_resting)
		observer_rest(observer);
}

void observer_count_exit(struct observer *observer, int64_t now_us, struct durations *out)
{
	if (unpack(observer))
		progress_count_exit(observer->progress, now_us, out);
}

void observer_clear(struct observer *observer)
{
	unpack(observer);
	progress_free(observer->progress);
	probes_clear(&observer->probes);
	*observer = (struct observer){ 0 };
}
