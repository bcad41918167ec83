#include "cli/commands/ledger.h"
#include "cli/query/slack.h"
#include "cli/render/output.h"
#include "cli/views/stuck/incidents.h"
#include "common/file.h"
#include "common/hash.h"
#include "common/text.h"
#include <errno.h>
#include <inttypes.h>

#define MAGIC "# pmp stuck state "
#define LARGEST_FILE (64 << 20)
#define KEPT_US (30 * DAY_US)
// With its cause unknown, an incident is over once it has had no victim for the threshold, or this.
#define LONGEST_LULL_US MINUTE_US
// A lock that is still held, and that nobody has wanted for so long, is no longer the matter.
#define LONGEST_HOLD_US (15 * MINUTE_US)

enum {
	MOST_KEYS = 1000
};

struct entry {
	int64_t scope; // A hash of the targets that were asked about.
	int64_t is_open, severity;
	struct window window;
	int64_t holder, holder_since_us; // The key of incident_holder() and its wait's start, or 0.
	VEC(uint64_t) keys; // Newest first.
	char *summary;
	bool is_seen; // It is going on now.
};

struct ledger {
	const char *path;
	int64_t scope;
	VEC(struct entry) entries;
};

// Its numbers and keys, a tab, and its summary. A damaged line costs one repeated report, which is
// better than no reports.
static void read_entry(struct ledger *ledger, char *line)
{
	char *numbers = strsep(&line, "\t");
	struct entry entry = { 0 };
	int64_t *fields[] = { &entry.scope,           &entry.is_open,         &entry.severity,
			      &entry.window.since_us, &entry.window.until_us, &entry.holder,
			      &entry.holder_since_us };
	size_t count = 0;
	for (char *word; line && (word = strsep(&numbers, " ")); count++) {
		int64_t number = strtoll(word, NULL, 10);
		if (count < ARRAY_SIZE(fields))
			*fields[count] = number;
		else
			PUSH(&entry.keys, (uint64_t)number);
	}
	if (!entry.keys.count)
		return;
	entry.window.since_us = MIN(MAX(entry.window.since_us, 0), WINDOW_ALL.until_us);
	entry.window.until_us = MIN(MAX(entry.window.until_us, 0), WINDOW_ALL.until_us);
	entry.summary = xstrdup(line);
	PUSH(&ledger->entries, entry);
}

struct error *ledger_load(const char *path, const struct selectors *targets, struct ledger **out)
{
	AUTO(ledger_free) struct ledger *ledger = NEW(struct ledger);
	AUTO(free) char *text = NULL;
	ledger->path = path;
	FOR_EACH(target, targets)
		ledger->scope ^= (int64_t)hash_text(target->kind, target->text);
	struct error *err = file_read_text(path, LARGEST_FILE, &text);
	if (err && err->code != ENOENT)
		return error_wrap(err, "--state");
	error_free(err);
	if (text && *text && !text_starts_with(text, MAGIC))
		return error_remedy(error_new("%s is not a state file of pmp stuck", path),
				    "Give --state a file of its own.");
	for (char *rest = text, *line; (line = strsep(&rest, "\n"));)
		read_entry(ledger, line);
	*out = TAKE(ledger);
	return NULL;
}

static bool continues(const struct entry *entry, const struct incident *incident,
		      const struct map *keys)
{
	if (incident->window.until_us <= entry->window.since_us ||
	    (!entry->is_open && incident->window.since_us >= entry->window.until_us))
		return false;
	FOR_EACH(key, &entry->keys)
		if (MAP_FIND(keys, *key))
			return true;
	return false;
}

static void extend(struct entry *entry, const struct incident *incident)
{
	struct entry old = *entry;
	memset(&entry->keys, 0, sizeof entry->keys);
	MAP_EACH(uint64_t, key, &incident->keys)
		PUSH(&entry->keys, *key);
	MAP_EACH(uint64_t, key, &incident->traces)
		PUSH(&entry->keys, *key);
	FOR_EACH(key, &old.keys)
		if (entry->keys.count < MOST_KEYS && !MAP_FIND(&incident->keys, *key) &&
		    !MAP_FIND(&incident->traces, *key))
			PUSH(&entry->keys, *key);
	free(old.keys.items);
	entry->window.until_us = MAX(entry->window.until_us, incident->window.until_us);
	entry->is_open |= !incident->ended;
	entry->is_seen |= !incident->ended;
	const struct finding *holder = incident->ended ? NULL : incident_holder(incident);
	if (holder) {
		entry->holder = (int64_t)incident_thread_key(holder);
		entry->holder_since_us = holder->window.since_us;
	}
}

