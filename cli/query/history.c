#include "cli/query/history.h"
#include "cli/query/local.h"
#include "cli/query/lookup.h"
#include "cli/query/subject.h"
#include "common/hash.h"

enum {
	WAIT_FUNCTIONS = 4, // Of the program's own.
};

// total() cannot overflow, whatever the file holds.
static const char select_bars[] =
	"SELECT location, stack, under_us, total(n), total(total_us) FROM duration"
	" WHERE program = ? GROUP BY 1, 2, 3";

static uint64_t hash_function(uint64_t hash, const struct function *function)
{
	return hash_text(hash_text(hash, function->short_name),
			 function->file ? basename(function->file) : NULL);
}

static uint64_t key_of_calls(const char *program, const struct function *function)
{
	return hash_function(hash_text(0, program), function);
}

static uint64_t key_of_waits(const char *program, const struct stack *stack)
{
	size_t own = stack_own_index(stack);
	uint64_t key = hash_text(1, program);
	if (own) // What it called says what kind of wait this is.
		key = hash_function(key, stack->frames[own - 1]->function);
	for (size_t i = own, left = WAIT_FUNCTIONS; i < stack->depth && left; i++) {
		if (i == own || !stack->frames[i]->function->marks.runtime) {
			key = hash_function(key, stack->frames[i]->function);
			left--;
		}
	}
	return key;
}

static int compare_bars(const void *left, const void *right)
{
	const struct bar *a = left, *b = right;
	return (a->under_us > b->under_us) - (a->under_us < b->under_us);
}

// Leaves one bar for each bound.
static void merge_bars(struct histogram *histogram)
{
	SORT(histogram, compare_bars);
	struct bar *last = histogram->items;
	for (size_t i = 1; i < histogram->count; i++) {
		struct bar bar = histogram->items[i];
		if (bar.under_us != last->under_us) {
			*++last = bar;
			continue;
		}
		last->count = MIN(last->count + bar.count, WINDOW_ALL.until_us);
		last->total_us = MIN(last->total_us + bar.total_us, WINDOW_ALL.until_us);
	}
	histogram->count = last - histogram->items + 1;
}

struct error *history_load(struct history *history, const struct source *local,
			   const struct rules *rules, const char *program)
{
	AUTO(catalog_free) struct catalog *catalog = catalog_new(rules, false);
	AUTO(lookup_free) struct lookup *lookup = NULL;
	AUTO(sqlite3_finalize) sqlite3_stmt *row = NULL;
	struct error *err = lookup_new(local_db(local), catalog, &lookup);
	if (err)
		return err;
	err = sql_query(local_db(local), &row, select_bars, "s", program);
	while (!err && sql_next(row, &err)) {
		uint64_t key;
		if (sqlite3_column_int64(row, 1)) {
			key = key_of_waits(program,
					   lookup_stack(lookup, sqlite3_column_int64(row, 1)));
		} else {
			const struct location *at =
				lookup_location(lookup, sqlite3_column_int64(row, 0));
			key = key_of_calls(program, at->frames[at->count - 1]->function);
		}
		struct bar bar = { column_bounded(row, 2), column_bounded(row, 3),
				   column_bounded(row, 4) };
		if (!bar.count)
			continue;
		struct histogram *histogram = MAP_GET(&history->histograms, key, struct histogram);
		PUSH(histogram, bar);
	}
	MAP_EACH(struct histogram, histogram, &history->histograms)
		merge_bars(histogram);
	return lookup_finish(lookup, err);
}

const struct histogram *history_of_calls(const struct history *history, const char *program,
					 const struct function *function)
{
	uint64_t key = key_of_calls(program, function);
	return MAP_FIND(&history->histograms, key);
}

const struct histogram *history_of_waits(const struct history *history, const char *program,
					 const struct stack *stack)
{
	uint64_t key = key_of_waits(program, stack);
	return MAP_FIND(&history->histograms, key);
}

void history_clear(struct history *history)
{
	MAP_EACH(struct histogram, histogram, &history->histograms)
		free(histogram->items);
	map_clear(&history->histograms);
}
