#include "daemon/record/recorder.h"
#include "common/background.h"
#include "common/log.h"
#include "daemon/record/backlog.h"
#include "daemon/record/departures.h"
#include "daemon/record/fact_rows.h"
#include "daemon/record/idle_names.h"
#include "daemon/record/rows.h"
#include <errno.h>
#include <malloc.h>
#include <semaphore.h>
#include <sys/param.h>

// A disk that hovers around full would otherwise fill the log with warnings.
#define WARNING_INTERVAL_US (10 * MINUTE_US)
#define UPKEEP_INTERVAL_US MINUTE_US
#define CLOSING_PATIENCE_US (3 * SECOND_US)

enum {
	MOST_FORESEEN = 8,
	LARGE_BATCH_SPANS = 500,
};

struct recorder {
	struct backlog *backlog;
	struct writer *writer;
	struct lookups *lookups;
	pthread_t thread;
	sem_t work;
	atomic_bool closing, has_batches;
	_Atomic int64_t keep_us, max_bytes; // As they were asked for.
	_Atomic int64_t upkeep_due_us, timeout_us, uninspected;
	struct target_states *_Atomic new_targets; // Or NULL.
	sqlite3 *_Atomic
		spare_reader; // From one recall to the next, until the next batch. Or NULL.
	bool finishes_upkeep, skips_idle_names;
	bool is_new; // The database is, so every module will need naming.
	struct map foreseen; // Hashes of modules.

	// The rest belongs to the thread.
	char *path;
	struct naming *naming;
	struct idle_names idle;
	struct ids *ids;
	struct rows_position position;
	struct target_states *targets; // Or NULL.
	int64_t dropped_stored; // How many of the dropped samples the database knows of.
	struct error *failure; // Why the latest attempt to store failed, or NULL.
	int64_t quiet_until_us;
	bool warned;
	struct retention limits;
	bool replaced; // Since upkeep began.
	bool upkeep_failed, noted_departures;
};

static void wake(void *recorder)
{
	sem_post(&((struct recorder *)recorder)->work);
}

static void free_targets(struct target_states *states)
{
	if (!states)
		return;
	FOR_EACH(state, states)
		free(state->name);
	free(states->items);
	free(states);
}

static void store_targets(struct recorder *recorder, int64_t run)
{
	static const char insert_if_changed[] =
		"INSERT OR REPLACE INTO target(run, name, at_us, pid)"
		" SELECT id, ?2, alive_us, nullif(?3, 0) FROM run WHERE id = ?1 AND ?3 IS NOT"
		"  (SELECT ifnull(pid, 0) FROM target WHERE run = ?1 AND name = ?2"
		"   ORDER BY at_us DESC)";
	struct target_states *fresh = atomic_exchange(&recorder->new_targets, NULL);
	if (fresh) {
		free_targets(recorder->targets);
		recorder->targets = fresh;
	}
	if (recorder->targets)
		FOR_EACH(state, recorder->targets)
			writer_run(recorder->writer, insert_if_changed, "isd", run, state->name,
				   state->pid);
	if (recorder->uninspected >= 0)
		writer_run(recorder->writer,
			   "INSERT INTO counter(run, name, value) VALUES(?1, 'uninspected', ?2)"
			   " ON CONFLICT DO UPDATE SET value = ?2 WHERE value != ?2",
			   "ii", run, (int64_t)recorder->uninspected);
	if (recorder->timeout_us)
		writer_run(recorder->writer,
			   "INSERT OR REPLACE INTO counter(run, name, value) VALUES(?, "
			   "'timeout_us', ?)",
			   "ii", run, (int64_t)recorder->timeout_us);
}

