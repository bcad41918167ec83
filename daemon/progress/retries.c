// What the system calls of a loop achieve: whether one fails every time, or feeds a connection.
//
// A loop that sleeps is awake too briefly to be sampled, so a few of its rounds are sampled closely
// to find where it enters the kernel. A breakpoint then visits those places and the C library's
// likely ones, a round at each. That survey is repeated less and less often. The place that tells
// most is followed in every other round, for as long as it has the same to tell.
#include "daemon/arch/syscalls.h"
#include "daemon/progress/step.h"

static void forget(struct retries *retries, struct look *look)
{
	if (retries->confirmations)
		look_ends(look, retries->fact.start_us);
	retries->fact = (struct retry_fact){ .work = retries->fact.work };
	retries->followed = 0;
	retries->confirmations = retries->misses = 0;
}

// A loop is known by its `place`. Returns whether it has come round.
static bool follow_loop(struct retries *retries, struct look *look, uint64_t place)
{
	int64_t now_us = look->now_us;
	if (place == retries->place) {
		retries->round_us = now_us - retries->seen_us;
		retries->seen_us = now_us;
		retries->next_place = 0;
		return true;
	}
	if (place != retries->next_place) {
		retries->next_place = place;
		retries->next_us = now_us;
	}
	// A loop may sleep in several places, and must not start a survey at each.
	if (retries->place &&
	    now_us - retries->seen_us < LOOP_LEFT_US + MIN(retries->round_us, LOOP_LEFT_US))
		return false;
	if (retries->place) {
		forget(retries, look);
		breakpoints_drop(look->breakpoints, BREAKPOINT_ATTEMPTS);
		*retries =
			(struct retries){ .stream = retries->stream, .next_us = retries->next_us };
	}
	retries->place = place;
	retries->start_us = retries->next_us - (place == NO_SLEEP ? BUSY_LOOP_AFTER_US : 0);
	retries->seen_us = now_us;
	return retries->next_us < now_us;
}

static void add_sites(struct retries *retries, const struct call_sites *found)
{
	struct call_sites *sites = &retries->sampled;
	for (size_t i = 0; i < found->count; i++)
		call_sites_add(sites, found->addresses[i]);
}

static void note_failure(struct retries *retries, struct look *look, const struct attempts *seen)
{
	struct retry_fact *fact = &retries->fact;
	struct failure failure = seen->failure;
	if (!*failure.subject && text_equal(failure.call, retries->pending.call))
		memcpy(failure.subject, retries->pending.subject, sizeof failure.subject);
	bool is_same = fact->start_us && failure_is_same(&failure, &fact->failure);
	if (retries->site == retries->followed && fact->start_us && (!is_same || seen->succeeded)) {
		forget(retries, look);
		retries->start_us = 0;
	}
	// A loop that sleeps is free to look for news and find none.
	enum failure_kind least = retries->place == NO_SLEEP ? FAILURE_NOT_READY : FAILURE_ANSWER;
	if (seen->succeeded || failure.kind < least ||
	    (retries->followed && retries->site != retries->followed &&
	     failure.kind <= (fact->start_us ? fact->failure.kind : FAILURE_ANSWER)))
		return;
	if (!is_same || !fact->start_us) {
		// In the first survey, nothing else can have kept it in this loop until now.
		*fact = (struct retry_fact){ retries->start_us ?: look->now_us,
					     .work = fact->work };
		retries->confirmations = 0;
		retries->failures = retries->watched_us = 0;
	}
	if (*failure.subject || !*fact->failure.subject)
		fact->failure = failure;
	fact->observed_us = fact->observed_us ?: retries->start_us ?: look->now_us;
	fact->last_us = look->now_us;
	if (seen->count < ATTEMPTS_AT_ONCE) { // Or else there may have been any number.
		retries->failures += seen->failures;
		retries->watched_us += look->now_us - retries->set_us;
		fact->every_us = retries->watched_us / retries->failures;
	}
	retries->confirmations += retries->site == retries->followed;
	retries->followed = retries->site;
}

// One that also receives on the connection is asking, and not streaming.
static void note_traffic(struct retries *retries, struct look *look, const struct attempts *seen)
{
	retries->fact.work = MAX(retries->fact.work, seen->work);
	retries->sent_fd = seen->sent_fd ?: retries->sent_fd;
	retries->received_fd = seen->received_fd ?: retries->received_fd;
	if (retries->sent_fd == retries->received_fd) {
		retries->stream = (struct stream_fact){ 0 };
		retries->followed = retries->fact.start_us ? retries->followed : 0;
	} else if (seen->sent_fd) {
		forget(retries, look);
		retries->stream = (struct stream_fact){ retries->stream.start_us ?: look->now_us,
							look->now_us };
		retries->followed = retries->site;
	}
}

// A round that computes, or sleeps more than once, does more than try. That is all that shows of a
// game's frames, or of the commands that a shell runs.
static void weigh_effort(struct retries *retries, const struct look *look)
{
	const struct observation *seen = look->seen;
	if (!retries->first_us) {
		retries->first_us = look->now_us;
		retries->first_cpu_ns = seen->counts.cpu_ns;
		retries->first_sleeps = seen->probes.voluntary_switches;
	}
	int64_t elapsed_us = look->now_us - retries->first_us;
	int64_t cpu_us = (int64_t)(seen->counts.cpu_ns - retries->first_cpu_ns) / 1000;
	int64_t sleeps = seen->probes.voluntary_switches - retries->first_sleeps;
	retries->does_more = cpu_us * 100 > elapsed_us * IDLE_CPU_PERCENT ||
			     2 * sleeps * retries->fact.every_us > 3 * elapsed_us;
}

