// Every table replaces rows that have the same key, and every query reads it with FINAL. That is
// what makes a push safe to repeat. The SQL is what both ClickHouse 18.16 and later ones accept.
#include "cli/fleet/tables.h"
#include "common/alloc.h"
#include <errno.h>

#define ORIGIN "source Int64, version Int64, host String, labels Array(String)"
#define BY_MONTH(column) " PARTITION BY toYYYYMM(toDateTime(intDiv(" column ", 1000000)))"

static const struct table {
	const char *name, *columns, *layout, *shard_key;
} tables[] = {
	{ "pmp_text", "key Int64, version Int64, text String", " ORDER BY key", "key" },
	{ "pmp_sample",
	  ORIGIN
	  ", hour_us Int64, from_us Int64, thread Int64, process Int64, tid Int32,"
	  " name String, start_us Array(Int64), length_us Array(Int64), is_span Array(UInt8),"
	  " stack Array(Int64), state Array(Int64), micro_n Array(Int64), wall_us Array(Int64),"
	  " cpu_us Array(Int64)",
	  BY_MONTH("hour_us") " ORDER BY (hour_us, source, from_us, thread) SETTINGS "
			      "index_granularity = 64",
	  "source" },
	{ "pmp_watch",
	  ORIGIN ", from_us Int64, process Int64, start_us Int64, end_us Int64, pid Int32,"
		 " name String, executable String, command String, cgroups String, notices String",
	  BY_MONTH("start_us") " ORDER BY (start_us, source, from_us, process)", "source" },
	{ "pmp_finding",
	  ORIGIN ", threshold_us Int64, episode Int64, at_us Int64, watched_us Int64,"
		 " threads Int64, findings String",
	  " ORDER BY (threshold_us, source, episode)", "source" },
	{ "pmp_push",
	  ORIGIN ", pushed_us Int64, intended_us Int64, last_bucket Int64, last_run Int64,"
		 " oldest_us Int64",
	  " ORDER BY source", "source" },
};

static struct error *create_all(struct client *client, const char *on, const char *cluster)
{
	struct error *err = NULL;
	for (const struct table *table = tables; table < tables + ARRAY_SIZE(tables) && !err;
	     table++) {
		err = client_query(client, NULL,
				   "CREATE TABLE IF NOT EXISTS %s%s%s (%s) ENGINE = "
				   "ReplacingMergeTree(version)%s",
				   table->name, cluster ? "_shard" : "", on, table->columns,
				   table->layout);
		if (!err && cluster)
			err = client_query(client, NULL,
					   "CREATE TABLE IF NOT EXISTS %s%s (%s)"
					   " ENGINE = Distributed(%s, currentDatabase(), %s_shard, "
					   "intHash64(%s))",
					   table->name, on, table->columns, cluster, table->name,
					   table->shard_key);
	}
	return err;
}

// A row may be on one replica only, while a query asks any one. Even replicated tables lag, and a
// push that read an old mark would count samples twice.
static struct error *check_cluster(struct client *client, const char *name)
{
	AUTO(buffer_clear) struct buffer literal = { 0 }, answer = { 0 };
	fields_add_literal(&literal, name);
	struct error *err = client_query(
		client, &answer, "SELECT max(replica_num) FROM system.clusters WHERE cluster = %s",
		literal.text);
	char *row = answer.text;
	int64_t replicas = fields_next_number(&row);
	if (err || replicas == 1)
		return err;
	if (!replicas)
		return error_remedy(
			error_new("%s has no cluster called '%s'", client_url(client), name),
			"`SELECT DISTINCT cluster FROM system.clusters` lists them.");
	return error_remedy(error_new("cluster '%s' of %s has replicas, so answers could lack data",
				      name, client_url(client)),
			    "Use a cluster with one server in each shard: see docs/fleet.md.");
}

struct error *tables_check(struct client *client)
{
	AUTO(buffer_clear) struct buffer answer = { 0 };
	struct error *err = client_query(
		client, &answer,
		"SELECT extract(engine_full, '^Distributed[(]\\'?([^,\\']+)') FROM system.tables"
		" WHERE database = currentDatabase() AND name = 'pmp_sample'");
	char *rest = answer.text, *row = fields_next_row(&rest);
	const char *cluster = fields_next_text(&row);
	if (!err && *cluster)
		err = check_cluster(client, cluster);
	// A user may be granted our tables alone. Whoever created them could look.
	if (err && err->code == EACCES)
		error_free(TAKE(err));
	return err;
}

struct error *tables_create(struct client *client, const char *cluster)
{
	if (!cluster)
		return create_all(client, "", NULL);
	struct error *err = check_cluster(client, cluster);
	if (err)
		return err;
	AUTO(buffer_clear) struct buffer literal = { 0 };
	fields_add_literal(&literal, cluster);
	// Only a cluster that has ZooKeeper or Keeper can pass this on to its other servers.
	AUTO(free) char *on = xasprintf(" ON CLUSTER %s", literal.text);
	AUTO(error_free) struct error *alone = create_all(client, on, literal.text);
	return alone ? create_all(client, "", literal.text) : NULL;
}