// Stores `batch`, which may be NULL, and the names that have come.
static struct error *store(struct recorder *recorder, const struct batch *batch)
{
	struct rows_position position = recorder->position;
	int64_t dropped = batch ? backlog_dropped(recorder->backlog) - recorder->dropped_stored : 0;
	int64_t max_bytes = recorder->max_bytes ? recorder->max_bytes : DEFAULT_MAX_BYTES;
	writer_begin(recorder->writer);
	if (batch && (recorder->uninspected >= 0 || recorder->idle.processes.count))
		idle_names_sift(&recorder->idle, recorder->naming, batch);
	if (batch)
		rows_store(recorder->writer, recorder->ids, &position, batch,
			   retention_step_bytes(max_bytes));
	if (batch)
		store_targets(recorder, position.run_id);
	if (dropped)
		writer_run(recorder->writer,
			   "INSERT INTO counter(run, name, value) VALUES(?, 'dropped', ?)"
			   " ON CONFLICT DO UPDATE SET value = value + excluded.value",
			   "ii", position.run_id, dropped);
	idle_names_serve(&recorder->idle, recorder->naming, writer_locks(recorder->writer));
	// Nobody can ask once pmpd has gone.
	if (recorder->closing && !batch && !recorder->skips_idle_names)
		idle_names_release(&recorder->idle, recorder->naming);
	naming_advance(recorder->naming);
	struct error *err = writer_commit(recorder->writer);
	if (err) {
		naming_rolled_back(recorder->naming);
		return err;
	}
	naming_committed(recorder->naming);
	recorder->position = position;
	recorder->dropped_stored += dropped;
	return NULL;
}

// The path is followed afterwards, so that a file that was moved still gets what was waiting.
static struct error *store_backlog(struct recorder *recorder)
{
	store_close(atomic_exchange(&recorder->spare_reader, NULL));
	AUTO(error_free) struct error *err = NULL;
	const struct batch *batch = backlog_peek(recorder->backlog);
	if (!batch && (recorder->failure || lookups_answered(recorder->lookups)))
		err = store(recorder, NULL);
	for (; !err && batch; batch = backlog_peek(recorder->backlog)) {
		// A run's first and last batches have every thread, and the rest need far less.
		bool is_large = batch->spans.count > LARGE_BATCH_SPANS;
		if (!(err = store(recorder, batch)))
			backlog_pop(recorder->backlog);
		if (is_large) {
			writer_empty_cache(recorder->writer);
			malloc_trim(0);
		}
	}
	bool replaced;
	struct error *path_err = writer_follow_path(recorder->writer, &replaced);
	if (!replaced)
		return path_err ? path_err : TAKE(err);
	recorder->position = (struct rows_position){ 0 };
	recorder->replaced = true;
	recorder->upkeep_due_us = 0;
	backlog_drop(recorder->backlog);
	return path_err ? path_err : store(recorder, NULL);
}

static int64_t unstored_samples(struct recorder *recorder)
{
	return backlog_dropped(recorder->backlog) - recorder->dropped_stored +
	       backlog_waiting(recorder->backlog);
}

static void catch_up(struct recorder *recorder)
{
	struct error *err = store_backlog(recorder);
	struct storing_failure failure = { 0 };
	// One failure may be a mere moment of contention.
	if (err && recorder->failure) {
		failure = (struct storing_failure){ err->code > 0 ? err->code : EIO,
						    unstored_samples(recorder) };
		int64_t now_us = clock_us(CLOCK_MONOTONIC);
		if (!recorder->warned && !recorder->closing && now_us >= recorder->quiet_until_us) {
			log_notice("cannot store samples, and will keep trying: %s%s%s",
				   err->message, err->remedy ? ". " : "",
				   err->remedy ? err->remedy : "");
			recorder->warned = true;
			recorder->quiet_until_us = now_us + WARNING_INTERVAL_US;
		}
	} else if (!err && recorder->warned) {
		log_notice("storing samples again; %lld dropped in all",
			   (long long)backlog_dropped(recorder->backlog));
		recorder->warned = false;
	}
	locks_announce_failure(writer_locks(recorder->writer), failure);
	error_free(recorder->failure);
	recorder->failure = err;
}

