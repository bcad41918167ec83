#include "cli/query/local.h"
#include "cli/query/dumped.h"
#include "cli/query/lookup.h"
#include "cli/query/summing.h"
#include "cli/query/watches.h"
#include "common/sizes.h"
#include "common/store/locks.h"
#include "common/store/store.h"
#include "common/text.h"
#include <errno.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

struct local {
	struct source source;
	sqlite3 *db;
	char *path;
	struct sums sums; // Empty between scans.
};

// Reading one profile.
struct scan {
	sqlite3 *db;
	struct profile *profile;
	struct lookup *lookup;
	struct map processes; // The ids of those that were chosen.
	// The thread last asked about. NULL if it is not wanted.
	int64_t thread_id;
	const struct thread *thread;
	struct sums *sums; // Not yet in the profile.
	struct window summed; // What they are spread over.
	int64_t exited_us; // None of the processes has a sample after this.
};

static void add_sum(struct scan *scan, const struct sum *sum, struct window window, bool is_span)
{
	if (sum->thread != scan->thread_id) {
		const struct thread *thread = lookup_thread(scan->lookup, sum->thread);
		bool wanted = MAP_FIND(&scan->processes, thread->process->id) &&
			      query_wants_thread(&scan->profile->query, thread);
		scan->thread_id = sum->thread;
		scan->thread = wanted ? thread : NULL;
	}
	if (!scan->thread)
		return;
	struct observation observation = {
		.thread = scan->thread,
		.stack = lookup_stack(scan->lookup, sum->stack),
		.state = lookup_state(scan->lookup, sum->state),
		.window = window,
		.is_span = is_span,
		.amount = sum->amount,
	};
	profile_add(scan->profile, &observation);
}

static void flush_sums(struct scan *scan)
{
	for (size_t i = 0; i < scan->sums->capacity; i++)
		if (scan->sums->entries[i].thread)
			add_sum(scan, &scan->sums->entries[i], scan->summed, false);
	free(scan->sums->entries);
	*scan->sums = (struct sums){ 0 };
}

// The profile's interval that `extent` lies wholly in, or an empty window.
static struct window interval_around(const struct profile *profile, struct window extent)
{
	int64_t start_us = MAX(extent.since_us, profile->query.window.since_us);
	struct window interval = profile_interval(profile, profile_interval_at(profile, start_us));
	bool is_inside =
		extent.since_us >= interval.since_us && extent.until_us <= interval.until_us;
	return is_inside && window_length_us(extent) ? interval : (struct window){ 0 };
}

// Buckets that lie wholly in one interval are summed together.
static void begin_bucket(struct scan *scan, struct window bucket)
{
	// pmpd outlasts its targets, but a window that ends with them has all of their last bucket.
	if (bucket.since_us < scan->exited_us)
		bucket.until_us = MIN(bucket.until_us, scan->exited_us);
	struct window interval = interval_around(scan->profile, bucket);
	struct window summed = window_length_us(interval) ? interval : bucket;
	if (summed.since_us != scan->summed.since_us || summed.until_us != scan->summed.until_us)
		flush_sums(scan);
	scan->summed = summed;
}

// Clipped, so that no time in a damaged file can overflow.
static struct window read_window(sqlite3_stmt *row, int column)
{
	struct window window = { sqlite3_column_int64(row, column),
				 sqlite3_column_int64(row, column + 1) };
	window = window_overlap(window, WINDOW_ALL);
	return window.since_us < window.until_us ? window : (struct window){ 0 };
}

struct bucket {
	int64_t id;
	struct window extent;
};

// Those in the window that begin in one hour, in order.
struct hour {
	struct bucket *items;
	size_t count, capacity;
};

static struct error *scan_hour(struct scan *scan, struct summing *summing, const struct hour *hour)
{
	struct window extent = hour->items[0].extent;
	int64_t newest = 0, digested = 0;
	uint64_t covered_us = 0;
	FOR_EACH(bucket, hour) {
		newest = MAX(newest, bucket->id);
		covered_us += window_length_us(bucket->extent);
		extent.until_us = MAX(extent.until_us, bucket->extent.until_us);
	}
	struct error *err = NULL;
	if (window_length_us(interval_around(scan->profile, extent))) {
		begin_bucket(scan, extent);
		err = summing_add_digest(summing, newest, (int64_t)covered_us, &digested);
	}
	for (size_t i = 0; i < hour->count && !digested && !err; i++) {
		begin_bucket(scan, hour->items[i].extent);
		err = summing_add_bucket(summing, hour->items[i].id);
	}
	return err;
}

