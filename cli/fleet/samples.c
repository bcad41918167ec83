#include "cli/fleet/push.h"
#include "cli/query/cmdline_shown.h"
#include "common/hash.h"

enum {
	BATCH_BYTES = 4 << 20
};
enum column {
	START,
	LENGTH,
	IS_SPAN,
	STACK,
	STATE,
	MICRO_N,
	WALL,
	CPU,
	COLUMN_COUNT
};

// A thread, and then the columns. Buckets and sleeps are chosen by ?1 and ?2.
#define PIECES                                                                                     \
	"SELECT thread, start_us AS a, max(length_us, 1) AS length, 0, stack, state,"              \
	" CAST(round(n * 1e6) AS INTEGER) AS n, wall_us AS wall, cpu_us AS cpu"                    \
	" FROM bucket CROSS JOIN sample ON bucket = id WHERE start_us >= ?1 AND start_us < ?2"     \
	"  AND state NOT IN (SELECT id FROM state WHERE kind = 'task')"                            \
	" UNION ALL SELECT thread, a, b - a, 1, stack, state,"                                     \
	" CAST(round((b - a) * rate_hz) AS INTEGER), b - a, 0 FROM ("                              \
	"  SELECT thread, stack, state, rate_hz, max(span.start_us, ?1) AS a,"                     \
	"   min(coalesce(end_us, alive_us), ?2) AS b FROM run CROSS JOIN span ON run = id"         \
	"  WHERE alive_us > ?1 AND span.start_us < ?2) WHERE b > a"

static const char select_pieces[] = PIECES " ORDER BY 1";
static const char select_totals[] =
	"SELECT thread, min(a), max(a + length) - min(a), 0, stack, state, sum(n), sum(wall), "
	"sum(cpu)"
	" FROM (" PIECES ") GROUP BY thread, stack, state ORDER BY thread";

// Each watch, and then as a watch of no length the last title that its process had, if any.
static const char select_watches[] =
	"WITH watched AS (SELECT process.id AS id, max(watch.start_us, ?1) AS a,"
	"  min(max(coalesce(end_us, alive_us), watch.start_us + 1), ?2) AS b, process.pid AS pid,"
	"  name, executable, command, cgroups,"
	"  (SELECT group_concat(text, char(10)) FROM notice WHERE notice.process = process.id)"
	" FROM run CROSS JOIN watch ON run = run.id JOIN process ON process.id = watch.process"
	" WHERE alive_us >= ?1 AND watch.start_us < ?2 AND b > a)"
	" SELECT * FROM watched UNION ALL"
	" SELECT id, max(at_us, a + 1), max(at_us, a + 1), pid, name, '', text, '', ''"
	" FROM watched JOIN title ON process = id"
	"  AND at_us = (SELECT max(at_us) FROM title WHERE process = id AND at_us < b)";

struct piece {
	int64_t thread, value[COLUMN_COUNT];
};

struct sender {
	struct push *push;
	const struct step *step;
	struct lookup *lookup;
	sqlite3_stmt *stack_hash;
	struct outbox outbox;
	struct map stacks, states; // Their keys, by id.
	VEC(struct piece) lacking; // Of the changed totals, by thread.
	struct buffer rows, arrays[COLUMN_COUNT];
	int64_t thread; // Whose pieces are in the arrays.
	struct error *err;
};

// Row ids are never reused within a database, and `source` differs for a new one.
static int64_t key_of(const struct push *push, int64_t id)
{
	return (int64_t)hash_word(push->source, id);
}