void retries_update(struct retries *retries, struct look *look, uint64_t place)
{
	const struct probe_results *probes = &look->seen->probes;
	bool came_round = place && follow_loop(retries, look, place);
	add_sites(retries, &probes->sampled_sites);
	retries->close_looks += probes->looked_closely;
	if (came_round && place != NO_SLEEP && probes->has_switches)
		weigh_effort(retries, look);
	if (look->moved_data && retries->round_us)
		retries->fact.work = MAX(retries->fact.work, WORK_LOGS);

	const struct attempts *seen = &probes->attempts;
	if (look->fired[BREAKPOINT_ATTEMPTS] && retries->site) {
		retries->misses = retries->site == retries->followed ? 0 : retries->misses;
		if (seen->failure.kind == FAILURE_PENDING) {
			retries->pending = seen->failure;
			retries->next_site = probes->connect_result_site;
		}
		note_failure(retries, look, seen);
		note_traffic(retries, look, seen);
	} else if (came_round && breakpoints_find(look->breakpoints, BREAKPOINT_ATTEMPTS)) {
		// A stream may have nothing to say for many rounds.
		retries->misses += retries->site == retries->followed && retries->fact.start_us;
		breakpoints_drop(look->breakpoints, BREAKPOINT_ATTEMPTS);
	}
	if (retries->misses >= MOST_MISSED_ROUNDS) {
		forget(retries, look);
		retries->start_us = 0;
	}
	retries->came_round = came_round;
}

// The next place of the survey, or 0.
static uint64_t survey(struct retries *retries, const struct look *look)
{
	const struct probe_results *probes = &look->seen->probes;
	uint64_t urgent = retries->next_site;
	retries->next_site = 0;
	if (urgent)
		return urgent;
	bool only_connects = retries->place == EVENT_LOOP;
	if (retries->sampled_done < retries->sampled.count && !only_connects)
		return retries->sampled.addresses[retries->sampled_done++];
	if (look->now_us < retries->survey_due_us)
		return 0;
	// Samples find every call of a thread that does not sleep, if they can see the kernel.
	size_t count =
		MIN(probes->attempt_sites.count, only_connects ? SITES_PER_CALL : CALL_SITES);
	if (retries->library_done < count &&
	    (retries->place != NO_SLEEP || !probes->samples_see_kernel))
		return probes->attempt_sites.addresses[retries->library_done++];
	retries->rest_us =
		MIN(MAX(2 * retries->rest_us, FIRST_SURVEY_REST_US), LONGEST_SURVEY_REST_US);
	retries->survey_due_us = look->now_us + retries->rest_us;
	retries->start_us = retries->place == NO_SLEEP ? retries->start_us : 0;
	retries->is_resting = true;
	return 0;
}

void retries_probe(struct retries *retries, struct look *look)
{
	struct probe_request *request = &look->breakpoints->request;
	// A thread that has gone on to other things must not be left with the probes.
	if (look->now_us - retries->seen_us > LOOP_LEFT_US + 2 * retries->round_us) {
		breakpoints_drop(look->breakpoints, BREAKPOINT_ATTEMPTS);
		request->look_closely = false;
	}
	if (!retries->came_round)
		return;
	if (retries->is_resting && look->now_us >= retries->survey_due_us) {
		retries->is_resting = false;
		retries->sampled_done = retries->library_done = 0;
		retries->close_looks = 0;
	}
	request->look_closely = retries->place > EVENT_LOOP && !retries->is_resting &&
				retries->close_looks < CLOSE_LOOKS;
	request->library_sites |= !retries->is_resting || retries->followed;
	if (breakpoints_find(look->breakpoints, BREAKPOINT_ATTEMPTS))
		return;

	bool may_follow = retries->followed && look->now_us >= retries->follow_due_us;
	uint64_t site = may_follow && retries->site != retries->followed ? retries->followed : 0;
	// The library's sites come with the look after the one that asks for them.
	if (!site && (retries->is_resting || look->seen->probes.has_library_sites))
		site = survey(retries, look);
	site = site || !may_follow ? site : retries->followed;
	if (site && site == retries->followed)
		retries->follow_due_us = look->now_us + FOLLOW_EVERY_US;
	request->voluntary_switches |=
		retries->fact.failure.kind == FAILURE_ANSWER && retries->place != NO_SLEEP;
	retries->site = site;
	retries->set_us = look->now_us;
	if (site)
		breakpoints_set(
			look, (struct breakpoint){ BREAKPOINT_ATTEMPTS, site,
						   .only_connects = retries->place == EVENT_LOOP });
}

void retries_report(const struct retries *retries, int64_t latest_us, struct facts *out)
{
	if (retries->confirmations && retries->fact.start_us <= latest_us)
		out->retry = retries->fact;
	// Until each sampled call has been seen, what seems to be a log may be anything.
	bool in_doubt = retries->fact.work && !retries->rest_us &&
			retries->sampled_done < retries->sampled.count;
	if (out->retry.start_us && (retries->does_more || in_doubt))
		out->retry.work = MAX(out->retry.work, WORK_READS);
	out->stream = retries->stream;
}
