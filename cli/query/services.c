#include "cli/query/services.h"
#include "cli/query/families.h"
#include "cli/query/local.h"
#include "cli/query/lookup.h"
#include "cli/query/slack.h"
#include "cli/query/watches.h"
#include "common/hash.h"

// Only the newest runs say which targets there are: an older one may have had another
// configuration. The last column is the first row since it was last in the other state.
static const char select_services[] =
	"WITH told AS (SELECT id, min(alive_us, ?2) AS until_us FROM run"
	"  WHERE alive_us >= ?1 AND start_us <= ?2 "
	"  AND EXISTS (SELECT 1 FROM target WHERE run = id)),"
	" newest AS (SELECT name, pid IS NOT NULL AS is_up, max(at_us) FROM told"
	"  JOIN target ON run = id"
	"  WHERE at_us <= ?2 AND until_us >= (SELECT max(until_us) FROM told) - ?3 GROUP BY name),"
	" changed AS (SELECT name, is_up,"
	"  max(iif((pid IS NOT NULL) = is_up, 0, at_us)) AS other_us"
	"  FROM target JOIN newest USING (name) WHERE at_us <= ?2 GROUP BY name)"
	"SELECT name, is_up, min(at_us) FROM target JOIN changed USING (name)"
	" WHERE at_us > other_us GROUP BY name ORDER BY name";

static const char select_members[] =
	"SELECT DISTINCT target.name, process.id FROM target JOIN run ON run.id = target.run"
	" JOIN process ON process.boot_id = run.boot_id AND process.pid = target.pid";

// The processes that have a pidfile or no recorded parent (on a host, none in their cgroup), in the
// order in which they were first seen. The programs that one has run count as one, under its last
// name.
static const char select_mains[] =
	"SELECT max(p.id), min(first_us), max(last_us), max(exited_us IS NULL), max(path),"
	"  name || char(10) || ifnull(cgroups, ''), min(is_host)"
	" FROM (SELECT process, min(watch.start_us) AS first_us,"
	"   max(ifnull(end_us, alive_us)) AS last_us, min(run IN (SELECT run FROM counter"
	"    WHERE name = 'uninspected')) AS is_host FROM watch JOIN run ON run.id = run"
	"   WHERE kind IN ('watch', 'sample') AND watch.start_us < ?1 GROUP BY process) seen"
	" JOIN process p ON p.id = seen.process LEFT JOIN pidfile ON pidfile.process = p.id"
	" WHERE path IS NOT NULL OR NOT EXISTS (SELECT 1 FROM process parent"
	"  WHERE parent.boot_id = p.boot_id AND parent.pid = p.parent_pid"
	"  AND (NOT is_host OR parent.cgroups IS p.cgroups))"
	" GROUP BY boot_id, pid, start_ticks ORDER BY 2";

struct error *services_load(const struct source *source, struct catalog *catalog,
			    const struct query *query, struct window recent, struct services *out)
{
	sqlite3 *db = local_db(source);
	if (!db)
		return NULL;
	AUTO(families_clear) struct families families = { db, query };
	AUTO(map_clear) struct map wanted = { 0 }; // Their names.
	AUTO(sqlite3_finalize) sqlite3_stmt *member = NULL;
	AUTO(sqlite3_finalize) sqlite3_stmt *row = NULL;
	struct error *err = query->targets.count ? sql_prepare(db, select_members, &member) : NULL;
	while (member && !err && sql_next(member, &err)) {
		const char *name = catalog_text(catalog, sql_text(member, 0));
		if (families_include(&families, sqlite3_column_int64(member, 1), &err))
			MAP_INSERT(&wanted, name);
	}
	err = err ? err
		  : sql_query(db, &row, select_services, "iii", recent.since_us, recent.until_us,
			      SAME_VIEW_US);
	while (!err && sql_next(row, &err)) {
		const char *name = catalog_text(catalog, sql_text(row, 0));
		if (name && (!member || MAP_FIND(&wanted, name)))
			PUSH(out, { name, sqlite3_column_int(row, 1), column_bounded(row, 2) });
	}
	return err;
}

struct main_process {
	int64_t id, first_us, last_us;
	bool may_live;
};

// Much on a host is run again and again. A service is in a unit or a container, and mostly up.
static bool is_service(const struct process *process, const struct main_process *before,
		       int64_t back_us)
{
	const char *type = process->unit ? strrchr(process->unit, '.') : NULL;
	return (process->container || text_equal(type, ".service")) &&
	       before->last_us - before->first_us >= back_us - before->last_us;
}

struct error *services_load_restarts(const struct source *source, struct catalog *catalog,
				     const struct query *query, struct restarts *out)
{
	sqlite3 *db = local_db(source);
	if (!db)
		return NULL;
	AUTO(families_clear) struct families families = { db, query };
	AUTO(map_clear) struct map latest = { 0 }; // By service.
	AUTO(lookup_free) struct lookup *lookup = NULL;
	AUTO(sqlite3_finalize) sqlite3_stmt *row = NULL;
	struct error *err = lookup_new(db, catalog, &lookup);
	if (err)
		return err;
	err = sql_query(db, &row, select_mains, "i", query->window.until_us);
	while (!err && sql_next(row, &err)) {
		struct main_process now = { column_bounded(row, 0), column_bounded(row, 1),
					    column_bounded(row, 2), sqlite3_column_int(row, 3) };
		const char *pidfile = sql_text(row, 4);
		uint64_t service = hash_text(0, pidfile ? pidfile : sql_text(row, 5));
		struct main_process *before = MAP_GET(&latest, service, struct main_process);
		int64_t first_us = now.first_us;
		// An old master may linger to finish its requests, but it has lost the pidfile.
		bool is_replaced = pidfile || (!before->may_live && before->last_us <= first_us);
		if (is_replaced && !pidfile && sqlite3_column_int(row, 6))
			is_replaced = is_service(lookup_process(lookup, now.id), before, first_us);
		if (before->id && is_replaced && first_us >= query->window.since_us &&
		    (families_include(&families, now.id, &err) ||
		     (!err && families_include(&families, before->id, &err))))
			PUSH(out, { lookup_process(lookup, before->id),
				    lookup_process(lookup, now.id),
				    { before->last_us, first_us } });
		if (pidfile || now.last_us >= before->last_us)
			*before = now;
	}
	return lookup_finish(lookup, err);
}

struct error *services_load_timeout(const struct source *source, const struct query *query,
				    int64_t *out_us)
{
	sqlite3 *db = local_db(source);
	AUTO(watches_clear) struct watches watches = { 0 };
	AUTO(sqlite3_finalize) sqlite3_stmt *row = NULL;
	*out_us = 0;
	struct error *err = db ? watches_load(db, query, query->window, &watches) : NULL;
	const struct watch *last = watches.items;
	FOR_EACH(watch, &watches)
		last = watch->window.until_us > last->window.until_us ? watch : last;
	if (err || !last)
		return err;
	err = sql_query(db, &row,
			"SELECT value FROM counter JOIN run ON run.id = run WHERE run = ?1"
			" AND name = 'timeout_us' AND alive_us <= ?2 AND alive_us <= ?3 + ?4",
			"iiii", last->run, query->window.until_us, last->window.until_us,
			SAME_MOMENT_US);
	while (!err && sql_next(row, &err))
		*out_us = column_bounded(row, 0);
	return err;
}
