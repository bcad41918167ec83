// Stores the facts about threads, and reads them back for the next pmpd.
#pragma once
#include "daemon/record/ids.h"

// Within a transaction. `offset_us` turns the record's times into UTC.
void fact_rows_store(struct writer *writer, struct ids *ids, int64_t run_id, int64_t offset_us,
		     const struct facts_record *record);

// What the database last knew about the threads of a process. Those facts only ever add to what is
// seen afterwards, so a failure just gives none.
void fact_rows_recall(sqlite3 *db, const char *boot_id, const struct identity *process,
		      struct earlier_threads *out);