static struct error *scan_buckets(struct scan *scan, struct window window)
{
	AUTO(sqlite3_finalize) sqlite3_stmt *row = NULL;
	AUTO(summing_clear) struct summing summing = { 0 };
	struct error *err =
		sql_query(scan->db, &row,
			  "SELECT id, start_us, start_us + max(length_us, 1) AS end_us FROM bucket"
			  " WHERE end_us > ? AND start_us < ? ORDER BY start_us, id",
			  "ii", window.since_us, window.until_us);
	err = err ? err : summing_prepare(scan->db, &summing);
	struct hour hour = { 0 };
	while (!err && sql_next(row, &err)) {
		struct bucket bucket = { sqlite3_column_int64(row, 0), read_window(row, 1) };
		if (hour.count &&
		    bucket.extent.since_us / HOUR_US != hour.items[0].extent.since_us / HOUR_US) {
			err = scan_hour(scan, &summing, &hour);
			hour.count = 0;
		}
		PUSH(&hour, bucket);
	}
	if (!err && hour.count)
		err = scan_hour(scan, &summing, &hour);
	free(hour.items);
	flush_sums(scan);
	return err;
}

static struct error *scan_spans(struct scan *scan, struct window window)
{
	static const char select[] =
		"SELECT thread, stack, state, (b - a) * rate_hz / 1e6, b - a, a, b"
		" FROM " LOCAL_SPANS " WHERE a < ?2 AND b > ?1";
	AUTO(sqlite3_finalize) sqlite3_stmt *row = NULL;
	struct error *err =
		sql_query(scan->db, &row, select, "ii", window.since_us, window.until_us);
	while (!err && sql_next(row, &err)) {
		struct sum sum = { sqlite3_column_int64(row, 0),
				   sqlite3_column_int64(row, 1),
				   sqlite3_column_int64(row, 2),
				   { sqlite3_column_double(row, 3),
				     sqlite3_column_double(row, 4) } };
		add_sum(scan, &sum, read_window(row, 5), true);
	}
	return err;
}

static struct error *list_notices(sqlite3 *db, const struct map *processes,
				  void (*take)(void *context, const char *text), void *context)
{
	AUTO(sqlite3_finalize) sqlite3_stmt *row = NULL;
	AUTO(free) char *last = NULL;
	struct error *err = sql_prepare(db, "SELECT process, text FROM notice ORDER BY text", &row);
	while (!err && sql_next(row, &err)) {
		int64_t process = sqlite3_column_int64(row, 0);
		if (!MAP_FIND(processes, process) || text_equal(last, sql_text(row, 1)))
			continue;
		free(last);
		last = xstrdup(sql_text(row, 1));
		take(context, last);
	}
	return err;
}

static void add_notice(void *profile, const char *text)
{
	profile_add_notice(profile, text);
}

static struct error *fill(struct source *source, struct profile *profile)
{
	const struct query *query = &profile->query;
	struct local *local = (struct local *)source;
	AUTO(lookup_free) struct lookup *lookup = NULL;
	struct error *err = lookup_new(local->db, profile->catalog, &lookup);
	if (err)
		return err;
	lookup_titles_at(lookup, query->window.until_us);
	struct scan scan = { local->db, profile, lookup, .sums = &local->sums };
	AUTO(watches_clear) struct watches watches = { 0 };
	err = watches_load(scan.db, query, query->window, &watches);
	bool is_over = true, is_import = false;
	FOR_EACH(watch, &watches) {
		coverage_add(&profile->coverage, window_overlap(watch->window, query->window));
		MAP_INSERT(&scan.processes, watch->process);
		scan.exited_us =
			MAX(scan.exited_us, watch->exited ? watch->window.until_us : INT64_MAX);
		is_import |= watch->is_import;
		profile->is_host |=
			watch->is_host && (!query->targets.count || query_wants_host(query));
		is_over &= watch->exited && watch->window.since_us >= query->window.since_us &&
			   watch->window.until_us <= query->window.until_us;
	}
	if (is_import && !err)
		err = dumped_describe(scan.db, profile);
	profile->is_whole = is_over || (is_import && !profile->dumps);
	err = err ? err : scan_buckets(&scan, query->window);
	err = err ? err : scan_spans(&scan, query->window);
	err = err ? err : list_notices(scan.db, &scan.processes, add_notice, profile);
	map_clear(&scan.processes);
	return lookup_finish(lookup, err);
}

static struct error *extent(struct source *source, const struct query *query, struct window *out)
{
	AUTO(watches_clear) struct watches watches = { 0 };
	struct error *err = watches_load(local_db(source), query, WINDOW_ALL, &watches);
	*out = watches_extent(&watches);
	return error_wrap(err, "cannot read %s", source->name);
}

