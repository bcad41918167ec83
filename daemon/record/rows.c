#include "daemon/record/rows.h"
#include "common/text.h"
#include "daemon/progress/progress.h"
#include "daemon/record/fact_rows.h"
#include "daemon/record/task_rows.h"
#include <sys/utsname.h>

#define EARLY_US MINUTE_US

// Pruning moves the start of a run, and with it the key of a span or watch that is still open.
#define UNLESS_PRUNED(start) "max(" start ", (SELECT start_us FROM run WHERE id = ?1))"
#define END_OPEN(table)                                                                            \
	"UPDATE " table " SET end_us = max(?3, start_us) WHERE run = ?1 AND end_us IS NULL"        \
	" AND thread IN (SELECT id FROM thread WHERE process = ?2)"

struct rows {
	struct writer *writer;
	struct ids *ids;
	struct rows_position *at;
	int64_t step_bytes;
};

// 0 stays 0.
static int64_t utc(const struct rows *rows, int64_t mono_us)
{
	return mono_us ? mono_us - rows->at->run.start_mono_us + rows->at->run.start_us : 0;
}

static void store_run(const struct rows *rows, const struct batch *batch)
{
	struct rows_position *at = rows->at;
	const struct run *run = &batch->run;
	// It may also have been pruned.
	if (at->run.start_mono_us != run->start_mono_us ||
	    !writer_run(rows->writer, "SELECT 1 FROM run WHERE id = ?", "i", at->run_id)) {
		struct utsname host;
		uname(&host);
		*at = (struct rows_position){ .run = *run };
		at->run_id = writer_insert(
			rows->writer, NULL,
			"INSERT INTO run(host, boot_id, pid, kind, capture, rate_hz,"
			" start_us, start_mono_us, alive_us) VALUES(?, ?, ?, ?, ?, ?, ?, ?, ?7)",
			"ssdssfii", host.nodename, ids_boot(rows->ids), getpid(), run->kind,
			run->capture, run->rate_hz, run->start_us, run->start_mono_us);
		writer_run(rows->writer, "INSERT INTO latency VALUES(?, ?, ?)", "iid", at->run_id,
			   progress_repeat_latency_us(run->rate_hz), END_RECHECK_PARTS);
	}
	writer_run(rows->writer, "UPDATE run SET alive_us = ?, ended = ? WHERE id = ?", "idi",
		   utc(rows, batch->end_us), batch->ends_run, at->run_id);
	for (int i = 0; i < COUNTER_COUNT; i++) {
		if (batch->counters[i] != at->counters[i])
			writer_run(rows->writer,
				   "INSERT INTO counter(run, name, value) VALUES(?, ?, ?)"
				   " ON CONFLICT DO UPDATE SET value = excluded.value",
				   "isi", at->run_id, counter_names[i], batch->counters[i]);
		at->counters[i] = batch->counters[i];
	}
}

static void store_watch(const struct rows *rows, const struct watch_record *watch)
{
	const struct identity *identity = watch->process;
	int64_t process = ids_process(rows->ids, identity), end_us = utc(rows, watch->end_us);
	writer_run(rows->writer,
		   "INSERT OR REPLACE INTO watch(run, process, start_us, end_us)"
		   " VALUES(?1, ?2, " UNLESS_PRUNED("?3") ", ?4)",
		   "iiin", rows->at->run_id, process, utc(rows, watch->start_us), end_us);
	writer_run(rows->writer,
		   "UPDATE process SET exited_us = ?, name = ifnull(?, name),"
		   " cgroups = ifnull(?, cgroups) WHERE id = ?",
		   "nssi", watch->exited ? end_us : 0, identity->name, identity->cgroups, process);
	if (identity->pidfile)
		writer_run(rows->writer,
			   "INSERT OR REPLACE INTO pidfile(process, path) VALUES(?, ?)", "is",
			   process, identity->pidfile);
	if (identity->has_terminal)
		writer_run(rows->writer, "INSERT OR IGNORE INTO terminal(process) VALUES(?)", "i",
			   process);
	if (watch->abandoned) {
		writer_run(rows->writer, END_OPEN("span"), "iii", rows->at->run_id, process,
			   end_us);
		writer_run(rows->writer, END_OPEN("other_end"), "iii", rows->at->run_id, process,
			   end_us);
	}
}

