// All that was asked since the last job is the next, for one thread, so that its look-ups share
// their searches and no process can keep another from its turn. One job runs at a time, and jobs
// are spaced so as to use a small share of a core.
//
// A look-up that reads a hung process's memory may never return. Its job is then left behind with
// the rest of its queries dropped, and that process is not asked about until the thread has ended.
#include "daemon/waits/resolver.h"
#include "common/background.h"
#include "common/clock.h"
#include "common/log.h"
#include <sys/param.h>

#define HUNG_US (10 * SECOND_US)
#define ADVANCE_US (400 * MILLISECOND_US) // The CPU time that jobs may use before earning it.
#define LONGEST_PAUSE_US (20 * SECOND_US) // Less than pmp's threshold.
enum {
	COST_SHARE = 300,
	HURRIED_SHARE = 5,
	MOST_HUNG = 64, // Threads, at any one time.
	MOST_EDGES = 1024, // Nobody takes them without --follow-waits.
};

struct job {
	atomic_int references;
	VEC(struct query *) queries;
	atomic_int pid; // Whose wait is being looked up.
	int64_t started_us, cpu_us;
	atomic_bool done;
};

struct resolver {
	_Atomic int64_t settled_us[1024];
	struct peer_registry *peers;
	pthread_mutex_t mutex; // Guards the rest.
	struct job *next, *current;
	VEC(struct job *) hung;
	int64_t share; // Jobs get one part in so many of a core.
	int64_t paid_us; // When the CPU time used so far will have been earned.
	struct wait_edges edges;
};

struct query *query_new(const struct question *question)
{
	struct query *query = NEW(struct query);
	*query = (struct query){ 1, *question, answer_new() };
	return query;
}

void query_unref(struct query *query)
{
	if (!query || --query->references)
		return;
	answer_unref(query->answer);
	free(query);
}

static void finish(struct query *query, enum query_state state)
{
	enum query_state pending = QUERY_PENDING;
	atomic_compare_exchange_strong(&query->state, &pending, state);
}

static void job_unref(struct job *job)
{
	if (!job || --job->references)
		return;
	FOR_EACH(query, &job->queries) {
		finish(*query, QUERY_DROPPED);
		query_unref(*query);
	}
	free(job->queries.items);
	free(job);
}

static void *work(void *argument)
{
	struct job *job = argument;
	struct lookup_cache cache = { 0 };
	FOR_EACH(query, &job->queries) {
		if ((*query)->state == QUERY_DROPPED)
			break;
		if ((*query)->references == 1) // The wait has ended.
			continue;
		job->pid = (*query)->question.pid;
		lookup_answer(&cache, &(*query)->question, (*query)->answer);
		finish(*query, QUERY_ANSWERED);
	}
	lookup_cache_clear(&cache);
	job->cpu_us = clock_us(CLOCK_THREAD_CPUTIME_ID);
	job->done = true;
	job_unref(job);
	return NULL;
}

struct resolver *resolver_new(void)
{
	struct resolver *resolver = NEW(struct resolver);
	pthread_mutex_init(&resolver->mutex, NULL);
	resolver->share = COST_SHARE;
	resolver->peers = peer_registry_new();
	return resolver;
}

void resolver_free(struct resolver *resolver)
{
	if (!resolver)
		return;
	job_unref(resolver->next);
	job_unref(resolver->current);
	FOR_EACH(job, &resolver->hung)
		job_unref(*job);
	free(resolver->hung.items);
	free(resolver->edges.items);
	peer_registry_free(resolver->peers);
	free(resolver);
}

// Charges for a job that has ended, and frees it. False if it has not.
static bool collect(struct resolver *resolver, struct job *job, int64_t now_us)
{
	if (!job->done)
		return false;
	resolver->paid_us = MIN(MAX(resolver->paid_us, now_us) + resolver->share * job->cpu_us,
				now_us + resolver->share * ADVANCE_US + LONGEST_PAUSE_US);
	job_unref(job);
	return true;
}

static void check_jobs(struct resolver *resolver, int64_t now_us)
{
	size_t kept = 0;
	FOR_EACH(job, &resolver->hung)
		if (!collect(resolver, *job, now_us))
			resolver->hung.items[kept++] = *job;
	resolver->hung.count = kept;
	if (resolver->current && collect(resolver, resolver->current, now_us))
		resolver->current = NULL;
	if (!resolver->current || now_us - resolver->current->started_us <= HUNG_US)
		return;
	struct job *job = TAKE(resolver->current);
	FOR_EACH(query, &job->queries)
		finish(*query, QUERY_DROPPED);
	PUSH(&resolver->hung, job);
	log_notice("looking up what process %d waits for hangs; until that ends, %s pipes, "
		   "sockets, children and file locks are not followed",
		   job->pid, resolver->hung.count < MOST_HUNG ? "its" : "all processes'");
}

void resolver_hurry(struct resolver *resolver)
{
	LOCK_SCOPE(&resolver->mutex);
	resolver->share = HURRIED_SHARE;
}

bool resolver_accepts(struct resolver *resolver, pid_t pid, int64_t now_us)
{
	LOCK_SCOPE(&resolver->mutex);
	check_jobs(resolver, now_us);
	FOR_EACH(job, &resolver->hung)
		if ((*job)->pid == pid)
			return false;
	return resolver->hung.count < MOST_HUNG;
}

void resolver_ask(struct resolver *resolver, struct query *query)
{
	LOCK_SCOPE(&resolver->mutex);
	if (!resolver->next) {
		resolver->next = NEW(struct job);
		resolver->next->references = 1;
	}
	query->references++;
	PUSH(&resolver->next->queries, query);
}

void resolver_run(struct resolver *resolver, int64_t now_us)
{
	LOCK_SCOPE(&resolver->mutex);
	check_jobs(resolver, now_us);
	if (!resolver->next || resolver->current ||
	    resolver->paid_us - now_us > resolver->share * ADVANCE_US)
		return;
	struct job *job = TAKE(resolver->next);
	job->references++;
	job->started_us = now_us;
	pthread_t thread;
	AUTO(error_free) struct error *err = background_start("pmpd-waits", work, job, &thread);
	if (err) {
		job->references--;
		job_unref(job);
		return;
	}
	pthread_detach(thread);
	resolver->current = job;
}

struct peer_registry *resolver_peers(struct resolver *resolver)
{
	return resolver->peers;
}

_Atomic int64_t *resolver_settled_us(struct resolver *resolver, pid_t id)
{
	return &resolver->settled_us[id % ARRAY_SIZE(resolver->settled_us)];
}

void resolver_add_edge(struct resolver *resolver, struct wait_edge edge)
{
	LOCK_SCOPE(&resolver->mutex);
	if (resolver->edges.count == MOST_EDGES)
		return;
	FOR_EACH(known, &resolver->edges)
		if (known->waiter == edge.waiter && known->holder == edge.holder)
			return;
	PUSH(&resolver->edges, edge);
}

struct wait_edges resolver_take_edges(struct resolver *resolver)
{
	LOCK_SCOPE(&resolver->mutex);
	struct wait_edges edges = resolver->edges;
	resolver->edges = (struct wait_edges){ 0 };
	return edges;
}