static struct piece read_piece(struct sender *sender, sqlite3_stmt *row)
{
	struct piece piece = { sqlite3_column_int64(row, 0) };
	for (int i = 0; i < COLUMN_COUNT; i++)
		piece.value[i] = sqlite3_column_int64(row, i + 1);
	int64_t *stack = MAP_GET(&sender->stacks, piece.value[STACK], int64_t);
	int64_t *state = MAP_GET(&sender->states, piece.value[STATE], int64_t);
	if (!*stack) {
		int64_t hash = 0;
		sql_bind(sender->stack_hash, "i", piece.value[STACK]);
		while (sql_next(sender->stack_hash, &sender->err))
			hash = sqlite3_column_int64(sender->stack_hash, 0);
		*stack = outbox_add_stack(&sender->outbox,
					  lookup_stack(sender->lookup, piece.value[STACK]), hash);
	}
	if (!*state)
		*state = outbox_add_state(&sender->outbox,
					  lookup_state(sender->lookup, piece.value[STATE]));
	piece.value[STACK] = *stack;
	piece.value[STATE] = *state;
	return piece;
}

static void send_rows(struct sender *sender, const char *table, struct buffer *rows)
{
	if (!sender->err)
		sender->err = client_insert(sender->push->client, table, rows);
}

// Names go first, so that no sample is ever without them.
static void send_batch(struct sender *sender)
{
	send_rows(sender, "pmp_text", &sender->outbox.rows);
	send_rows(sender, "pmp_sample", &sender->rows);
}

static void end_thread(struct sender *sender)
{
	if (!sender->arrays[START].length)
		return;
	struct push *push = sender->push;
	const struct thread *thread = lookup_thread(sender->lookup, sender->thread);
	push_begin_row(push, &sender->rows);
	fields_add(&sender->rows, "iiiids", sender->step->hour_us, sender->step->from_us,
		   key_of(push, sender->thread), key_of(push, thread->process->id), thread->tid,
		   thread->name);
	for (int i = 0; i < COLUMN_COUNT; i++) {
		buffer_add(&sender->rows, sender->arrays[i].text, sender->arrays[i].length);
		buffer_add(&sender->rows, i + 1 < COLUMN_COUNT ? "]\t" : "]\n", 2);
		sender->arrays[i].length = 0;
	}
	if (sender->rows.length + sender->outbox.rows.length > BATCH_BYTES)
		send_batch(sender);
}

static void add_piece(struct sender *sender, const struct piece *piece)
{
	if (piece->thread != sender->thread)
		end_thread(sender);
	sender->thread = piece->thread;
	for (int i = 0; i < COLUMN_COUNT; i++) {
		buffer_add(&sender->arrays[i], sender->arrays[i].length ? "," : "[", 1);
		buffer_add_number(&sender->arrays[i], piece->value[i]);
	}
}

static bool query_window(struct sender *sender, const char *sql, struct window window,
			 sqlite3_stmt **out)
{
	if (sender->err || !window_length_us(window))
		return false;
	sender->err = sql_query(sender->push->db, out, sql, "ii", window.since_us, window.until_us);
	return !sender->err;
}

static void find_lacking(struct sender *sender)
{
	const struct push *push = sender->push;
	const struct step *step = sender->step;
	AUTO(sqlite3_finalize) sqlite3_stmt *row = NULL;
	if (!query_window(sender, select_totals, step->changed, &row))
		return;
	AUTO(buffer_clear) struct buffer answer = { 0 };
	sender->err = client_query(
		push->client, &answer,
		"SELECT thread, k, t, sum(n), sum(w), sum(c) FROM pmp_sample FINAL"
		" ARRAY JOIN start_us AS a, length_us AS l, stack AS k, state AS t,"
		" micro_n AS n, wall_us AS w, cpu_us AS c"
		" WHERE hour_us = %lld AND source = %lld AND from_us < %lld AND a + l > %lld"
		" GROUP BY thread, k, t",
		(long long)step->hour_us, (long long)push->source, (long long)step->from_us,
		(long long)push->oldest_us);
	AUTO(map_clear) struct map totals = { 0 }; // The three sums, by thread, stack and state.
	for (char *rest = answer.text, *line; !sender->err && (line = fields_next_row(&rest));) {
		int64_t key[3];
		for (size_t i = 0; i < ARRAY_SIZE(key); i++)
			key[i] = fields_next_number(&line);
		struct piece *total = MAP_GET(&totals, key, struct piece);
		for (int i = MICRO_N; i < COLUMN_COUNT; i++)
			total->value[i] = fields_next_time(&line);
	}

	while (!sender->err && sql_next(row, &sender->err)) {
		struct piece piece = read_piece(sender, row);
		const int64_t key[] = { key_of(push, piece.thread), piece.value[STACK],
					piece.value[STATE] };
		const struct piece *sent = MAP_FIND(&totals, key);
		for (int i = MICRO_N; sent && i < COLUMN_COUNT; i++)
			piece.value[i] = MAX(piece.value[i] - sent->value[i], 0);
		// If the last push ended within these buckets, what is lacking came after it.
		int64_t after_us = step->from_us - piece.value[START];
		if (after_us > 0 && after_us < piece.value[LENGTH]) {
			piece.value[START] += after_us;
			piece.value[LENGTH] -= after_us;
		}
		if (piece.value[WALL] || piece.value[CPU])
			PUSH(&sender->lacking, piece);
	}
}