static void store_thread(const struct rows *rows, const struct thread_record *record)
{
	int64_t thread = ids_thread(rows->ids, &record->thread);
	writer_run(rows->writer,
		   "UPDATE thread SET name = ifnull(?1, name), exited_us = ?2"
		   " WHERE id = ?3 AND (name != ?1 OR exited_us IS NOT ?2)",
		   "sni", record->is_missed ? NULL : record->name, utc(rows, record->exited_us),
		   thread);
	if (!record->stack)
		return;
	writer_run(rows->writer,
		   "INSERT OR REPLACE INTO latest(thread, run, stack, state, at_us, cpu_ns,"
		   " switches, io_bytes) VALUES(?, ?, ?, ?, ?, ?, ?, ?)",
		   "iiiiiiii", thread, rows->at->run_id, ids_stack(rows->ids, record->stack),
		   ids_state(rows->ids, &record->state), utc(rows, record->at_us), record->cpu_ns,
		   record->switches, record->io_bytes);
}

static void store_bucket(const struct rows *rows, const struct batch *batch)
{
	struct rows_position *at = rows->at;
	int64_t start_us = utc(rows, batch->start_us), end_us = utc(rows, batch->end_us);
	int64_t limit_us = (start_us / BUCKET_US + 1) * BUCKET_US;
	end_us = end_us > limit_us ? limit_us : end_us > start_us ? end_us : start_us + 1;
	// A recording may turn out to be short, and then needs a finer timeline. Bursts always are,
	// and are too many.
	bool is_early = start_us - at->run.start_us < EARLY_US && text_equal(at->run.kind, "watch");
	bool fits = !is_early && at->bucket_start_us / BUCKET_US == start_us / BUCKET_US &&
		    at->bucket_bytes < rows->step_bytes;
	// What is settled after the last tick would have a bucket beyond the recording's end.
	bool is_remainder = end_us == start_us + 1 && start_us > at->run.start_us &&
			    at->bucket_start_us >= at->run.start_us;
	if ((fits || is_remainder) &&
	    writer_change(rows->writer, "UPDATE bucket SET length_us = ? - start_us WHERE id = ?",
			  "ii", end_us, at->bucket_id))
		return;
	at->bucket_start_us = start_us;
	at->bucket_bytes = 0;
	at->bucket_id = writer_insert(
		rows->writer, NULL, "INSERT INTO bucket(run, start_us, length_us) VALUES(?, ?, ?)",
		"iii", at->run_id, start_us, end_us - start_us);
}

static void store_notice(const struct rows *rows, const struct identity *process, const char *text)
{
	writer_run(rows->writer, "INSERT OR IGNORE INTO notice(process, text) VALUES(?, ?)", "is",
		   ids_process(rows->ids, process), text);
}

static void store_samples(const struct rows *rows, const struct batch *batch)
{
	// Roughly, with their indexes.
	const int64_t row_bytes = 32, frame_bytes = 6;
	int64_t bytes = 0;
	store_bucket(rows, batch);
	FOR_EACH(sample, &batch->samples) {
		const struct stack *stack = sample->stack;
		AUTO(stack_unref) struct stack *stub = NULL;
		if (!ids_find_stack(rows->ids, stack)) {
			if (bytes > rows->step_bytes && stack->depth > 1)
				stack = stub = stack_new(stack->places, 1, true);
			else
				bytes += 2 * row_bytes + (int64_t)stack->depth * frame_bytes;
		}
		if (stub)
			store_notice(rows, sample->thread.process,
				     "There were more distinct stacks than --max-size has room "
				     "for, so some were cut to their innermost frame.");
		writer_run(
			rows->writer,
			"INSERT INTO sample(bucket, thread, stack, state, n, wall_us, cpu_us)"
			" VALUES(?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET n = n + excluded.n,"
			" wall_us = wall_us + excluded.wall_us, cpu_us = cpu_us + excluded.cpu_us",
			"iiiiiii", rows->at->bucket_id, ids_thread(rows->ids, &sample->thread),
			ids_stack(rows->ids, stack), ids_state(rows->ids, &sample->state),
			sample->n, sample->wall_us, sample->cpu_us);
	}
	rows->at->bucket_bytes += bytes + row_bytes * (int64_t)batch->samples.count;
}

static void store_span(const struct rows *rows, const struct span_record *span)
{
	writer_run(rows->writer,
		   "INSERT OR REPLACE INTO span(run, start_us, thread, stack, state, end_us)"
		   " VALUES(?1, " UNLESS_PRUNED("?2") ", ?3, ?4, ?5, ?6)",
		   "iiiiin", rows->at->run_id, utc(rows, span->start_us),
		   ids_thread(rows->ids, &span->thread), ids_stack(rows->ids, span->stack),
		   ids_state(rows->ids, &span->state), utc(rows, span->end_us));
}