// Returns whether it is news.
static bool note(struct ledger *ledger, const struct incident *incident, enum severity severity,
		 const char *summary)
{
	struct entry *first = NULL;
	FOR_EACH(entry, &ledger->entries) {
		if (!continues(entry, incident, &incident->keys))
			continue;
		// What were two have turned out to be one, which recovers once.
		if (first && !incident->ended) {
			first->severity = MAX(first->severity, entry->severity);
			entry->is_open = false;
		}
		first = first ? first : entry;
	}
	FOR_EACH(entry, &ledger->entries)
		if (!first && entry->is_open && continues(entry, incident, &incident->sought))
			first = entry;
	if (!first) {
		PUSH(&ledger->entries, { ledger->scope, .window = incident->window,
					 .summary = text_printable(summary) });
		first = &ledger->entries.items[ledger->entries.count - 1];
	}
	extend(first, incident);
	bool is_news = severity > first->severity;
	first->severity = MAX(first->severity, severity);
	return is_news;
}

static size_t keep_news(struct selection *selection, const struct map *news)
{
	size_t count = selection->count;
	selection->count = 0;
	for (size_t i = 0; i < count; i++)
		if (MAP_FIND(news, selection->items[i]))
			selection->items[selection->count++] = selection->items[i];
	return count - selection->count;
}

static void sift_findings(struct ledger *ledger, struct assessment *assessment)
{
	AUTO(incidents_clear)
	struct incidents incidents = incidents_find(&assessment->past, &assessment->stuck);
	AUTO(map_clear) struct map news = { 0 };
	FOR_EACH(incident, &incidents) {
		AUTO(free) char *summary = incident_summary(incident);
		if (note(ledger, incident, incident->gravest->severity, summary))
			FOR_EACH(finding, &incident->findings)
				MAP_INSERT(&news, *finding);
	}
	keep_news(&assessment->past, &news);
	assessment->known += keep_news(&assessment->stuck, &news);
}

// For what has no threads, and is going on now.
static bool note_outage(struct ledger *ledger, uint64_t key, struct window window,
			const char *summary)
{
	struct incident outage = { .window = window };
	*MAP_ADD(&outage.keys, key, uint64_t) = key;
	bool is_news = note(ledger, &outage, SEVERITY_CRITICAL, summary);
	map_clear(&outage.keys);
	return is_news;
}

static void sift_services(struct ledger *ledger, struct assessment *assessment)
{
	size_t count = assessment->down.count;
	assessment->down.count = 0;
	for (size_t i = 0; i < count; i++) {
		const struct service *service = assessment->down.items[i];
		struct window window = { service->since_us, assessment->criteria.now_us };
		AUTO(free) char *summary = xasprintf("%s was down", service->name);
		if (note_outage(ledger, hash_text(0, service->name), window, summary))
			assessment->down.items[assessment->down.count++] = service;
		else
			assessment->known++;
	}
}

static bool has_key(const struct entry *entry, uint64_t wanted)
{
	FOR_EACH(key, &entry->keys)
		if (*key == wanted)
			return true;
	return false;
}

// Each cause of missing data is an incident of its own, so that one does not hide the next.
static void sift_gaps(struct ledger *ledger, struct assessment *assessment)
{
	const struct criteria *criteria = &assessment->criteria;
	VEC(char *) gaps = { 0 };
	if (criteria->failure)
		PUSH(&gaps, xstrdup("the recording was failing"));
	if (criteria->unseen_target)
		PUSH(&gaps, xasprintf("there was no data on '%s'", criteria->unseen_target));
	FOR_EACH(host, &assessment->silent)
		PUSH(&gaps, xasprintf("%s was not reporting", (*host)->name));
	bool is_told = assessment->status == SEVERITY_UNKNOWN;
	if (is_told && !gaps.count && !assessment_is_warming_up(assessment))
		PUSH(&gaps, xstrdup("there was too little data to tell"));
	struct window now = { criteria->now_us - 1, criteria->now_us };
	assessment->is_gap_known = true;
	FOR_EACH(gap, &gaps) {
		uint64_t key = hash_text(ledger->scope, *gap);
		if (is_told && note_outage(ledger, key, now, *gap))
			assessment->is_gap_known = false;
		// A finding takes its place in the answer, but it has not recovered.
		FOR_EACH(entry, &ledger->entries)
			entry->is_seen |= has_key(entry, key);
		free(*gap);
	}
	free(gaps.items);
}

