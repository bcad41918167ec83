// The fleet itself remembers how far each database has been pushed, in a mark that is written after
// the rows that it covers. A push that dies is repeated from the same mark, at least as far as it
// had meant to go, so its rows have the same keys and replace those that did arrive.
//
// A roll-up can merge buckets that were pushed with ones that were not. It keeps each hour's
// totals, so where there are new buckets from before the mark, the difference in the totals is
// sent.
#include "cli/fleet/findings.h"
#include "cli/fleet/fleet.h"
#include "cli/fleet/tables.h"
#include "cli/query/local.h"
#include "common/hash.h"
#include "common/log.h"
#include "common/store/locks.h"
#include "common/store/store.h"
#include "common/times.h"
#include <errno.h>

// How far a live pmpd's writes may lag, and when a run that has not ended is taken for dead.
#define LAG_US (3 * SECOND_US)
#define DEAD_US MINUTE_US
enum {
	FAST_RATE_HZ = 100
};

struct mark {
	int64_t pushed_us, intended_us;
	int64_t last_bucket, last_run, oldest_us; // Of the database, then.
};

// Keeps the first failure, and then gives 0. `a` and `b` are ?1 and ?2.
static int64_t ask(const struct push *push, struct error **err, const char *sql, int64_t a,
		   int64_t b)
{
	AUTO(sqlite3_finalize) sqlite3_stmt *row = NULL;
	int64_t answer = 0;
	*err = *err ? *err : sql_query(push->db, &row, sql, "ii", a, b);
	*err = *err ? *err : sql_run(row, &answer);
	return MAX(0, MIN(answer, WINDOW_ALL.until_us));
}

static struct error *read_mark(struct push *push, struct mark *mark)
{
	AUTO(buffer_clear) struct buffer answer = { 0 };
	struct error *err = client_query(
		push->client, &answer,
		"SELECT version, pushed_us, intended_us, last_bucket, last_run, oldest_us"
		" FROM pmp_push FINAL WHERE source = %lld ORDER BY version DESC",
		(long long)push->source);
	char *rest = err ? NULL : answer.text, *row = fields_next_row(&rest);
	int64_t version = fields_next_time(&row);
	push->version = MAX(version, clock_us(CLOCK_REALTIME));
	int64_t *fields[] = { &mark->pushed_us, &mark->intended_us, &mark->last_bucket,
			      &mark->last_run, &mark->oldest_us };
	for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
		*fields[i] = fields_next_time(&row);
	return err;
}

static struct error *write_mark(struct push *push, const struct mark *mark)
{
	AUTO(buffer_clear) struct buffer row = { 0 };
	push->version++;
	push_begin_row(push, &row);
	fields_add(&row, "iiiii\n", mark->pushed_us, mark->intended_us, mark->last_bucket,
		   mark->last_run, mark->oldest_us);
	return client_insert(push->client, "pmp_push", &row);
}

// Retention moves the start of the database forward. Past the mark, it took what was not pushed.
static void warn_of_loss(const struct push *push, const struct mark *mark, struct error **err)
{
	int64_t runs = ask(push, err,
			   "SELECT seq - ?1 - (SELECT count(*) FROM run WHERE id > ?1)"
			   " FROM sqlite_sequence WHERE name = 'run'",
			   mark->last_run, 0);
	int64_t first_run = ask(push, err, "SELECT min(id) FROM run", 0, 0);
	int64_t until_us = push->oldest_us ? push->oldest_us : clock_us(CLOCK_REALTIME);
	bool cut = first_run && first_run <= mark->last_run;
	bool live = mark->intended_us % WINDOW_RESOLUTION_US == 0;
	int64_t buckets = ask(push, err,
			      "SELECT seq - ?1 - (SELECT count(*) FROM bucket WHERE id > ?1)"
			      " FROM sqlite_sequence WHERE name = 'bucket'",
			      mark->last_bucket, 0);
	if (!*err && mark->pushed_us && until_us > mark->pushed_us && until_us != mark->oldest_us &&
	    (runs || cut || live || buckets))
		log_notice("retention removed up to %s of history, from %s to %s, before it was "
			   "pushed",
			   duration_format(until_us - mark->pushed_us).text,
			   time_format_local(mark->pushed_us).text,
			   time_format_local(until_us).text);
}

// Leaves the hour in which the mark is to the step that goes on from there.
static struct error *push_changed_hours(struct push *push, const struct mark *mark,
					struct window *last)
{
	struct error *err = NULL;
	for (int64_t from_us = 0, start_us; !err;) {
		AUTO(free)
		char *changed = xasprintf(
			" FROM bucket WHERE id > %lld AND start_us >= ?1 AND start_us < ?2",
			(long long)mark->last_bucket);
		AUTO(free) char *first = xasprintf("SELECT min(+start_us)%s", changed);
		AUTO(free) char *end = xasprintf("SELECT max(start_us + length_us)%s", changed);
		if (!(start_us = ask(push, &err, first, from_us, mark->pushed_us)))
			break;
		struct step step = { mark->pushed_us, start_us - start_us % HOUR_US };
		from_us = step.hour_us + HOUR_US;
		step.changed = (struct window){ step.hour_us, from_us };
		if (from_us <= mark->pushed_us) {
			err = samples_push(push, &step);
			continue;
		}
		int64_t end_us = ask(push, &err, end, step.hour_us, mark->pushed_us);
		*last = (struct window){ step.hour_us, MIN(MAX(end_us, mark->pushed_us), from_us) };
	}
	return err;
}

