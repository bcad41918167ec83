#include "cli/views/notices.h"
#include "cli/query/local.h"
#include "common/store/sql.h"
#include "common/text.h"

void notices_want(struct map *processes, const struct process *process)
{
	MAP_GET(processes, process->id, bool);
}

void notices_draw(struct page *page, struct source *source, struct map *processes)
{
	sqlite3 *db = local_db(source);
	if (!db)
		return;
	AUTO(sqlite3_finalize) sqlite3_stmt *row = NULL;
	AUTO(error_free)
	struct error *err = sql_prepare(db, "SELECT process, text FROM notice ORDER BY text", &row);
	AUTO(free) char *last = NULL;
	while (!err && sql_next(row, &err)) {
		int64_t id = sqlite3_column_int64(row, 0);
		if (!MAP_FIND(processes, id) || text_equal(last, sql_text(row, 1)))
			continue;
		free(last);
		last = xstrdup(sql_text(row, 1));
		page_skip_line(page);
		page_add_wrapped(page, STYLE_YELLOW, "%s", last);
	}
}
