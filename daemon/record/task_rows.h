// Stores a process's tasks in place of those that it had.
#pragma once
#include "daemon/record/ids.h"

void task_rows_store(struct writer *writer, struct ids *ids, int64_t run_id, int64_t utc_offset_us,
		     const struct tasks_record *record);
