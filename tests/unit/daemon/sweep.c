#include "daemon/record/sweep.h"
#include "tests/unit/unit.h"

// Only location 2 is in a stack that a thread has, and only process 1 has a thread.
static const char rows[] =
	"INSERT INTO process(boot_id, pid, start_ticks, image, name)"
	" VALUES('', 1, 0, 0, ''), ('', 2, 0, 0, '');"
	"INSERT INTO title SELECT id, 0, '' FROM process;"
	"INSERT INTO thread(process, tid, start_ticks, name) VALUES(1, 1, 0, '');"
	"INSERT INTO module(build_id, owner_uid, path, is_elf) VALUES('', 0, '', 1);"
	"INSERT INTO location(module, address) VALUES(1, 1), (1, 2), (1, 3);"
	"INSERT INTO function SELECT id, 1, '', '', id FROM location;"
	"INSERT INTO symbol SELECT id, 0, id, '', 0 FROM location;"
	"INSERT INTO stack VALUES(1, 1, 0, '[2]'), (2, 2, 0, '[1,2,3]');"
	"INSERT INTO sample(bucket, thread, stack, state, n, wall_us, cpu_us)"
	" VALUES(1, 1, 1, 1, 1, 0, 0)";

static const char count_orphans[] =
	"SELECT (SELECT count(*) FROM symbol WHERE location NOT IN (SELECT id FROM location))"
	" + (SELECT count(*) FROM title WHERE process NOT IN (SELECT id FROM process))";

static int64_t integer(sqlite3 *db, const char *sql)
{
	int64_t value = -1;
	assert_ok(sql_integer(db, sql, &value));
	return value;
}

static bool check_whole(void *db)
{
	assert_int_equal(integer(db, count_orphans), 0);
	return true;
}

static void rows_go_with_their_owners_wherever_a_sweep_stops(void **state)
{
	char path[] = "/tmp/pmp-sweep-XXXXXX";
	close(mkstemp(path));
	struct writer *writer = NULL;
	sqlite3 *db = NULL;
	assert_ok(writer_open(path, &writer));
	assert_ok(store_open_writer(path, &db));
	assert_ok(sql_exec(db, rows));

	struct upkeep upkeep = { writer, check_whole, db };
	assert_true(upkeep_begin(&upkeep));
	sweep_request(&upkeep);
	assert_true(upkeep_commit(&upkeep));
	sweep_unused(&upkeep);
	assert_ok(upkeep.err);
	assert_int_equal(integer(db, "SELECT group_concat(location, '') + 0 FROM symbol"), 2);
	assert_int_equal(integer(db, "SELECT group_concat(id, '') + 0 FROM function"), 2);
	assert_int_equal(integer(db, "SELECT group_concat(process, '') + 0 FROM title"), 1);

	store_close(db);
	writer_close(writer);
	remove_database(path);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(rows_go_with_their_owners_wherever_a_sweep_stops),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