static void store_variables(const struct rows *rows, const struct variables_record *record)
{
	const struct variables_fact *fact = &record->fact;
	int64_t process = ids_process(rows->ids, record->process);
	writer_run(rows->writer,
		   "DELETE FROM variable_fact WHERE process = ? AND end_us = ? AND key = ?", "iii",
		   process, utc(rows, fact->replaces_us), fact->key);
	writer_run(rows->writer,
		   "INSERT OR REPLACE INTO variable_fact VALUES(?, ?, ?, ?, ?, ?, ?, ?, ?)",
		   "iiiiidiis", process, utc(rows, fact->end_us), fact->key, rows->at->run_id,
		   utc(rows, fact->start_us), fact->tid, ids_stack(rows->ids, fact->stack),
		   fact->depth, fact->variables);
}

static void store_ends(const struct rows *rows, const struct ends_record *record)
{
	static const char insert[] =
		"INSERT OR REPLACE INTO other_end(thread, start_us, position, run, end_us,"
		" checked_us, steady_us, moved_us, kind, flags, name, variable, holder_pid,"
		" holder_tid, holder_name, unread_bytes, unsent_bytes, sent_us, received_us,"
		" progress) VALUES(?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)";
	const struct dated_answer *seen = &record->seen;
	const struct answer *answer = seen->answer;
	int64_t thread = ids_thread(rows->ids, &record->thread);
	int64_t variable = answer->variable ? ids_stack(rows->ids, answer->variable) : 0;
	FOR_EACH(end, &answer->ends)
		writer_run(rows->writer, insert, "iidininnddsnddsiinni", thread,
			   utc(rows, seen->start_us), (int)(end - answer->ends.items),
			   rows->at->run_id, utc(rows, record->end_us), utc(rows, seen->checked_us),
			   utc(rows, seen->steady_us), utc(rows, seen->moved_us), (int)end->kind,
			   (int)end->flags, end->name, variable, end->pid, end->tid,
			   end->holder_name, end->unread_bytes, end->unsent_bytes,
			   utc(rows, end->sent_us), utc(rows, end->received_us), end->progress);
}

static void store_durations(const struct rows *rows, const struct durations_record *record,
			    int64_t now_us)
{
	MAP_EACH(struct duration_bar, bar, &record->durations.bars) {
		// Samples store the stacks. One that they had no room for stays out.
		int64_t stack = bar->is_wait ? ids_find_stack(rows->ids, bar->stack) : 0;
		int64_t location = bar->is_wait ? 0 : ids_location(rows->ids, bar->stack->places);
		if (stack || location)
			writer_run(rows->writer,
				   "INSERT INTO duration VALUES(?, ifnull(?, ''), ?, ?, ?, ?, ?, ?)"
				   " ON CONFLICT DO UPDATE SET n = n + excluded.n,"
				   " total_us = total_us + excluded.total_us,"
				   " last_us = excluded.last_us",
				   "isiiiiii", now_us - now_us % DAY_US, record->process->name,
				   location, stack, bar->under_us, bar->count, bar->total_us,
				   now_us);
	}
}

void rows_store(struct writer *writer, struct ids *ids, struct rows_position *position,
		const struct batch *batch, int64_t step_bytes)
{
	const struct rows rows = { writer, ids, position, step_bytes };
	store_run(&rows, batch);
	FOR_EACH(watch, &batch->watches)
		store_watch(&rows, watch);
	FOR_EACH(thread, &batch->threads)
		store_thread(&rows, thread);
	if (batch->samples.count)
		store_samples(&rows, batch);
	FOR_EACH(span, &batch->spans)
		store_span(&rows, span);
	FOR_EACH(record, &batch->facts)
		fact_rows_store(writer, ids, position->run_id,
				position->run.start_us - position->run.start_mono_us, record);
	FOR_EACH(record, &batch->ends)
		store_ends(&rows, record);
	FOR_EACH(record, &batch->tasks)
		task_rows_store(writer, ids, position->run_id,
				position->run.start_us - position->run.start_mono_us, record);
	FOR_EACH(record, &batch->variables)
		store_variables(&rows, record);
	FOR_EACH(record, &batch->durations)
		store_durations(&rows, record, utc(&rows, batch->end_us));
	FOR_EACH(title, &batch->titles)
		writer_run(writer,
			   "INSERT OR REPLACE INTO title(process, at_us, text) VALUES(?, ?, ?)",
			   "iis", ids_process(ids, title->process), utc(&rows, title->at_us),
			   title->text);
	FOR_EACH(notice, &batch->notices)
		store_notice(&rows, notice->process, notice->text);
}
