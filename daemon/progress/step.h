// The parts of the step, each with its state, of which all zero is empty. Private to this folder.
#pragma once
#include "daemon/progress/durations.h"
#include "daemon/progress/observation.h"
#include "daemon/progress/tuning.h"
#include <sys/param.h>

// What is kept of the look before.
struct last_look {
	int64_t at_us;
	bool asleep, wanted_cpu;
	struct proc_schedstat counts;
	int64_t io_bytes;
};

struct breakpoints {
	struct probe_request request;
	int64_t refused_us; // When the kernel refused one, if it has granted none since.
};

// The look that a step is working on: what every part reads, and the two things that any of them
// may add to.
struct look {
	const struct observation *seen;
	const struct last_look *last;
	int64_t now_us;
	bool wants_cpu; // It is running, or sleeps only for a runtime's lock that passes round.
	bool moved_data; // By the kernel's count, since the look before.
	bool fetched_work; // As new_work.c has found.
	// By use: the breakpoint that has fired since then, or NULL. It is no longer set.
	const struct breakpoint_result *fired[BREAKPOINT_USES];
	bool misplaced[BREAKPOINT_USES]; // It could not be set at that address.

	struct breakpoints *breakpoints;
	int64_t ended_since_us; // The start of the oldest thing that this look has ended, or 0.
};

// Something that had been true since `start_us` no longer is. 0 is never.
static inline void look_ends(struct look *look, int64_t start_us)
{
	if (start_us && (!look->ended_since_us || start_us < look->ended_since_us))
		look->ended_since_us = start_us;
}

// breakpoints.c

// Frees those that have an outcome, and notes it in the look. Call watches are left to their part.
void breakpoints_collect(struct look *look);
bool breakpoints_usable(const struct look *look); // Whether it is worth asking for one.
struct breakpoint *breakpoints_find(struct breakpoints *breakpoints, enum breakpoint_use use);
void breakpoints_drop(struct breakpoints *breakpoints, enum breakpoint_use use);
// Only call watches come in numbers: any other replaces the one of its use. False if it has no
// room.
bool breakpoints_set(struct look *look, struct breakpoint wanted);

// open_calls.c

struct open_call {
	// A call is known by its caller's SP and its return address. A runtime's has the SP of the
	// native frame around it, and its token.
	uint64_t cfa, return_address;
	uint64_t return_slot; // Where that is kept, or 0.
	uint64_t shared_return, caller_fp; // Where a runtime's call returns to, or 0 if unknown.
	uint64_t pc; // Where its function was last seen; 0 in a runtime's.
	int64_t seen_us; // Since when it has been in every sample.
	int64_t since_us; // Later than that if it is known to have been made again.
	int64_t observed_us; // Since when it is certain to be one call, or 0.
	int64_t recurred_us; // When a watch last saw it being made again, or 0.
	int64_t swamped_us; // When a watch last gave up on it, or 0.
	uint8_t recurrences; // How often, up to a few.
	bool unwatchable;
};

// Call `i` is the frame at depth `i + 2`, since nothing called the outermost.
struct open_calls {
	VEC(struct open_call) all; // Outermost first.
	const struct stack *stack; // The newest that shows them all.
	int64_t frames, first_frames; // As in struct call_fact.
	unsigned unaligned; // Looks in a row whose stacks showed none of them.
};

// Drops the calls that the look contradicts and adds the new ones. Returns how many it kept.
size_t open_calls_update(struct open_calls *calls, struct look *look);
// Call `index` was made again, so it and those inside it start afresh.
void open_calls_restart(struct open_calls *calls, struct look *look, size_t index);
// Takes over the age of the calls up to `depth` that an earlier pmpd saw at the same places.
void open_calls_resume(struct open_calls *calls, const struct stack *stack, size_t depth,
		       int64_t start_us);
void open_calls_report(const struct open_calls *calls, int64_t latest_us, struct facts *out);
// To what depth two stacks may be the same calls, going by their addresses.
size_t open_calls_shared_depth(const struct stack *a, const struct stack *b);

// call_watch.c

// Applies what the watches have seen. `kept` calls survived the look; returns how many still do.
size_t call_watch_check(struct open_calls *calls, struct look *look, size_t kept);
// Takes the next step of the search. The outermost `unsuspected` calls need no watch.
void call_watch_search(struct open_calls *calls, struct look *look, size_t unsuspected);
size_t call_watch_covered(const struct breakpoints *breakpoints); // How many calls they vouch for.