static bool is_over(struct entry *entry, const struct assessment *assessment)
{
	const struct evidence *evidence = &assessment->report->evidence;
	FOR_EACH(service, &assessment->services) {
		if (has_key(entry, hash_text(0, service->name))) {
			entry->window.until_us = service->since_us;
			return true;
		}
	}
	int64_t now_us = evidence->exited ? assessment->criteria.now_us : evidence->at_us;
	int64_t lull_us = now_us - entry->window.until_us;
	// A holder may wake and keep its lock, and a victim may give up, but seldom both at once.
	bool holder_moved = false, victim_moved = false;
	FOR_EACH(finding, &assessment->healthy) {
		uint64_t key = incident_thread_key(*finding);
		if ((int64_t)key != entry->holder)
			victim_moved = victim_moved || has_key(entry, key);
		else if ((*finding)->window.since_us - SAME_MOMENT_US > entry->holder_since_us)
			holder_moved = true;
		else
			return lull_us >= LONGEST_HOLD_US;
	}
	int64_t threshold_us = assessment->criteria.options.thresholds.stuck_us;
	return (holder_moved && victim_moved) ||
	       lull_us >= MIN(threshold_us, LONGEST_LULL_US) + SHORTEST_STALL_US;
}

void ledger_sift(struct ledger *ledger, struct assessment *assessment, const struct stalls *stalls)
{
	sift_findings(ledger, assessment);
	sift_services(ledger, assessment);
	// The next victim shows here long before it reaches the threshold.
	FOR_EACH(stall, &stalls->incidents)
		FOR_EACH(entry, &ledger->entries)
			if (entry->is_open && continues(entry, stall, &stall->keys))
				extend(entry, stall);
	assessment_conclude(assessment);
	sift_gaps(ledger, assessment);
	if (assessment->status == SEVERITY_UNKNOWN)
		return;
	FOR_EACH(entry, &ledger->entries) {
		if (entry->is_open && !entry->is_seen && entry->scope == ledger->scope &&
		    is_over(entry, assessment)) {
			entry->is_open = false;
			PUSH(&assessment->recovered, { entry->summary, entry->window });
		}
	}
}

struct error *ledger_save(const struct ledger *ledger)
{
	AUTO(output_close) struct output *output = NULL;
	struct error *err = output_open(ledger->path, &output);
	if (err)
		return err;
	int64_t newest_us = 0;
	FOR_EACH(entry, &ledger->entries)
		newest_us = MAX(newest_us, entry->window.until_us);
	fputs(MAGIC "2: scope open severity since_us until_us holder its_since_us key... summary\n",
	      output->file);
	FOR_EACH(entry, &ledger->entries) {
		if (entry->window.until_us <= newest_us - KEPT_US)
			continue;
		fprintf(output->file,
			"%" PRId64 " %d %d %" PRId64 " %" PRId64 " %" PRId64 " %" PRId64,
			entry->scope, (int)entry->is_open, (int)entry->severity,
			entry->window.since_us, entry->window.until_us, entry->holder,
			entry->holder_since_us);
		for (size_t i = 0; i < MIN(entry->keys.count, MOST_KEYS); i++)
			fprintf(output->file, " %" PRId64, (int64_t)entry->keys.items[i]);
		fprintf(output->file, "\t%s\n", entry->summary);
	}
	return output_commit(output);
}

void ledger_free(struct ledger *ledger)
{
	if (!ledger)
		return;
	FOR_EACH(entry, &ledger->entries) {
		free(entry->keys.items);
		free(entry->summary);
	}
	free(ledger->entries.items);
	free(ledger);
}
