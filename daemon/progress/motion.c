#include "daemon/progress/motion.h"
#include "daemon/arch/instructions.h"
#include "daemon/arch/syscalls.h"
#include "daemon/progress/socket_sites.h"
#include <sys/param.h>

#define COUNT_AFTER_US (100 * MILLISECOND_US)
// A page fault or a contended allocator puts any thread to sleep now and then.
#define EXCUSE_US (5 * SECOND_US)
#define YOUNG_US (3 * SECOND_US)
#define ANSWER_LASTS_US (500 * MILLISECOND_US)
#define FIRST_STAY_NS UINT64_C(40000000)
#define FLOW_SILENCE_US (3 * SECOND_US)
enum {
	MOST_EXCUSES = 2,
	MANY_SWITCHES = 100,
};

static int64_t read_sleeps(const struct observation *seen)
{
	return task_read_sleeps(seen->task) - seen->stops;
}

static void start_awake(struct motion *motion, struct observation *seen, bool awake)
{
	if (motion_is_awake(motion))
		observation_ends(seen, motion->awake_us);
	motion->awake_us = awake ? seen->now_us : 0;
	motion->awake_cpu_ns = seen->counts.cpu_ns;
}

static void count_sleeps(struct motion *motion, struct observation *seen)
{
	int64_t age_us = seen->now_us - motion->awake_us;
	int64_t interval_us = age_us < YOUNG_US ? 250 * MILLISECOND_US : SECOND_US;
	// A busy server is often found running several times in a row. Its count must come before
	// it can become a suspect, or it would get breakpoints, which cost it at each of its
	// switches.
	bool due =
		seen->counts.switches - motion->switches > MANY_SWITCHES ||
		(age_us >= COUNT_AFTER_US && seen->now_us - motion->sleeps_read_us >= interval_us);
	if (!due ||
	    (motion->counted_us && !motion->sleepy && seen->counts.switches == motion->switches))
		return;
	int64_t sleeps = read_sleeps(seen),
		slept = motion->counted_us ? sleeps - motion->sleeps : 0;
	// The kernel also counts the waits for a turn at an interpreter.
	slept = motion->took_turns ? 0 : slept;
	motion->took_turns = false;
	motion->excused_us = MAX(motion->excused_us, seen->now_us - MOST_EXCUSES * EXCUSE_US);
	motion->excused_us = MIN(motion->excused_us + MAX(slept, 0) * EXCUSE_US, seen->now_us + 1);
	bool sleepy = slept > 0 && motion->excused_us > seen->now_us;
	if (sleepy)
		start_awake(motion, seen, true);
	if (sleepy || !motion->counted_us)
		motion->counted_us = seen->now_us;
	motion->sleepy = sleepy;
	motion->sleeps = sleeps;
	motion->sleeps_read_us = seen->now_us;
	motion->switches = seen->counts.switches;
}

static void update_awake(struct motion *motion, struct observation *seen)
{
	if (!seen->wants_cpu && seen->state->kind == STATE_DISK && motion->awake_us)
		return; // The count decides.
	if (!seen->wants_cpu || !motion->awake_us) {
		start_awake(motion, seen, seen->wants_cpu);
		motion->counted_us = 0;
	}
	if (seen->wants_cpu)
		count_sleeps(motion, seen);
}

bool motion_is_awake(const struct motion *motion)
{
	return motion->awake_us && !motion->sleepy;
}

// A thread that is running in the kernel is sampled just after its syscall instruction.
static void note_site(struct motion *motion, const struct observation *seen)
{
	uint64_t pc = seen->capture->registers.value[REGISTER_PC];
	uint8_t code[48];
	long number;
	for (size_t i = 0; i < MIN(motion->site_count, MOST_SOCKET_SITES); i++)
		if (motion->sites[i] == pc)
			return;
	if (registers_after_syscall(&seen->capture->registers) &&
	    space_read_code(seen->space, pc - sizeof code, code, sizeof code) &&
	    instructions_end_in_syscall(code, sizeof code, &number) &&
	    (number < 0 || syscall_is(number, SYSCALL_SENDS | SYSCALL_RECEIVES))) {
		motion->sites[motion->site_count++ % MOST_SOCKET_SITES] = pc;
		motion->turn = motion->site_until_ns = 0;
	}
}

