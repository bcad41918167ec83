#include "cli/query/naming.h"
#include "cli/query/local.h"
#include <ctype.h>
#include <inttypes.h>
#include <string.h>

enum {
	QUALITY_LINES = 3,
};

static void add_module(struct checks *checks, const char *path, int quality, const char *note)
{
	static const char *const has[] = { "no function names", "only its exported names",
					   "function names, but no lines", "names and lines" };
	if (quality < 0 || quality > QUALITY_LINES)
		return;
	// The path is the target's choice, and the fix is a command that someone will run as root.
	bool is_safe_to_paste = true;
	for (const char *at = path; *at; at++)
		is_safe_to_paste &= isalnum((unsigned char)*at) || strchr("/._+-", *at);
	AUTO(free)
	char *fix = xasprintf("Build it with -g, or install its debug symbols: on Debian, "
			      "`sudo apt install $(find-dbgsym-packages %s)`.",
			      is_safe_to_paste ? path : "FILE");
	checks_add(checks, quality == QUALITY_LINES ? CHECK_OK : CHECK_LIMITED, "symbols",
		   quality == QUALITY_LINES ? NULL : fix, "%s has %s%s%s", path, has[quality],
		   note ? ": " : "", note ? note : "");
}

struct error *naming_check(const struct source *local, struct checks *checks)
{
	sqlite3 *db = local_db(local);
	AUTO(sqlite3_finalize) sqlite3_stmt *module = NULL;
	struct error *err = sql_prepare(db,
					"SELECT path, symbol_quality, note FROM module"
					" WHERE is_elf AND path NOT LIKE '[%' ORDER BY 2 DESC, 1",
					&module);
	while (!err && sql_next(module, &err))
		add_module(checks, sql_text(module, 0), sqlite3_column_int(module, 1),
			   sql_text(module, 2));

	static const char fix[] = "`pmp top --by stack` shows where; build that code with "
				  "-fasynchronous-unwind-tables.";
	int64_t all = 0, cut = 0;
	err = err ? err : sql_integer(db, "SELECT count(*) FROM stack", &all);
	err = err ? err : sql_integer(db, "SELECT count(*) FROM stack WHERE cut", &cut);
	if (!err && all)
		checks_add(checks, cut ? CHECK_LIMITED : CHECK_OK, "stacks", cut ? fix : NULL,
			   "%" PRId64 " of %" PRId64 " in a short trial were whole", all - cut,
			   all);

	AUTO(sqlite3_finalize) sqlite3_stmt *notice = NULL;
	err = err ? err : sql_prepare(db, "SELECT DISTINCT text FROM notice", &notice);
	while (!err && sql_next(notice, &err))
		checks_add(checks, CHECK_LIMITED, "stacks", NULL, "%s", sql_text(notice, 0));
	return err;
}
