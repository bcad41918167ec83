// Processes and threads are few, so they are fetched and chosen here, by the same code as for a
// local database. Samples are many, so ClickHouse sums them.
#include "cli/fleet/findings.h"
#include "cli/fleet/fleet.h"
#include "cli/fleet/tables.h"
#include "cli/fleet/texts.h"
#include "cli/query/profile.h"
#include <errno.h>
#include <stdio.h>
#include <string.h>

#define PROCESS "pid, name, executable, command, cgroups"
#define IS_TITLE "end_us = start_us" // Such a row of pmp_watch only says what `command` had become.

enum {
	PIECES_PER_BLOCK = 50000
};

struct fleet {
	struct findings_source base;
	struct client *client;
	char *filter; // On hosts and labels.
};

// Reading one profile.
struct scan {
	struct fleet *fleet;
	struct profile *profile;
	struct map processes, threads, hosts; // Those that were chosen.
	bool all_chosen; // No thread was left out.
	char *filter; // On the rows of pmp_sample.
	const struct thread *stand_in; // For all threads, unless they are kept apart.
};

static struct selectable read_selectable(char **row)
{
	struct selectable process = { (pid_t)fields_next_number(row) };
	const char **texts[] = { &process.name, &process.executable, &process.command,
				 &process.cgroups };
	for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
		*texts[i] = fields_next_text(row);
	return process;
}

static struct window read_window(char **row)
{
	int64_t since_us = fields_next_time(row);
	return (struct window){ since_us, fields_next_time(row) };
}

static struct error *extent(struct source *source, const struct query *query, struct window *out)
{
	struct fleet *fleet = (struct fleet *)source;
	AUTO(buffer_clear) struct buffer answer = { 0 };
	bool targets = query->targets.count;
	struct error *err = client_query(
		fleet->client, &answer,
		"SELECT min(start_us), max(end_us)%s FROM pmp_watch WHERE NOT " IS_TITLE
		" AND %s%s",
		targets ? ", " PROCESS : "", fleet->filter, targets ? " GROUP BY " PROCESS : "");
	*out = (struct window){ 0 };
	for (char *rest = answer.text, *row; !err && (row = fields_next_row(&rest));) {
		struct window seen = read_window(&row);
		struct selectable process = read_selectable(&row);
		if (!query_wants_process(query, &process))
			continue;
		out->since_us = out->until_us ? MIN(out->since_us, seen.since_us) : seen.since_us;
		out->until_us = MAX(out->until_us, seen.until_us);
	}
	return err;
}

static struct error *scan_watches(struct scan *scan)
{
	struct profile *profile = scan->profile;
	struct window window = profile->query.window;
	AUTO(buffer_clear) struct buffer answer = { 0 };
	struct error *err = client_query(
		scan->fleet->client, &answer,
		"SELECT start_us, end_us, " PROCESS ", process, host, notices FROM pmp_watch FINAL"
		" WHERE %s AND start_us BETWEEN %lld AND %lld AND (end_us > %lld OR " IS_TITLE ")"
		" ORDER BY " IS_TITLE " DESC, start_us",
		scan->fleet->filter, (long long)(window.since_us - HOUR_US),
		(long long)window.until_us - 1, (long long)window.since_us);
	AUTO(map_clear) struct map titles = { 0 }; // The latest of each process.
	for (char *rest = answer.text, *row; !err && (row = fields_next_row(&rest));) {
		struct window watched = read_window(&row);
		struct selectable seen = read_selectable(&row);
		struct process process = { fields_next_number(&row), seen.pid, .name = seen.name };
		const char **title = MAP_GET(&titles, process.id, const char *);
		if (!*title || !window_length_us(watched))
			*title = seen.command;
		if (!window_length_us(watched) || !query_wants_process(&profile->query, &seen))
			continue;
		coverage_add(&profile->coverage, window_overlap(watched, window));
		if (MAP_FIND(&scan->processes, process.id))
			continue;

		process.command = *title;
		process.cgroups = seen.cgroups;
		process.host = fields_next_text(&row);
		const struct process *known = catalog_process(profile->catalog, &process);
		*MAP_ADD(&scan->processes, process.id, const struct process *) = known;
		MAP_GET(&scan->hosts, known->host, bool);
		for (char *notices = fields_next_text(&row), *notice;
		     (notice = fields_next_row(&notices));)
			profile_add_notice(profile, notice);
	}
	return err;
}

