#include "daemon/sampler/account.h"
#include <sys/param.h>

#define SMOOTHING_US 25000.0
#define LEAST_OWED_US 10000 // More than the kernel's count can lag.
#define MOST_REMAINDER 3 // In samples.
#define MOST_UNMATCHED_US 500000.0
#define STARVED_US SECOND_US // Even a CPU with no timer tick counts this often.
#define NOTABLE_LATE_US 10000

static void advance(struct account *account, int64_t to_us, int64_t tick)
{
	account->accounted_us = to_us;
	account->accounted_tick = tick;
	account->in_span = false;
}

void account_start(struct account *account, const struct tick *tick)
{
	advance(account, tick->previous_us, tick->number - 1);
	account->accounted_cpu_ns = account->cpu_ns;
	account->owed_wall_us = 0;
}

void account_clear(struct account *account)
{
	stack_unref(TAKE(account->stack));
	stack_unref(TAKE(account->sampled));
}

void account_count(struct account *account, const struct tick *tick,
		   const struct proc_schedstat *counts)
{
	int64_t cpu_us = (int64_t)(counts->cpu_ns - account->cpu_ns) / 1000;
	int64_t queued_us = (int64_t)(counts->queued_ns - account->queued_ns) / 1000;
	bool is_first = !account->ran_us || cpu_us < 0 || queued_us < 0;
	// A sleeper is looked at again only once it has run, so its wait for that is never seen.
	if (!is_first && account->asleep && queued_us >= NOTABLE_LATE_US &&
	    account->ran_us < tick->previous_us)
		account->late_us = MIN(
			queued_us, tick->previous_us - MAX(account->ran_us, account->accounted_us));
	if (is_first || counts->cpu_ns != account->cpu_ns)
		account->ran_us = tick->now_us;
	account->cpu_ns = counts->cpu_ns;
	account->queued_ns = counts->queued_ns;
	if (is_first)
		return;
	account->unmatched_cpu_us += (double)cpu_us;
	account->unmatched_queued_us += (double)queued_us;
	double excess =
		(account->unmatched_cpu_us + account->unmatched_queued_us) / MOST_UNMATCHED_US;
	if (excess > 1 && !account->owed_wall_us && !account->late_us) {
		account->unmatched_cpu_us /= excess;
		account->unmatched_queued_us /= excess;
	}
}

// Of the time that it is seen running. The kernel counts a wait for a CPU only when it ends.
static double queued_share(const struct account *account, const struct tick *tick)
{
	if (!account->asleep && account->cpu_ns && tick->now_us - account->ran_us >= STARVED_US)
		return 1;
	double queued_us = MAX(account->unmatched_queued_us, 0);
	return queued_us /
	       MAX(queued_us + account->unmatched_cpu_us, (double)account->owed_wall_us + 1);
}

bool account_is_queued(const struct account *account, const struct tick *tick)
{
	return account->late_us > 0 || queued_share(account, tick) >= NOTABLE_QUEUED_SHARE;
}

static void add_queued(struct account *account, const struct tick *tick, struct stack *stack,
		       int64_t n, int64_t wall_us)
{
	struct state state = { STATE_RUNNING, .queued = tick->queue };
	batch_add_sample(tick->batch,
			 &(struct sample_record){ account->thread, stack, state, n, wall_us });
	account->unmatched_queued_us -= (double)wall_us;
}

int64_t account_skip_cpu(struct account *account, int64_t spared_us)
{
	uint64_t before_ns = account->accounted_cpu_ns;
	account->accounted_cpu_ns =
		account->cpu_ns - MIN(account->cpu_ns, (uint64_t)spared_us * 1000);
	return (int64_t)(account->accounted_cpu_ns - before_ns) / 1000;
}

void account_from_birth(struct account *account)
{
	account->unmatched_cpu_us = (double)MIN(account->cpu_ns / 1000, SECOND_US);
	account->unmatched_queued_us = (double)MIN(account->queued_ns / 1000, SECOND_US);
	account->owed_wall_us = (int64_t)(account->unmatched_cpu_us + account->unmatched_queued_us);
	account->off_cpu_share = account->unmatched_queued_us / (double)(account->owed_wall_us + 1);
}

// It can be a little below 0.
static int64_t owed_cpu_us(const struct account *account)
{
	return (int64_t)(account->cpu_ns - account->accounted_cpu_ns) / 1000;
}

static int64_t worth_a_sample_us(const struct tick *tick)
{
	return MAX((int64_t)(SECOND_US / tick->rate_hz), LEAST_OWED_US);
}

bool account_owes_cpu(const struct account *account, const struct tick *tick)
{
	return owed_cpu_us(account) >= worth_a_sample_us(tick);
}

void account_sleep(struct account *account, const struct tick *tick, struct stack *stack,
		   const struct state *state)
{
	// It has waited for a CPU only to come back here, as the spare threads of a scheduler do.
	// That time must not go to the next capture, which may be of work that another thread had.
	double share = queued_share(account, tick);
	int64_t queued_us = (int64_t)(share * (double)account->owed_wall_us);
	if (queued_us && share >= NOTABLE_QUEUED_SHARE && owed_cpu_us(account) < LEAST_OWED_US) {
		add_queued(account, tick, stack, 0, queued_us);
		account->owed_wall_us -= queued_us;
	}
	stack_unref(account->stack);
	account->stack = stack_ref(stack);
	account->state = *state;
	account->asleep = true;
}

