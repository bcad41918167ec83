#include "cli/query/families.h"
#include "cli/query/slack.h"

enum {
	MOST_GENERATIONS = 1000
};

// The last column is the pmpd that started it as a COMMAND, or adopted it from one.
static const char select_process[] = "SELECT pid, name, executable, command, cgroups,"
				     "  (SELECT path FROM pidfile WHERE pidfile.process = p.id),"
				     "  (SELECT run.pid FROM watch JOIN run ON run.id = watch.run"
				     "   WHERE process = p.id AND run.pid = parent_pid)"
				     " FROM process p WHERE id = ?1";

// A row for each program that its parent has run. One that had gone before the child was first
// seen only had the same pid.
static const char select_parents[] =
	"SELECT parent.id FROM process child JOIN process parent"
	"  ON parent.boot_id = child.boot_id AND parent.pid = child.parent_pid"
	" WHERE child.id = ?1 AND parent.start_ticks <= child.start_ticks"
	"  AND ifnull(parent.exited_us + ?2 >="
	"   (SELECT min(start_us) FROM watch WHERE process = ?1), 1)";

static bool matches(struct families *families, int64_t id, struct error **err)
{
	sqlite3_stmt *row = families->process;
	bool is_wanted = false;
	sql_bind(row, "i", id);
	while (sql_next(row, err)) {
		struct selectable process = { sqlite3_column_int(row, 0), sql_text(row, 1),
					      sql_text(row, 2),           sql_text(row, 3),
					      sql_text(row, 4),           sql_text(row, 5) };
		is_wanted = query_wants_process(families->query, &process);
		FOR_EACH(target, &families->query->targets)
			is_wanted |= !families->query->no_children && target->kind == SELECT_PID &&
				     target->pid == sqlite3_column_int(row, 6);
	}
	return is_wanted;
}

static bool includes(struct families *families, int64_t id, int generations, struct error **err)
{
	bool *answer = MAP_FIND(&families->known, id);
	if (answer)
		return *answer;
	// Noted first, because the parents in a damaged file may form a circle.
	answer = MAP_ADD(&families->known, id, bool);
	*answer = matches(families, id, err);
	if (*answer || *err || !generations)
		return *answer;
	VEC(int64_t) parents = { 0 };
	sql_bind(families->parents, "ii", id, SAME_MOMENT_US);
	while (sql_next(families->parents, err))
		PUSH(&parents, sqlite3_column_int64(families->parents, 0));
	FOR_EACH(parent, &parents)
		*answer = *answer || (!*err && includes(families, *parent, generations - 1, err));
	free(parents.items);
	return *answer;
}

bool families_include(struct families *families, int64_t process, struct error **err)
{
	if (!families->query->targets.count || query_wants_host(families->query))
		return true;
	if (!families->parents)
		*err = sql_prepare(families->db, select_process, &families->process)
			       ?: sql_prepare(families->db, select_parents, &families->parents);
	return !*err && includes(families, process,
				 families->query->no_children ? 0 : MOST_GENERATIONS, err);
}

void families_clear_auto(struct families *families)
{
	sqlite3_finalize(families->process);
	sqlite3_finalize(families->parents);
	map_clear(&families->known);
}