static struct error *scan_threads(struct scan *scan)
{
	const struct query *query = &scan->profile->query;
	bool merged = scan->hosts.count > 1 && !query->keeps_threads;
	if (merged) {
		AUTO(free)
		char *name = xasprintf("%zu processes on %zu hosts", scan->processes.count,
				       scan->hosts.count);
		const struct process *all =
			catalog_process(scan->profile->catalog, &(struct process){ .name = name });
		scan->stand_in = catalog_thread(scan->profile->catalog,
						&(struct thread){ .process = all, .name = name });
	}
	if (merged && !query->targets.count && !query->thread && !query->tid)
		return NULL;
	AUTO(buffer_clear) struct buffer answer = { 0 };
	struct error *err =
		client_query(scan->fleet->client, &answer,
			     "SELECT thread, any(process), any(tid), argMax(name, version)"
			     " FROM pmp_sample WHERE %s GROUP BY thread",
			     scan->filter);
	for (char *rest = answer.text, *row; !err && (row = fields_next_row(&rest));) {
		struct thread thread = { .id = fields_next_number(&row) };
		int64_t key = fields_next_number(&row);
		const struct process **process = MAP_FIND(&scan->processes, key);
		thread.process = process ? *process : NULL;
		thread.tid = (pid_t)fields_next_number(&row);
		thread.name = fields_next_text(&row);
		const struct thread *known =
			process ? catalog_thread(scan->profile->catalog, &thread) : NULL;
		if (known && query_wants_thread(query, known))
			*MAP_GET(&scan->threads, thread.id, const struct thread *) = known;
		else
			scan->all_chosen = false;
	}
	return err;
}

// A piece that lies within one of the profile's intervals is summed as if it filled that interval.
// The others keep their own times, and the profile shares them out.
static struct error *sum_samples(struct scan *scan, const char *threads, const char *settings,
				 struct buffer *answer)
{
	const struct query *query = &scan->profile->query;
	long long since = query->window.since_us, until = query->window.until_us;
	long long interval = query->interval_us ? query->interval_us : INT64_MAX / 2;
	AUTO(free)
	char *start = xasprintf("intDiv(a, toInt64(%lld)) * toInt64(%lld)", interval, interval);
	const char *first = query->interval_us ? start : "toInt64(0)";
	AUTO(free) char *low = xasprintf("greatest(%s, toInt64(%lld))", first, since);
	AUTO(free)
	char *high = xasprintf("least(%s + toInt64(%lld), toInt64(%lld))", first, interval, until);
	AUTO(free) char *inside = xasprintf("a >= %s AND a + l <= %s", low, high);
	return client_query(
		scan->fleet->client, answer,
		"SELECT k, t, %s AS who, if(%s, %s, a) AS since, if(%s, %s, a + l) AS until,"
		" if(%s, 1, s) AS even, sum(n), sum(w), sum(c) FROM pmp_sample FINAL"
		" ARRAY JOIN start_us AS a, length_us AS l, is_span AS s, stack AS k,"
		" state AS t, micro_n AS n, wall_us AS w, cpu_us AS c"
		" WHERE %s AND %s AND a < %lld AND a + l > %lld"
		" GROUP BY k, t, who, since, until, even%s",
		scan->stand_in ? "thread * 0" : "thread", inside, low, inside, high, inside,
		scan->filter, threads, until, since, settings);
}

// `threads` is a condition on their keys.
static struct error *scan_samples(struct scan *scan, struct inbox *inbox, const char *threads,
				  const char *settings)
{
	AUTO(buffer_clear) struct buffer answer = { 0 };
	struct error *err = sum_samples(scan, threads, settings, &answer);
	for (char *row = answer.text; !err && row && *row; row += *row == '\n') {
		inbox_want_stack(inbox, strtoll(row, &row, 10));
		inbox_want(inbox, strtoll(row, &row, 10));
		row = strchrnul(row, '\n');
	}
	err = err ? err : inbox_fetch(inbox, scan->fleet->client);
	for (char *rest = answer.text, *row; !err && (row = fields_next_row(&rest));) {
		struct observation seen = { .stack = inbox_stack(inbox, fields_next_number(&row)) };
		seen.state = inbox_state(inbox, fields_next_number(&row));
		int64_t key = fields_next_number(&row);
		const struct thread **thread = MAP_FIND(&scan->threads, key);
		seen.thread = scan->stand_in ? scan->stand_in : thread ? *thread : NULL;
		seen.window = read_window(&row);
		seen.is_span = fields_next_number(&row);
		seen.amount.n = (double)fields_next_time(&row) / 1e6;
		seen.amount.wall_us = (double)fields_next_time(&row);
		seen.amount.cpu_us = (double)fields_next_time(&row);
		if (seen.thread)
			profile_add(scan->profile, &seen);
	}
	return err;
}