static bool socket_moved_data(struct motion *motion, struct slots *slots,
			      const struct observation *seen)
{
	uint64_t site = slots->probe_address;
	const struct capture *returned = slots_collect(slots, PROBE_SOCKET);
	if (returned) {
		bool moved = (int64_t)returned->registers.value[REGISTER_RESULT] > 0;
		motion->flowing_site = moved ? site : 0;
		motion->site_until_ns = 0;
		motion->probe_due_us = seen->now_us + ANSWER_LASTS_US;
		return moved;
	}
	if (slots->purpose != PROBE_SOCKET)
		return motion->flowing_site; // Nobody is looking, so take it that it goes on.
	if (seen->now_us - slots->probe_armed_us > FLOW_SILENCE_US)
		motion->flowing_site = 0;
	return false;
}

void motion_update(struct motion *motion, struct slots *slots, struct observation *seen)
{
	motion->stops = seen->stops;
	motion->took_turns |= seen->view->interpreted.takes_turns;
	update_awake(motion, seen);
	if (!motion->awake_us)
		motion->flowing_site = 0;
	bool moved = socket_moved_data(motion, slots, seen) || seen->moved_data;
	if (moved && motion_is_awake(motion))
		observation_ends(seen, MAX(motion->quiet_us, motion->awake_us));
	if (moved || !motion->quiet_us)
		motion->quiet_us = seen->now_us;
	if (!seen->call && seen->stack->depth)
		note_site(motion, seen);
	// Without probes, being found in such a call again and again has to do.
	if (!seen->call && slots->refused_us &&
	    registers_after_syscall(&seen->capture->registers) &&
	    (int64_t)seen->capture->registers.value[REGISTER_RESULT] > 0)
		for (size_t i = 0; i < MIN(motion->site_count, MOST_SOCKET_SITES); i++)
			if (motion->sites[i] == seen->capture->registers.value[REGISTER_PC])
				motion->quiet_us = seen->now_us;
}

// A send after a long computation is too brief to be sampled, so the C library's are tried in turn,
// for longer in each round. Each of its functions has a copy for single-threaded programs and then
// one for the rest, so the likelier half comes first.
static void choose_site(struct motion *motion, const struct observation *seen)
{
	uint64_t sites[MOST_KNOWN_SITES];
	size_t sampled = MIN(motion->site_count, MOST_SOCKET_SITES);
	size_t known = socket_sites_find(seen->space, sites), total = MAX(sampled + known, 1);
	size_t round = motion->turn / total, turn = motion->turn++ % total;
	if (turn < sampled) {
		motion->site = motion->sites[turn];
		round += 2;
	} else if (known) {
		size_t index = 2 * (turn - sampled), threaded = seen->task->tid != seen->task->pid;
		motion->site = sites[(index + (threaded ^ (index >= known))) % known];
	}
	motion->site_until_ns = seen->counts.cpu_ns + (FIRST_STAY_NS << 2 * MIN(round, 3));
}

void motion_probe(struct motion *motion, struct slots *slots, struct observation *seen)
{
	if (seen->now_us < motion->probe_due_us || slots->purpose == PROBE_STATE ||
	    !slots_usable(slots, seen))
		return;
	if (motion->flowing_site)
		motion->site = motion->flowing_site;
	else if (seen->counts.cpu_ns >= motion->site_until_ns)
		choose_site(motion, seen);
	if (motion->site &&
	    (slots->purpose != PROBE_SOCKET || slots->probe_address != motion->site))
		slots_probe(slots, seen, PROBE_SOCKET, motion->site, 0);
}

void motion_resume(struct motion *motion, const struct evidence *earlier,
		   const struct observation *seen, const struct memory *memory)
{
	int64_t excuses = MOST_EXCUSES + (seen->now_us - memory->end_us) / EXCUSE_US;
	if (earlier->kind == EVIDENCE_QUIET && seen->io_bytes == memory->io_bytes)
		motion->quiet_us = earlier->start_us;
	if (earlier->kind == EVIDENCE_AWAKE && motion->awake_us &&
	    read_sleeps(seen) - earlier->count <= excuses + earlier->hits) {
		motion->awake_us = earlier->start_us;
		motion->awake_cpu_ns = memory->cpu_ns - earlier->time_us * 1000;
	}
}

void motion_report(const struct motion *motion, struct stack *stack, uint64_t cpu_ns,
		   struct evidences *out)
{
	if (!motion_is_awake(motion))
		return;
	evidences_add(out, &(struct evidence){ .kind = EVIDENCE_AWAKE,
					       .stack = stack,
					       .start_us = motion->awake_us,
					       .observed_us = motion->counted_us,
					       .count = motion->sleeps,
					       .hits = motion->stops,
					       .time_us = (int64_t)(cpu_ns - motion->awake_cpu_ns) /
							  1000 });
	evidences_add(out, &(struct evidence){ .kind = EVIDENCE_QUIET,
					       .stack = stack,
					       .start_us = motion->quiet_us });
}
