#include "daemon/sampler/opener.h"
#include "common/background.h"
#include "common/log.h"
#include <errno.h>

#define OPEN_BLOCKED_US (500 * MILLISECOND_US)
enum {
	FEW_BLOCKED = 2
};

static void foresee(void *argument, const struct stack *stack)
{
	struct sampler *sampler = argument;
	LOCK_SCOPE(&sampler->runners.mutex);
	if (sampler->recorder)
		recorder_foresee(sampler->recorder, stack);
}

static void describe(void *argument, struct scope *scope)
{
	struct sampler *sampler = argument;
	LOCK_SCOPE(&sampler->runners.mutex);
	if (sampler->recorder) {
		struct describer describer = recorder_describer(sampler->recorder);
		describer.ask(describer.context, scope);
	}
}

static void *open_entry(void *argument)
{
	struct entry *entry = argument;
	struct sampler *sampler = entry->sampler;
	pthread_mutex_t *mutex = &sampler->runners.mutex;
	pthread_mutex_lock(mutex);
	struct process_options options = sampler_process_options(sampler);
	pthread_mutex_unlock(mutex);

	AUTO(process_free) struct process *process = NULL;
	struct process_services services = {
		sampler->resolver, foresee, sampler, { describe, sampler }
	};
	AUTO(error_free)
	struct error *err = process_open(entry->pid, &options, &services, &process);

	LOCK_SCOPE(mutex);
	if (!sampler->recorder)
		return NULL;
	if (!err && !recorder_claim(sampler->recorder, entry->pid)) {
		err = error_new("another pmpd is already recording process %d in this database",
				entry->pid);
		err->code = EBUSY;
		err = error_remedy(err, "Query it with pmp, or end it with `pmpd stop %d`.",
				   entry->pid);
	}
	if (!err) {
		if (process_watch(process).process->start_ticks < sampler->start_ticks) {
			struct recorder *recorder = sampler->recorder;
			sampler->recalling++;
			pthread_mutex_unlock(mutex);
			process_recall(process, recorder);
			pthread_mutex_lock(mutex);
			sampler->recalling--;
		}
		entry->process = TAKE(process);
		sampler->highest_rate_hz = 0;
		entry_note_watch(entry);
	}
	if (entry->is_awaited)
		entry->err = TAKE(err);
	if (!sampler->options.is_host)
		log_error(TAKE(err));
	entry->out = false;
	sampler->opening--;
	pthread_cond_broadcast(&sampler->opened);
	return NULL;
}

struct error *opener_open(struct sampler *sampler, struct entry *entry)
{
	pthread_t thread;
	struct error *err = background_start("pmpd-open", open_entry, entry, &thread);
	if (err)
		return err;
	entry->out = entry->is_awaited = true;
	sampler->opening++;
	// A dead file server can block hundreds, and the rest of the host is waiting.
	bool is_one_of_many = sampler->options.is_host && sampler->opening > FEW_BLOCKED;
	int64_t patience_us = is_one_of_many ? OPEN_BLOCKED_US / 50 : OPEN_BLOCKED_US;
	// A thread that is merely slow still uses some CPU.
	clockid_t clock = CLOCK_MONOTONIC;
	pthread_getcpuclockid(thread, &clock);
	for (int64_t used_us = -1; entry->out && used_us != clock_us(clock);) {
		used_us = clock_us(clock);
		while (entry->out &&
		       background_wait(&sampler->opened, &sampler->runners.mutex, patience_us))
			;
	}
	pthread_detach(thread);
	entry->is_awaited = false;
	if (entry->out && !is_one_of_many)
		log_notice("reading process %d blocks; it will be recorded once that ends",
			   entry->pid);
	return TAKE(entry->err);
}