static void wait_for_work(struct recorder *recorder)
{
	while (sem_wait(&recorder->work) && errno == EINTR)
		;
	while (sem_trywait(&recorder->work) == 0)
		;
}

static bool store_meanwhile(void *argument)
{
	struct recorder *recorder = argument;
	if (backlog_peek(recorder->backlog) || lookups_answered(recorder->lookups))
		catch_up(recorder);
	return !recorder->failure && !recorder->replaced &&
	       (!recorder->closing || recorder->finishes_upkeep);
}

static void keep_up_if_due(struct recorder *recorder)
{
	int64_t now_us = clock_us(CLOCK_MONOTONIC);
	bool is_urgent = !recorder->upkeep_failed &&
			 retention_is_urgent(recorder->writer, &recorder->limits);
	if (recorder->failure || (now_us < recorder->upkeep_due_us && !is_urgent))
		return;
	int64_t keep_us = recorder->keep_us ? recorder->keep_us : DEFAULT_KEEP_US;
	recorder->upkeep_due_us = now_us + MIN(keep_us / 10, UPKEEP_INTERVAL_US);

	const struct retention asked = { recorder->keep_us, recorder->max_bytes };
	struct upkeep upkeep = { recorder->writer, store_meanwhile, recorder };
	recorder->replaced = false;
	if (!recorder->noted_departures)
		error_free(departures_note(recorder->writer));
	recorder->noted_departures = true;
	if (retention_settle(&upkeep, &asked, true, &recorder->limits))
		retention_apply(&upkeep, &recorder->limits, false);
	// Whatever keeps samples from being stored too is reported there.
	int code = upkeep.err ? upkeep.err->code : 0;
	bool lasting = upkeep.err && code != EBUSY && code != ENOSPC && code != EFBIG;
	if (lasting && !recorder->upkeep_failed)
		log_error(error_wrap(TAKE(upkeep.err), "cannot prune"));
	if (upkeep.abandoned && !lasting)
		recorder->upkeep_due_us = 0;
	recorder->upkeep_failed = lasting;
	error_free(upkeep.err);
}

static void *write_in_background(void *argument)
{
	struct recorder *recorder = argument;
	while (!recorder->closing) {
		wait_for_work(recorder);
		catch_up(recorder);
		keep_up_if_due(recorder);
	}
	catch_up(recorder);
	if (recorder->idle.processes.count)
		error_free(store(recorder, NULL));
	// Names are waited for as long as they take, and a lock for a little while.
	int64_t deadline_us = clock_us(CLOCK_MONOTONIC) + CLOSING_PATIENCE_US;
	for (;;) {
		catch_up(recorder);
		const struct error *failure = recorder->failure;
		if (!failure && naming_is_waiting(recorder->naming))
			wait_for_work(recorder);
		else if (!failure || failure->code != EBUSY ||
			 clock_us(CLOCK_MONOTONIC) > deadline_us)
			break;
	}
	keep_up_if_due(recorder);
	return NULL;
}

static void recorder_free(struct recorder *recorder)
{
	lookups_stop(recorder->lookups);
	free(recorder->ids);
	idle_names_release(&recorder->idle, NULL);
	naming_free(recorder->naming);
	store_close(recorder->spare_reader);
	writer_close(recorder->writer);
	backlog_free(recorder->backlog);
	error_free(recorder->failure);
	sem_destroy(&recorder->work);
	map_clear(&recorder->foreseen);
	free_targets(recorder->targets);
	free_targets(recorder->new_targets);
	free(recorder->path);
	free(recorder);
}
DEFINE_AUTO(struct recorder *, recorder_free)