static void add_span(const struct account *account, const struct tick *tick, int64_t end_us)
{
	batch_add_span(tick->batch,
		       &(struct span_record){ account->thread, account->stack, account->state,
					      account->accounted_us, end_us });
}

static void add_sleep(struct account *account, const struct tick *tick, int64_t to_us,
		      int64_t to_tick)
{
	if (!account->asleep || (to_tick <= account->accounted_tick && !account->in_span))
		return;
	if (account->in_span)
		add_span(account, tick, to_us);
	else
		batch_add_sample(tick->batch,
				 &(struct sample_record){ account->thread, account->stack,
							  account->state,
							  to_tick - account->accounted_tick,
							  to_us - account->accounted_us });
	advance(account, to_us, to_tick);
}

void account_wake(struct account *account, const struct tick *tick)
{
	int64_t late_us = MAX(account->late_us, 0);
	add_sleep(account, tick, tick->previous_us - late_us, tick->number - 1);
	if (late_us) {
		add_queued(account, tick, account->stack, 0, late_us);
		advance(account, tick->previous_us, tick->number - 1);
	}
	account->late_us = 0;
	account->asleep = false;
}

void account_running(struct account *account, const struct tick *tick)
{
	account->owed_wall_us += tick->now_us - account->accounted_us;
	advance(account, tick->now_us, tick->number);
}

static void add_running(struct account *account, const struct tick *tick, struct stack *stack,
			const struct state *state, int64_t n, int64_t cpu_us)
{
	cpu_us = MAX(cpu_us, 0);
	int64_t wall_us = account->owed_wall_us;
	double share = state->kind == STATE_RUNNING ? queued_share(account, tick) : 0;
	int64_t queued_us = (int64_t)(share * (double)wall_us);
	if (share >= NOTABLE_QUEUED_SHARE && queued_us) {
		add_queued(account, tick, stack, cpu_us ? 0 : n, queued_us);
		n = cpu_us ? n : 0;
		wall_us -= queued_us;
	} else {
		account->unmatched_queued_us -= (double)queued_us;
	}
	if (n || cpu_us || wall_us)
		batch_add_sample(tick->batch,
				 &(struct sample_record){ account->thread, stack, *state, n,
							  wall_us, cpu_us });
	account->unmatched_cpu_us =
		MAX(account->unmatched_cpu_us - (double)(account->owed_wall_us - queued_us), 0);
	account->accounted_cpu_ns += cpu_us * 1000;
	account->owed_wall_us = 0;
}

// The kernel adds to a running thread's CPU time only at its own ticks. At a high rate, all of it
// would go to the samples just after those, and so to whatever the program does in step with them.
// So a sample gets the thread's usual share of its time, and the error is made up gradually.
static int64_t fair_cpu_us(struct account *account)
{
	double wall_us = (double)account->owed_wall_us, owed_us = (double)owed_cpu_us(account);
	double expected_us = wall_us * (1 - account->off_cpu_share);
	double error_us = (owed_us - expected_us) * (wall_us ? MIN(wall_us / SMOOTHING_US, 1) : 1);
	account->off_cpu_share =
		MAX(0, MIN(account->off_cpu_share - error_us / (4 * SMOOTHING_US), 1));
	return (int64_t)(expected_us + error_us);
}

void account_sample(struct account *account, const struct tick *tick, struct stack *stack,
		    const struct state *state)
{
	stack_unref(account->sampled);
	account->sampled = stack ? stack_ref(stack) : stack_new(NULL, 0, true);
	add_running(account, tick, account->sampled, state, 1, fair_cpu_us(account));
}

// A remainder goes to where the thread was last seen. More than that would be a guess.
void account_unclaimed(struct account *account, const struct tick *tick)
{
	static const struct state running = { STATE_RUNNING };
	int64_t cpu_us = owed_cpu_us(account);
	AUTO(stack_unref) struct stack *lost = stack_new(NULL, 0, true);
	if (account->sampled && cpu_us <= MOST_REMAINDER * worth_a_sample_us(tick))
		add_running(account, tick, account->sampled, &running, 0, cpu_us);
	else if (account->stack && cpu_us <= LEAST_OWED_US)
		add_running(account, tick, account->stack, &account->state, 0, cpu_us);
	else
		add_running(account, tick, lost, &running, 0, cpu_us);
}

void account_flush(struct account *account, const struct tick *tick, bool lasting)
{
	if (!account->asleep || account->in_span)
		return;
	if (!lasting) {
		add_sleep(account, tick, tick->now_us, tick->number);
	} else if (tick->now_us > account->accounted_us) {
		add_span(account, tick, 0);
		account->in_span = true;
	}
}

void account_close(struct account *account, const struct tick *tick)
{
	add_sleep(account, tick, tick->now_us, tick->number);
	account_unclaimed(account, tick);
}