static void close_local(struct source *source)
{
	struct local *local = (struct local *)source;
	store_close(local->db);
	free(local->path);
	free(local);
}

sqlite3 *local_db(const struct source *source)
{
	return source->fill == fill ? ((const struct local *)source)->db : NULL;
}

void local_notices(const struct source *source, const struct map *processes,
		   void (*take)(void *context, const char *text), void *context)
{
	if (local_db(source))
		error_free(list_notices(local_db(source), processes, take, context));
}

struct window local_own_window(const struct source *source)
{
	sqlite3 *db = local_db(source);
	struct window own = { 0 };
	if (db) {
		error_free(sql_integer(db, "SELECT value FROM setting WHERE name = 'since_us'",
				       &own.since_us));
		error_free(sql_integer(db, "SELECT value FROM setting WHERE name = 'until_us'",
				       &own.until_us));
	}
	return window_overlap(own, WINDOW_ALL);
}

bool local_is_named(const struct source *source)
{
	AUTO(sqlite3_finalize) sqlite3_stmt *row = NULL;
	AUTO(error_free)
	struct error *err = sql_prepare(
		local_db(source), "SELECT 1 FROM location WHERE symbol_quality = -1 LIMIT 1", &row);
	return !err && !sql_next(row, &err) && !err;
}

enum recorded local_recorded(const struct source *source, const struct query *query,
			     int64_t burst_age_us)
{
	int64_t now_us = clock_us(CLOCK_REALTIME);
	struct window recent = { now_us - MAX(burst_age_us, MINUTE_US), WINDOW_ALL.until_us };
	AUTO(watches_clear) struct watches watches = { 0 };
	enum recorded recorded = RECORDED_NOT;
	if (local_db(source))
		error_free(watches_load(local_db(source), query, recent, &watches));
	bool any_recorder = watches.count && locks_any_recorder(source->name);
	FOR_EACH(watch, &watches) {
		if (watch->is_live && any_recorder)
			return RECORDED_LIVE;
		if (watch->is_burst && !watch->exited &&
		    watch->window.until_us > now_us - burst_age_us)
			recorded = RECORDED_IN_BURSTS;
	}
	return recorded;
}

int64_t local_longest_bucket_us(const struct source *source, struct window window)
{
	AUTO(sqlite3_finalize) sqlite3_stmt *row = NULL;
	int64_t longest_us = 0;
	if (local_db(source))
		error_free(sql_query(local_db(source), &row,
				     "SELECT max(length_us) FROM bucket"
				     " WHERE start_us + length_us > ? AND start_us < ?",
				     "ii", window.since_us, window.until_us));
	if (row)
		error_free(sql_run(row, &longest_us));
	return longest_us;
}

// A pmpd that is started by cron fails and exits, so there is none to ask.
static bool is_disk_full(const char *path)
{
	struct statvfs disk;
	struct stat file;
	if (statvfs(path, &disk) || stat(path, &file) || disk.f_flag & ST_RDONLY || !disk.f_blocks)
		return false;
	// Root may use the reserve, but for the 16 MB that ext4 keeps for itself.
	return !disk.f_bavail && (file.st_uid || disk.f_bfree * disk.f_frsize <= 16 * MIB);
}

struct recording_failure local_failure(const struct source *source)
{
	static const char *const causes[] = {
		[ENOSPC] = "the disk is full",
		[EBUSY] = "another program has locked the database",
		[EFBIG] = "a reader of the database has not finished",
		[EBADMSG] = "the database is corrupt",
		[EACCES] = "pmpd may not write to the database",
	};
	struct storing_failure failure = { 0 };
	if (local_db(source) && locks_any_recorder(source->name))
		failure = locks_failure(source->name);
	else if (local_db(source) && is_disk_full(source->name))
		failure.code = ENOSPC;
	const char *cause = (size_t)failure.code < ARRAY_SIZE(causes) ? causes[failure.code] : NULL;
	if (failure.code && !cause)
		cause = "writing to the database fails";
	return (struct recording_failure){ cause, failure.samples };
}

struct source *local_adopt(sqlite3 *db, const char *name)
{
	struct local *local = NEW(struct local);
	local->db = db;
	local->path = xstrdup(name);
	local->source = (struct source){ local->path, extent, fill, close_local };
	summing_attach(db, &local->sums);
	return &local->source;
}

struct error *local_open(const char *path, struct source **out)
{
	sqlite3 *db = NULL;
	struct error *err = store_open_reader(path, &db);
	if (!err)
		*out = local_adopt(db, path);
	return err;
}
