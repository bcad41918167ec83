// For how long a thread has moved no data.
//
// The kernel counts the bytes of read() and write(), but not those of send() and recv(). So while a
// thread seems only to compute, a breakpoint waits for the result of one such call after another:
// those that samples have found it in, and then the C library's, since a send after a long
// computation is too brief to be sampled. It stays longer at each in every round.
#include "daemon/progress/step.h"

static size_t sampled_sites(const struct traffic *traffic)
{
	return MIN(traffic->sampled_count, MOST_SAMPLED_SITES);
}

static bool socket_moved_data(struct traffic *traffic, const struct look *look)
{
	const struct probe_results *probes = &look->seen->probes;
	if (look->fired[BREAKPOINT_SOCKET]) {
		traffic->flowing = look->fired[BREAKPOINT_SOCKET]->value > 0;
		traffic->stay_ns = 0;
		traffic->due_us = look->now_us + FLOW_LASTS_US;
		return traffic->flowing;
	}
	if (breakpoints_find(look->breakpoints, BREAKPOINT_SOCKET))
		traffic->stay_ns -=
			(int64_t)(look->seen->counts.cpu_ns - look->last->counts.cpu_ns);
	// Until the next probe is set nobody is looking, so take it that the flow goes on.
	if (traffic->flowing && look->last->at_us < traffic->due_us)
		return true;
	traffic->flowing &= look->now_us - traffic->due_us <= FLOW_SILENCE_US;
	// Without breakpoints, being found in such a call again and again has to do.
	return look->breakpoints->refused_us && probes->in_socket_call && probes->call_result > 0;
}

void traffic_update(struct traffic *traffic, struct look *look, const struct awake *awake)
{
	const struct probe_results *probes = &look->seen->probes;
	traffic->flowing &= awake->start_us != 0;
	bool moved = socket_moved_data(traffic, look) || look->moved_data;
	if (moved && awake_holds(awake))
		look_ends(look, MAX(traffic->quiet_us, awake->start_us));
	if (moved || !traffic->quiet_us)
		traffic->quiet_us = look->now_us;
	bool is_new_site = probes->in_socket_call;
	for (size_t i = 0; i < sampled_sites(traffic); i++)
		is_new_site &= traffic->sampled[i] != look->seen->pc;
	if (is_new_site) {
		traffic->sampled[traffic->sampled_count++ % MOST_SAMPLED_SITES] = look->seen->pc;
		traffic->tries = 0;
		traffic->stay_ns = 0;
	}
}

void traffic_probe(struct traffic *traffic, struct look *look, bool suspect)
{
	look->breakpoints->request.library_sites |= suspect;
	if ((!suspect && !traffic->flowing) || look->now_us < traffic->due_us) {
		breakpoints_drop(look->breakpoints, BREAKPOINT_SOCKET);
		return;
	}
	const struct call_sites *library = &look->seen->probes.socket_sites;
	size_t sampled = sampled_sites(traffic), total = sampled + library->count;
	if (!traffic->flowing && traffic->stay_ns <= 0 && total) {
		size_t index = traffic->tries % total, round = traffic->tries++ / total;
		traffic->site = index < sampled ? traffic->sampled[index]
						: library->addresses[index - sampled];
		traffic->stay_ns = FIRST_STAY_NS * (index < sampled ? SAMPLED_STAY_FACTOR : 1);
		for (; round && traffic->stay_ns < LONGEST_STAY_NS; round--)
			traffic->stay_ns *= STAY_GROWTH;
	}
	if (traffic->site)
		breakpoints_set(look, (struct breakpoint){ BREAKPOINT_SOCKET, traffic->site });
}