static struct error *fill(struct source *source, struct profile *profile)
{
	struct fleet *fleet = (struct fleet *)source;
	struct window window = profile->query.window;
	AUTO(free)
	char *filter = xasprintf("hour_us > %lld AND hour_us < %lld AND %s",
				 (long long)(window.since_us - HOUR_US), (long long)window.until_us,
				 fleet->filter);

	AUTO(inbox_clear) struct inbox inbox = { profile->catalog };
	struct scan scan = { fleet, profile, .all_chosen = true, .filter = filter };
	struct error *err = scan_watches(&scan);
	err = err ? err : scan_threads(&scan);

	// ClickHouse counts rows for a block, but a row has from one piece to tens of thousands.
	// Blocks that fit in a cache are summed three times as fast as its usual ones, in far less
	// memory. A read-only user may not change that setting, and so goes without.
	AUTO(buffer_clear) struct buffer answer = { 0 };
	err = err ? err
		  : client_query(fleet->client, &answer,
				 "SELECT intDiv(%d * count(), 1 + sum(length(is_span)))"
				 " FROM pmp_sample WHERE %s SETTINGS max_block_size = 65535",
				 PIECES_PER_BLOCK, filter);
	char settings[64] = "", *row = answer.text;
	if (!err)
		snprintf(settings, sizeof settings, " SETTINGS max_block_size = %lld",
			 1 + (long long)fields_next_time(&row));
	else if (err->code == EACCES && answer.text)
		error_free(TAKE(err));

	if (!err && scan.all_chosen)
		err = scan_samples(&scan, &inbox, "1", settings);
	const struct thread **thread = scan.all_chosen ? NULL : map_next(&scan.threads, NULL);
	while (thread && !err) {
		AUTO(buffer_clear) struct buffer some = { 0 };
		buffer_printf(&some, "thread IN (0");
		for (int i = 0; thread && i < KEYS_PER_QUERY;
		     i++, thread = map_next(&scan.threads, thread))
			buffer_printf(&some, ",%lld", (long long)(*thread)->id);
		buffer_printf(&some, ")");
		err = scan_samples(&scan, &inbox, some.text, settings);
	}
	map_clear(&scan.processes);
	map_clear(&scan.threads);
	map_clear(&scan.hosts);
	return err;
}

static struct error *fill_report(struct source *source, const struct query *query,
				 const struct report_options *options, struct report *report)
{
	struct fleet *fleet = (struct fleet *)source;
	return findings_fetch(fleet->client, fleet->filter, query, options, report);
}

static void close_fleet(struct source *source)
{
	struct fleet *fleet = (struct fleet *)source;
	client_close(fleet->client);
	free(fleet->filter);
	free(fleet);
}

struct error *fleet_open(const struct fleet_options *options, struct source **out)
{
	AUTO(client_close) struct client *client = NULL;
	struct error *err = client_open(options->urls.items[0], options->credentials, &client);
	err = err ? err : tables_check(client);
	if (err)
		return err;
	struct fleet *fleet = NEW(struct fleet);
	fleet->base = (struct findings_source){ { client_url(client), extent, fill, close_fleet },
						fill_report };
	fleet->client = TAKE(client);

	struct buffer filter = { 0 };
	buffer_printf(&filter, "(%d", !options->hosts.count);
	FOR_EACH(host, &options->hosts) {
		buffer_printf(&filter, " OR host = ");
		fields_add_literal(&filter, *host);
	}
	FOR_EACH(label, &options->labels) {
		buffer_printf(&filter, ") AND has(labels, ");
		fields_add_literal(&filter, *label);
	}
	buffer_printf(&filter, ")");
	fleet->filter = filter.text;
	*out = &fleet->base.source;
	return NULL;
}
