#include "cli/query/summing.h"
#include "common/hash.h"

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

#define SUM_OF "SELECT count(*), pmp_sum(thread, stack, state, n, wall_us, cpu_us) FROM "

struct error *summing_prepare(sqlite3 *db, struct summing *out)
{
	return sql_prepare(db, SUM_OF "sample WHERE bucket = ?", &out->bucket)
		       ?: sql_prepare(db, SUM_OF "digest WHERE bucket = ? AND covered_us = ?",
				      &out->digest);
}

struct error *summing_add_bucket(struct summing *summing, int64_t bucket)
{
	sql_bind(summing->bucket, "i", bucket);
	return sql_run(summing->bucket, NULL);
}

struct error *summing_add_digest(struct summing *summing, int64_t bucket, int64_t covered_us,
				 int64_t *rows)
{
	sql_bind(summing->digest, "ii", bucket, covered_us);
	return sql_run(summing->digest, rows);
}