// homes.c

struct home {
	struct home_fact fact; // Without its state, which would move.
	struct state state;
	// Where the sleep returns to. `pc` is 0 unless this pmpd has seen it wait for a descriptor.
	uint64_t pc, sp;
	bool settled; // A watch has confirmed the depth of its loop.
};

struct homes {
	VEC(struct home) all;
	size_t current; // One more than the index of the one that the thread is asleep in, or 0.
};

// `kept` calls survived the look. True if the thread is asleep where it has slept before.
bool homes_update(struct homes *homes, const struct look *look, size_t kept);
// Whether it is asleep in a wait that has not been seen to bring work.
bool homes_is_pause(const struct homes *homes, const struct look *look);
void homes_note_work(struct homes *homes, const struct stack *stack);
// How many of the outermost calls are a loop that is not meant to return, by so much evidence.
enum loop_evidence {
	LOOP_SAMPLED,
	LOOP_WATCHED,
	LOOP_FOUND_WORK
};
size_t homes_loop_calls(const struct homes *homes, enum loop_evidence least);
// Where it used to get its work, if it has not been there since `since_us`; or NULL.
const struct home *homes_source(const struct homes *homes, int64_t since_us);
void homes_resume(struct homes *homes, const struct observation *seen);
void homes_report(const struct homes *homes, struct facts *out);

// new_work.c

struct new_work {
	size_t tries;
	uint64_t address; // The source being tried.
	bool is_entry; // It is the start of a function that accepts.
	uint64_t accept_return; // Where one of those has been seen to return to, or 0.
	int64_t stay_us; // For how much longer.
	int64_t request_us; // The start of the request that it is being tried for, or 0.
	bool needs_room; // It was crowded out, so no call watch is to be added in this step.
};

void new_work_collect(struct new_work *work, const struct homes *homes, struct open_calls *calls,
		      struct look *look);
void new_work_probe(struct new_work *work, const struct homes *homes,
		    const struct open_calls *calls, struct look *look);

// waiting.c

struct waiting {
	struct wait_fact fact; // Its stack is NULL if the thread is not waiting.
	struct state state;
	int64_t seen_us; // When it was last seen there, and its CPU time then.
	uint64_t cpu_ns;

	const struct stack *probed; // Where a wake was last looked at, and how it went.
	long probed_syscall;
	enum wake {
		WAKE_UNKNOWN,
		WAKE_FOR_NOTHING,
		WAKE_BY_SIGNAL,
		WAKE_FOR_WORK
	} wake;
	int64_t probed_us, probe_interval_us;
};

// True if the sleep at `probed` has turned out to end with work to do.
bool waiting_collect(struct waiting *waiting, const struct look *look);
// `revisited` is that the thread is asleep where it has slept before.
void waiting_update(struct waiting *waiting, struct look *look, bool revisited);

// endings.c

struct beginning {
	int64_t after_us; // It cannot have begun earlier; or 0 if that is not known.
	int64_t seen_us;
};

struct endings {
	size_t kept; // How many of the calls survived the last step.
	VEC(struct beginning) calls; // As in struct open_calls.
	const struct stack *stack; // That shows them.
	struct beginning wait;
	const struct stack *waited; // NULL if the thread is not waiting.
	bool after_gap,
		missed_calls; // The last look was before a gap, or could not show new calls.
};

// See progress_count().
void endings_update(struct endings *endings, const struct open_calls *calls,
		    const struct wait_fact *wait, const struct observation *seen, int64_t after_us,
		    struct durations *out);
void endings_note_gap(struct endings *endings);
// Ends all that is open, and leaves `endings` empty. With a NULL `out` nothing is counted.
void endings_finish(struct endings *endings, int64_t now_us, struct durations *out);

// awake.c

struct awake {
	int64_t start_us; // Or 0.
	uint64_t start_cpu_ns;
	int64_t counted_us; // Since when the kernel's count of its sleeps has been followed.
	int64_t sleeps, read_us; // That count less pmpd's stops, and when it was last read.
	uint64_t switches; // Of either kind, at that time.
	uint64_t slept_cpu_ns; // Its CPU time when the count was last found to have risen.
	int64_t stops;
	int64_t strays_us; // Each sleep moves this on. They are strays until it passes the present.
	bool shared_lock; // A runtime's lock has changed hands since that read.
	bool sleepy; // The count had risen by more than strays.
};

