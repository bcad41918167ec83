#include "daemon/record/task_rows.h"
#include "common/hash.h"
#include <inttypes.h>
#include <stdio.h>

// A wait that is over stays as a past episode if it may have been a hang. Most others are timers.
#define KEEP_EPISODES                                                                              \
	"UPDATE OR IGNORE task SET end_us = checked_us WHERE process = ?1 AND end_us = 0"          \
	" AND checked_us - start_us >= (SELECT CASE"                                               \
	"  WHEN state.object IN ('lock', 'reply', 'output', 'running') OR asked_us THEN 2000000"   \
	"  WHEN state.object IN ('event', 'result') OR growth_rises > 3 THEN 30000000 END"         \
	"  FROM state WHERE id = task.state) AND "

// A task that has not run since an earlier pmpd saw it is in the same wait.
static const char upsert[] =
	"INSERT OR REPLACE INTO task VALUES(?1, 0, ?2, ?3,"
	" min(?4, ifnull((SELECT start_us FROM task WHERE process = ?1 AND end_us = 0 AND key = ?2"
	"  AND oldest = ?12 AND progress = ?13 AND ?5 IS NOT NULL), ?4)),"
	" ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?14, ?15, ?16, ?17, ?18, ?19, ?20, ?21, ?22, "
	"?23, ?24,"
	" ?25, ?26, ?27, ?28)";

static int64_t utc(int64_t mono_us, int64_t offset_us)
{
	return mono_us ? mono_us + offset_us : 0;
}

void task_rows_store(struct writer *writer, struct ids *ids, int64_t run_id, int64_t offset_us,
		     const struct tasks_record *record)
{
	int64_t process = ids_process(ids, record->process), checked_us = 0;
	const char *noun = NULL;
	FOR_EACH(item, &record->groups) {
		const struct task_group *group = &item->facts;
		char awaited[TASK_MOST_AWAITED * sizeof " 0123456789abcdef"] = "", *end = awaited;
		for (size_t i = 0; i < TASK_MOST_AWAITED && group->awaited[i]; i++)
			end += sprintf(end, "%s%" PRIx64, i ? " " : "", group->awaited[i]);
		checked_us = group->checked_us + offset_us;
		int64_t start_us = utc(group->start_us, offset_us) ?: checked_us;
		writer_run(writer, KEEP_EPISODES "key = ?2 AND (oldest != ?3 OR progress != ?4)",
			   "iiii", process, group->key, group->id, group->progress);
		writer_run(writer, upsert, "iiiinisiniiiisndsnsnnniiiiin", process, group->key,
			   run_id, start_us, utc(group->observed_us, offset_us), checked_us,
			   group->noun, ids_stack(ids, group->stack),
			   group->creator ? ids_stack(ids, group->creator) : 0,
			   ids_state(ids, &item->state), group->count, group->id, group->progress,
			   group->name, (int64_t)group->carrier_tid, group->timed, group->object,
			   utc(group->asked_us, offset_us), awaited, (int64_t)group->awaited_tid,
			   utc(group->growth.start_us, offset_us),
			   utc(group->growth.last_us, offset_us), group->growth.first_count,
			   group->growth.rises, group->call_depth, group->tests, group->matches,
			   utc(group->quiet_us, offset_us));
		if (group->noun != noun)
			writer_run(writer,
				   "UPDATE thread SET name = ?1 || 's' WHERE id = ?2 AND name = ''",
				   "si", noun = group->noun,
				   ids_thread(ids, &(struct thread_key){
							   record->process, 0,
							   hash_text(0, group->noun) >> 1 }));
	}
	writer_run(writer, KEEP_EPISODES "checked_us != ?2", "ii", process, checked_us);
	writer_run(writer,
		   "DELETE FROM task WHERE process = ?1 AND end_us = 0 AND checked_us != ?2", "ii",
		   process, checked_us);
}