struct error *recorder_open(const struct recorder_options *options, struct recorder **out)
{
	AUTO(recorder_free) struct recorder *recorder = NEW(struct recorder);
	sem_init(&recorder->work, 0, 0);
	recorder->path = xstrdup(options->path);
	recorder->backlog = backlog_new();
	recorder->uninspected = -1;
	recorder->skips_idle_names = options->skips_idle_names;
	recorder->is_new = access(options->path, F_OK);
	recorder->finishes_upkeep = options->finishes_upkeep;
	recorder_set_retention(recorder, &options->retention);
	struct error *err = writer_open(options->path, &recorder->writer);
	err = err ? err : lookups_start(&options->symbols, wake, recorder, &recorder->lookups);
	if (err)
		return err;
	locks_announce(writer_locks(recorder->writer));
	recorder->naming = naming_new(recorder->writer, recorder->lookups);
	recorder->ids = ids_new(recorder->writer, recorder->naming);
	err = background_start("pmpd-store", write_in_background, recorder, &recorder->thread);
	if (!err)
		*out = TAKE(recorder);
	return err;
}

struct error *recorder_close(struct recorder *recorder)
{
	recorder->closing = true;
	wake(recorder);
	pthread_join(recorder->thread, NULL);
	int64_t dropped = unstored_samples(recorder);
	struct error *err =
		error_wrap(TAKE(recorder->failure), "dropped %lld samples", (long long)dropped);
	recorder_free(recorder);
	return err;
}

void recorder_set_retention(struct recorder *recorder, const struct retention *retention)
{
	recorder->keep_us = retention->keep_us;
	recorder->max_bytes = retention->max_bytes;
	recorder->upkeep_due_us = 0;
}

void recorder_set_targets(struct recorder *recorder, struct target_states states)
{
	struct target_states *copy = NEW(struct target_states);
	*copy = states;
	free_targets(atomic_exchange(&recorder->new_targets, copy));
}

void recorder_note_host(struct recorder *recorder, int64_t uninspected)
{
	recorder->uninspected = uninspected;
}

void recorder_note_timeout(struct recorder *recorder, int64_t timeout_us)
{
	recorder->timeout_us = timeout_us;
}

void recorder_foresee(struct recorder *recorder, const struct stack *stack)
{
	for (size_t i = 0; recorder->is_new && recorder->uninspected < 0 && i < stack->depth; i++) {
		const struct place *place = &stack->places[i];
		if (recorder->foreseen.count == MOST_FORESEEN || place->label || !place->module ||
		    !place->module->is_elf || !MAP_INSERT(&recorder->foreseen, place->module->hash))
			continue;
		struct lookup *lookup = NEW(struct lookup);
		*lookup = (struct lookup){ module_ref(place->module), .is_rehearsal = true };
		PUSH(&lookup->addresses, place->address);
		lookups_ask(recorder->lookups, lookup);
	}
}

static void describe(void *recorder, struct scope *scope)
{
	struct lookup *lookup = NEW(struct lookup);
	lookup->scope = scope_ref(scope);
	lookups_ask(((struct recorder *)recorder)->lookups, lookup);
}

struct describer recorder_describer(struct recorder *recorder)
{
	return (struct describer){ describe, recorder };
}

void recorder_submit(struct recorder *recorder, struct batch *batch)
{
	recorder->has_batches = true;
	backlog_add(recorder->backlog, batch);
	wake(recorder);
}

bool recorder_needs_new_run(struct recorder *recorder)
{
	return backlog_needs_new_run(recorder->backlog);
}

bool recorder_claim(struct recorder *recorder, pid_t pid)
{
	return locks_claim(writer_locks(recorder->writer), pid);
}

void recorder_release(struct recorder *recorder, pid_t pid)
{
	locks_release(writer_locks(recorder->writer), pid);
}

void recorder_recall(struct recorder *recorder, const struct identity *process,
		     struct earlier_threads *out)
{
	if (recorder->is_new && !recorder->has_batches)
		return;
	// A new connection parses the schema, which takes longer than to open the process.
	sqlite3 *db = atomic_exchange(&recorder->spare_reader, NULL);
	AUTO(error_free)
	struct error *err = db ? NULL : store_open_second_reader(recorder->path, &db);
	if (err)
		return;
	fact_rows_recall(db, ids_boot(recorder->ids), process, out);
	store_close(atomic_exchange(&recorder->spare_reader, db));
}