void awake_update(struct awake *awake, struct look *look);
// For a thread that has moved no data since `quiet_us`.
struct quiet_stretch awake_quiet_stretch(const struct awake *awake, int64_t quiet_us);
void awake_resume(struct awake *awake, const struct observation *seen);

static inline bool awake_holds(const struct awake *awake)
{
	return awake->start_us && !awake->sleepy;
}

// traffic.c

struct traffic {
	int64_t quiet_us; // Since when it has moved no data.
	uint64_t sampled[MOST_SAMPLED_SITES]; // The socket calls that samples have found it in.
	size_t sampled_count;
	size_t tries;
	uint64_t site; // The one being tried, until it has had `stay_ns` more of CPU time.
	int64_t stay_ns;
	bool flowing; // Data has moved there, and it has not fallen silent since.
	int64_t due_us;
};

void traffic_update(struct traffic *traffic, struct look *look, const struct awake *awake);
// `suspect` is that the thread seems to do nothing but compute.
void traffic_probe(struct traffic *traffic, struct look *look, bool suspect);

// repeats.c

struct repeats {
	struct repeat_fact fact; // Its counts take in those of an earlier pmpd.
	int64_t first_us, due_us; // Of the tests.
	uint64_t cfa; // Of the call under test.
	uint64_t pc, probed_cpu_ns;
	uint32_t *states; // REMEMBERED_STATES of them, or NULL.
	int tests, misses_here; // By this pmpd, and in a row at `pc`.
	uint16_t recent; // A bit for each of the last tests, set if it matched.
	uint64_t stops[MOST_STOPS]; // The hidden states, all different.
	size_t stop_count;
	bool was_complete; // For an earlier call under test.
	bool idles; // In the last test, a whole round changed no register.
	int changes_here; // How often such a state has been a new one, at `pc`.
	int64_t moved_us; // When it last got somewhere in spite of that, or 0.
	int64_t worked_us; // When that was a piece of work between idle rounds, or 0.
};

// `call` is the innermost that has lasted, or NULL if the thread is no suspect.
void repeats_update(struct repeats *repeats, struct look *look, const struct open_call *call);
// `may_test` is false while the thread is known to be at work.
void repeats_probe(struct repeats *repeats, struct look *look, bool may_test);
// Since when its states have been repeating, with nothing against it; or 0.
int64_t repeats_start_us(const struct repeats *repeats);
// The stops so far speak against it. More will tell, but this pmpd may end before them.
bool repeats_are_in_doubt(const struct repeats *repeats);

// retries.c

enum {
	NO_SLEEP = 1,
	EVENT_LOOP, // It does all kinds of things, of which only connect() is followed.
};

struct retries {
	struct retry_fact fact; // It holds once it has been confirmed.
	struct stream_fact stream;

	uint64_t place, next_place; // The loop, and one that it may have left that for.
	int64_t next_us, seen_us, round_us;
	int64_t start_us; // Of the loop, until it is known to have done something else; then 0.
	bool came_round; // In this look.
	int64_t first_us,
		first_sleeps; // When its sleeps were first counted, and its counters then.
	uint64_t first_cpu_ns;
	bool does_more; // Than an attempt would take.

	struct call_sites sampled;
	size_t sampled_done, library_done;
	int close_looks;
	bool is_resting;
	int64_t survey_due_us, rest_us;
	uint64_t site, next_site; // Where the breakpoint is, and one that cannot wait.
	int64_t set_us;
	struct failure pending; // The last connect() whose result was to come.
	int sent_fd, received_fd;

	uint64_t followed; // Or 0.
	int64_t follow_due_us, failures, watched_us;
	int confirmations, misses;
};

// `place` stands for where the thread pauses, or is one of those two; or else 0.
void retries_update(struct retries *retries, struct look *look, uint64_t place);
void retries_probe(struct retries *retries, struct look *look);
void retries_report(const struct retries *retries, int64_t latest_us, struct facts *out);

// stall.c

struct stall {
	bool interpreted;
	int64_t first_us; // When it was first seen to be.
	int64_t start_us; // Or 0.
	int64_t repeating_us; // Since when the machine's repeats count, or 0.
};

void stall_update(struct stall *stall, struct look *look, const struct open_calls *calls,
		  int64_t repeating_us);
// The start of a fact that, in an interpreted thread, also takes what has held since `also_us`.
int64_t stall_limit(const struct stall *stall, int64_t start_us, int64_t also_us);
