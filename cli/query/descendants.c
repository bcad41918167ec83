#include "cli/query/descendants.h"
#include "cli/query/local.h"
#include "cli/query/watches.h"

static const char select_descendants[] =
	"WITH RECURSIVE living AS MATERIALIZED ("
	"  SELECT pid, parent_pid, boot_id, start_ticks FROM process"
	"  WHERE ifnull(exited_us, ?2) >= ?2),"
	" family(pid, boot_id, start_ticks) AS ("
	"  SELECT pid, boot_id, start_ticks FROM process"
	"  WHERE id IN (SELECT value FROM json_each(?1))"
	"  UNION SELECT l.pid, l.boot_id, l.start_ticks FROM family f JOIN living l"
	"  ON l.parent_pid = f.pid AND l.boot_id = f.boot_id AND l.start_ticks >= f.start_ticks)"
	"SELECT DISTINCT pid FROM family WHERE pid > 0";

struct error *descendants_select(const struct source *source, const struct query *query,
				 struct selectors *out)
{
	FOR_EACH(target, &query->targets) {
		struct error *err = selectors_add(out, target->kind, target->text);
		if (err)
			return err;
		struct selector *copy = &out->items[out->count - 1];
		copy->pid = target->pid;
		if (target->kind == SELECT_PIDFILE)
			copy->pattern = xstrdup(target->pattern);
	}
	sqlite3 *db = local_db(source);
	if (!db || !query->targets.count)
		return NULL;

	AUTO(watches_clear) struct watches watches = { 0 };
	struct error *err = watches_load(db, query, query->window, &watches);
	sqlite3_str *list = sqlite3_str_new(NULL);
	sqlite3_str_appendall(list, "[0");
	FOR_EACH(watch, &watches)
		if (!watch->exited || watch->window.until_us > query->window.until_us)
			sqlite3_str_appendf(list, ",%lld", (long long)watch->process);
	sqlite3_str_appendall(list, "]");
	char *alive = sqlite3_str_finish(list);
	AUTO(sqlite3_finalize) sqlite3_stmt *row = NULL;
	err = err ? err
		  : sql_query(db, &row, select_descendants, "si", alive, query->window.until_us);
	while (!err && sql_next(row, &err))
		err = selectors_add(out, SELECT_PID, sql_text(row, 0));
	sqlite3_free(alive);
	return err;
}
