#include "cli/query/summing.h"
#include "common/background.h"
#include "common/hash.h"
#include "common/store/store.h"
#include <string.h>

#define WORTH_A_THREAD_US (2 * HOUR_US)

struct helper {
	sqlite3 *db;
	pthread_t thread;
	struct window window;
	VEC(int64_t) left; // The buckets that the caller left to it.

	// The thread's own.
	VEC(int64_t) read;
	struct sums sums;
	struct error *err;
};

// The entry with these ids, or the free one where it belongs. The capacity is a power of two.
static struct sum *find(const struct sums *sums, const struct sum *row)
{
	// Ids are small, so one round of mixing will do.
	uint64_t ids = (uint64_t)row->state << 48 ^ (uint64_t)row->thread << 28 ^ row->stack;
	for (size_t i = hash_word(0, ids);; i++) {
		struct sum *entry = &sums->entries[i & (sums->capacity - 1)];
		if (!entry->thread || (entry->thread == row->thread && entry->stack == row->stack &&
				       entry->state == row->state))
			return entry;
	}
}

static void sums_add(struct sums *sums, const struct sum *row)
{
	if (3 * sums->count >= sums->capacity) {
		struct sums old = *sums;
		sums->capacity = old.capacity ? 2 * old.capacity : 256;
		sums->entries = xcalloc(sums->capacity, sizeof *old.entries);
		for (size_t i = 0; i < old.capacity; i++)
			if (old.entries[i].thread)
				*find(sums, &old.entries[i]) = old.entries[i];
		free(old.entries);
	}
	struct sum *entry = find(sums, row);
	if (!entry->thread) {
		*entry = *row;
		sums->count++;
		return;
	}
	entry->amount.n += row->amount.n;
	entry->amount.wall_us += row->amount.wall_us;
	entry->amount.cpu_us += row->amount.cpu_us;
}

// An SQL aggregate gets a row in two thirds of the time that stepping to it would take.
static void take_row(sqlite3_context *context, int count, sqlite3_value **values)
{
	struct sum row = { sqlite3_value_int64(values[0]),
			   sqlite3_value_int64(values[1]),
			   sqlite3_value_int64(values[2]),
			   { sqlite3_value_double(values[3]), sqlite3_value_double(values[4]),
			     sqlite3_value_double(values[5]) } };
	if (row.thread)
		sums_add(sqlite3_user_data(context), &row);
}

static void end_rows(sqlite3_context *context)
{
	sqlite3_result_null(context);
}

void summing_attach(sqlite3 *db, struct sums *sums)
{
	sqlite3_create_function(db, "pmp_sum", 6, SQLITE_UTF8 | SQLITE_DIRECTONLY, sums, NULL,
				take_row, end_rows);
}

struct error *summing_prepare(sqlite3 *db, sqlite3_stmt **out)
{
	return sql_prepare(db,
			   "SELECT pmp_sum(thread, stack, state, n, wall_us, cpu_us) FROM sample"
			   " WHERE bucket = ?",
			   out);
}

struct error *summing_add_bucket(sqlite3_stmt *stmt, int64_t bucket)
{
	sql_bind(stmt, "i", bucket);
	return sql_run(stmt, NULL);
}

static void *read_share(void *argument)
{
	struct helper *helper = argument;
	AUTO(sqlite3_finalize) sqlite3_stmt *bucket = NULL;
	AUTO(sqlite3_finalize) sqlite3_stmt *sum = NULL;
	struct error *err = summing_prepare(helper->db, &sum);
	if (!err)
		err = sql_query(helper->db, &bucket,
				"SELECT id FROM bucket WHERE id % 2 AND start_us >= ?"
				" AND start_us + max(length_us, 1) <= ? ORDER BY start_us, id",
				"ii", helper->window.since_us, helper->window.until_us);
	while (!err && sql_next(bucket, &err)) {
		PUSH(&helper->read, sqlite3_column_int64(bucket, 0));
		err = summing_add_bucket(sum, sqlite3_column_int64(bucket, 0));
	}
	helper->err = err;
	return NULL;
}

static void helper_free(struct helper *helper)
{
	store_close(helper->db);
	error_free(helper->err);
	free(helper->left.items);
	free(helper->read.items);
	free(helper->sums.entries);
	free(helper);
}
DEFINE_AUTO(struct helper *, helper_free)

struct helper *helper_start(sqlite3 *db, struct window window)
{
	if (window_length_us(window) < WORTH_A_THREAD_US)
		return NULL;
	AUTO(helper_free) struct helper *helper = NEW(struct helper);
	helper->window = window;
	AUTO(error_free)
	struct error *err = store_open_second_reader(sqlite3_db_filename(db, "main"), &helper->db);
	int moved = true;
	sqlite3_file_control(db, "main", SQLITE_FCNTL_HAS_MOVED, &moved);
	if (err || moved)
		return NULL;
	summing_attach(helper->db, &helper->sums);
	err = background_start("pmp-sums", read_share, helper, &helper->thread);
	return err ? NULL : TAKE(helper);
}

bool helper_takes(struct helper *helper, int64_t bucket, struct window extent)
{
	bool takes = helper && bucket % 2 && extent.since_us >= helper->window.since_us &&
		     extent.until_us <= helper->window.until_us && window_length_us(extent);
	if (takes)
		PUSH(&helper->left, bucket);
	return takes;
}

struct error *helper_finish(struct helper *helper, sqlite3_stmt *stmt, struct sums *sums)
{
	if (!helper)
		return NULL;
	AUTO(helper_free) struct helper *done = helper;
	pthread_join(done->thread, NULL);
	struct error *err = NULL;
	// The two connections see the file at different moments, and pmpd may have merged between.
	size_t count = done->left.count;
	if (!done->err && count && count == done->read.count &&
	    !memcmp(done->left.items, done->read.items, count * sizeof(int64_t))) {
		for (size_t i = 0; i < done->sums.capacity; i++)
			if (done->sums.entries[i].thread)
				sums_add(sums, &done->sums.entries[i]);
		return NULL;
	}
	for (size_t i = 0; i < done->left.count && !err; i++)
		err = summing_add_bucket(stmt, done->left.items[i]);
	return err;
}