static struct step next_step(const struct push *push, const struct mark *mark,
			     struct window changed, int64_t until_us, struct error **err)
{
	int64_t start_us = mark->pushed_us;
	if (!changed.until_us)
		start_us = ask(
			push, err,
			"SELECT max(ifnull(min(start_us), ?2), ?1) FROM run WHERE alive_us >= ?1",
			start_us, until_us - 1);
	start_us = MAX(MIN(start_us, until_us - 1), mark->pushed_us);
	// A thread's samples in one step are one row, which has to stay small.
	bool fast = ask(push, err, "SELECT max(rate_hz) > ?2 FROM run WHERE alive_us >= ?1",
			start_us, FAST_RATE_HZ);
	int64_t length_us = fast ? 10 * MINUTE_US : HOUR_US,
		hour_us = start_us - start_us % HOUR_US;
	int64_t end_us = MIN(start_us - start_us % length_us + length_us, until_us);
	end_us = MAX(end_us, MAX(changed.until_us, MIN(mark->intended_us, hour_us + HOUR_US)));
	return (struct step){
		mark->pushed_us, hour_us, { MAX(start_us, changed.until_us), end_us }, changed
	};
}

static struct error *push_steps(struct push *push, struct mark mark)
{
	struct window changed = { 0 };
	struct error *err = push_changed_hours(push, &mark, &changed);

	// Up to when nothing more will be added to the database.
	int64_t now_us = clock_us(CLOCK_REALTIME), until_us;
	if (locks_any_recorder(push->local->name)) {
		until_us = ask(push, &err,
			       "SELECT min(ifnull(min(alive_us), ?2), ?2) FROM run"
			       " WHERE NOT ended AND alive_us > ?1",
			       now_us - DEAD_US, now_us - LAG_US);
		until_us -= until_us % WINDOW_RESOLUTION_US;
	} else {
		until_us = ask(push, &err,
			       "SELECT max((SELECT max(alive_us) + 1 FROM run),"
			       " ifnull((SELECT max(start_us) + 1 FROM bucket), 0))",
			       0, 0);
	}
	until_us = MAX(until_us, mark.intended_us);

	struct mark done = { .oldest_us = push->oldest_us };
	done.last_bucket =
		ask(push, &err, "SELECT seq FROM sqlite_sequence WHERE name = 'bucket'", 0, 0);
	done.last_run = ask(push, &err, "SELECT seq FROM sqlite_sequence WHERE name = 'run'", 0, 0);
	while (!err && mark.pushed_us < until_us) {
		struct step step = next_step(push, &mark, changed, until_us, &err);
		mark.intended_us = done.pushed_us = done.intended_us = step.window.until_us;
		err = err ? err : write_mark(push, &mark);
		err = err ? err : samples_push(push, &step);
		err = err ? err : write_mark(push, &done);
		mark = done;
		changed = (struct window){ 0 };
	}
	return err;
}

static struct error *reach(struct push *push, const struct fleet_options *options,
			   struct mark *mark)
{
	struct error *err = NULL;
	for (size_t i = 0; i < options->urls.count && (!i || (err && err->code == EAGAIN)); i++) {
		error_free(err);
		client_close(TAKE(push->client));
		err = client_open(options->urls.items[i], options->credentials, &push->client);
		err = err ? err : tables_check(push->client);
		err = err ? err : read_mark(push, mark);
	}
	if (!err || err->code != ENOENT)
		return err;
	error_free(TAKE(err));
	for (size_t i = 0; i < options->urls.count && !err; i++) {
		AUTO(client_close) struct client *client = NULL;
		err = client_open(options->urls.items[i], options->credentials, &client);
		err = err ? err : tables_create(client, options->cluster);
	}
	err = err ? err : read_mark(push, mark);
	if (err && err->code == ENOENT)
		return error_remedy(
			err, "A cluster without ZooKeeper or Keeper cannot pass new tables on. "
			     "Push once with --cluster, and a --to for each of its servers.");
	return err;
}

struct error *fleet_push(const struct fleet_options *options, struct source *local,
			 const struct rules *rules)
{
	AUTO(buffer_clear) struct buffer labels = { 0 };
	buffer_printf(&labels, "[");
	FOR_EACH(label, &options->labels) {
		buffer_add(&labels, ",", label > options->labels.items);
		fields_add_literal(&labels, *label);
	}
	buffer_printf(&labels, "]");

	struct push push = {
		.local = local, .db = local_db(local), .rules = rules, .labels = labels.text
	};
	sqlite3_stmt *row = NULL;
	struct error *err = store_begin_read(push.db);
	err = err ? err
		  : sql_prepare(push.db,
				"SELECT (SELECT host FROM run ORDER BY id DESC),"
				" (SELECT id FROM origin), (SELECT min(start_us) FROM run)",
				&row);
	if (!err && sql_next(row, &err))
		push.host = options->hosts.count ? options->hosts.items[0] : sql_text(row, 0);
	if (push.host) {
		push.source = (int64_t)hash_text(sqlite3_column_int64(row, 1), push.host);
		push.oldest_us = MAX(0, MIN(sqlite3_column_int64(row, 2), WINDOW_ALL.until_us));
		struct mark mark = { 0 };
		err = reach(&push, options, &mark);
		if (!err)
			warn_of_loss(&push, &mark, &err);
		// Findings first: they are what is urgent, and their episodes go by the old mark.
		err = err ? err : findings_push(&push, mark.pushed_us);
		err = err ? err : push_steps(&push, mark);
	}
	sqlite3_finalize(row);
	client_close(push.client);
	error_free(sql_exec(push.db, "COMMIT"));
	return err;
}