static void send_pieces(struct sender *sender)
{
	AUTO(sqlite3_finalize) sqlite3_stmt *row = NULL;
	size_t next = 0;
	bool any = query_window(sender, select_pieces, sender->step->window, &row);
	while (any && !sender->err && sql_next(row, &sender->err)) {
		struct piece piece = read_piece(sender, row);
		while (next < sender->lacking.count &&
		       sender->lacking.items[next].thread <= piece.thread)
			add_piece(sender, &sender->lacking.items[next++]);
		add_piece(sender, &piece);
	}
	while (next < sender->lacking.count)
		add_piece(sender, &sender->lacking.items[next++]);
	end_thread(sender);
	send_batch(sender);
}

static void send_watches(struct sender *sender)
{
	AUTO(sqlite3_finalize) sqlite3_stmt *row = NULL;
	struct push *push = sender->push;
	struct window window = { MAX(sender->step->from_us, sender->step->hour_us),
				 sender->step->window.until_us };
	if (sender->lacking.count)
		window = (struct window){ sender->step->hour_us,
					  MAX(window.until_us, sender->step->changed.until_us) };
	bool any = query_window(sender, select_watches, window, &row);
	while (any && !sender->err && sql_next(row, &sender->err)) {
		AUTO(free) char *command = cmdline_shown(sql_text(row, 6));
		push_begin_row(push, &sender->rows);
		fields_add(&sender->rows, "iiiidsssss\n", sender->step->from_us,
			   key_of(push, sqlite3_column_int64(row, 0)), sqlite3_column_int64(row, 1),
			   sqlite3_column_int64(row, 2), sqlite3_column_int(row, 3),
			   sql_text(row, 4), sql_text(row, 5), command, sql_text(row, 7),
			   sql_text(row, 8));
		if (sender->rows.length > BATCH_BYTES)
			send_rows(sender, "pmp_watch", &sender->rows);
	}
	send_rows(sender, "pmp_watch", &sender->rows);
}

struct error *samples_push(struct push *push, const struct step *step)
{
	AUTO(catalog_free) struct catalog *catalog = catalog_new(push->rules, false);
	struct sender sender = { push, step };
	struct error *err = lookup_new(push->db, catalog, &sender.lookup);
	if (err)
		return err;
	sender.err =
		sql_prepare(push->db, "SELECT hash FROM stack WHERE id = ?", &sender.stack_hash);
	find_lacking(&sender);
	send_pieces(&sender);
	send_watches(&sender);
	err = lookup_finish(sender.lookup, sender.err);

	sqlite3_finalize(sender.stack_hash);
	lookup_free(sender.lookup);
	outbox_clear_auto(&sender.outbox);
	map_clear(&sender.stacks);
	map_clear(&sender.states);
	free(sender.lacking.items);
	buffer_clear_auto(&sender.rows);
	for (int i = 0; i < COLUMN_COUNT; i++)
		buffer_clear_auto(&sender.arrays[i]);
	return err;
}
