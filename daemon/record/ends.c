#include "daemon/record/ends.h"

static int64_t utc(int64_t mono_us, int64_t offset_us)
{
	return mono_us ? mono_us + offset_us : 0;
}

void ends_store(struct writer *writer, struct ids *ids, int64_t run_id, int64_t utc_offset_us,
		const struct ends_record *record)
{
	const struct dated_answer *seen = &record->seen;
	const struct answer *answer = seen->answer;
	int64_t thread = ids_thread(ids, &record->thread);
	int64_t variable = answer->variable ? ids_stack(ids, answer->variable) : 0;
	FOR_EACH(end, &answer->ends)
		writer_run(
			writer,
			"INSERT OR REPLACE INTO other_end(thread, start_us, position, run, end_us,"
			" checked_us, steady_us, moved_us, kind, flags, name, variable, holder_pid,"
			" holder_tid, holder_name, unread_bytes, unsent_bytes, sent_us, "
			"received_us,"
			" progress) VALUES(?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, "
			"?, ?)",
			"iidininnddsnddsiinni", thread, utc(seen->start_us, utc_offset_us),
			(int)(end - answer->ends.items), run_id, utc(record->end_us, utc_offset_us),
			utc(seen->checked_us, utc_offset_us), utc(seen->steady_us, utc_offset_us),
			utc(seen->moved_us, utc_offset_us), (int)end->kind, (int)end->flags,
			end->name, variable, end->pid, end->tid, end->holder_name,
			end->unread_bytes, end->unsent_bytes, utc(end->sent_us, utc_offset_us),
			utc(end->received_us, utc_offset_us), end->progress);
}
