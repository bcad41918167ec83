#include "cli/commands/ledger.h"
#include "cli/query/slack.h"
#include "cli/render/output.h"
#include "common/file.h"
#include "common/hash.h"
#include "common/map.h"
#include "common/text.h"
#include <errno.h>
#include <inttypes.h>

#define MAGIC "# pmp stuck state 1:"
#define LARGEST_FILE (64 << 20)
#define KEPT_US (30 * DAY_US)

struct entry {
	int64_t pid, tid, severity;
	int64_t ongoing; // The thread has not been seen to recover.
	struct window window;
	int64_t host; // A hash of its name, with --from. Otherwise 0, as in files that have none.
};

struct ledger {
	const char *path;
	VEC(struct entry) entries;
};

struct error *ledger_load(const char *path, struct ledger **out)
{
	AUTO(ledger_free) struct ledger *ledger = NEW(struct ledger);
	AUTO(free) char *text = NULL;
	ledger->path = path;
	struct error *err = file_read_text(path, LARGEST_FILE, &text);
	if (err && err->code != ENOENT)
		return error_wrap(err, "--state");
	error_free(err);
	if (text && *text && !text_starts_with(text, MAGIC))
		return error_remedy(error_new("%s is not a state file of pmp stuck", path),
				    "Give --state a file of its own.");
	for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
		int64_t field[7] = { 0 };
		size_t count = 0;
		while (*line && count < ARRAY_SIZE(field))
			field[count++] = strtoll(line, &line, 10);
		// The host is missing in older files. A damaged line costs one repeated report,
		// which is better than no reports.
		if (!*line && count >= ARRAY_SIZE(field) - 1)
			PUSH(&ledger->entries, { field[0],
						 field[1],
						 field[2],
						 field[3],
						 { field[4], field[5] },
						 field[6] });
	}
	*out = TAKE(ledger);
	return NULL;
}

static struct entry entry_for(const struct finding *finding, const struct report *report)
{
	const struct thread *thread = finding->subject->thread;
	int64_t host = report->hosts.count ? (int64_t)hash_text(0, thread->process->host) : 0;
	return (struct entry){ thread->process->pid, thread->tid,     finding->severity,
			       !finding->ended,      finding->window, host };
}

// An entry with no host may be about any, so there the very start has to agree.
static bool is_same_thread(const struct entry *old, const struct entry *now)
{
	return old->tid == now->tid && old->pid == now->pid &&
	       (old->host == now->host ||
		(!old->host && old->window.since_us == now->window.since_us));
}

// Returns whether it is news.
static bool note(struct ledger *ledger, const struct finding *finding, const struct report *report)
{
	struct entry now = entry_for(finding, report);
	FOR_EACH(entry, &ledger->entries) {
		// A recording that began after the last report cannot date the hang from before its
		// own start.
		bool is_undated =
			now.window.since_us <= report->evidence.watched.since_us + NOTICE_US;
		bool continues = now.window.since_us < entry->window.until_us ||
				 (entry->ongoing && is_undated);
		if (!is_same_thread(entry, &now) || now.window.until_us <= entry->window.since_us ||
		    !continues)
			continue;
		bool is_worse = now.severity > entry->severity;
		entry->severity = MAX(entry->severity, now.severity);
		entry->ongoing = now.ongoing;
		entry->window.until_us = MAX(entry->window.until_us, now.window.until_us);
		entry->host = now.host;
		return is_worse;
	}
	PUSH(&ledger->entries, now);
	return true;
}

static size_t sift(struct ledger *ledger, struct selection *selection, const struct report *report)
{
	AUTO(map_clear) struct map news = { 0 }; // By finding.
	FOR_EACH(finding, selection)
		*MAP_ADD(&news, *finding, bool) = note(ledger, *finding, report);
	size_t count = selection->count;
	selection->count = 0;
	for (size_t i = 0; i < count; i++) {
		const struct finding *finding = selection->items[i], *root = finding_root(finding);
		const bool *is_news = MAP_FIND(&news, root);
		if (is_news ? *is_news : *MAP_GET(&news, finding, bool))
			selection->items[selection->count++] = finding;
	}
	return count - selection->count;
}

void ledger_sift(struct ledger *ledger, struct assessment *assessment)
{
	const struct report *report = assessment->report;
	assessment->known += sift(ledger, &assessment->past, report);
	assessment->known += sift(ledger, &assessment->stuck, report);
	assessment_conclude(assessment);
	if (assessment->watched_us < assessment->criteria.options.thresholds.stuck_us)
		return;
	FOR_EACH(finding, &assessment->healthy) {
		struct entry healthy = entry_for(*finding, report);
		FOR_EACH(entry, &ledger->entries)
			entry->ongoing &= !is_same_thread(entry, &healthy);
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
	fputs(MAGIC " pid tid severity ongoing since_us until_us host\n", output->file);
	FOR_EACH(entry, &ledger->entries)
		if (entry->window.until_us > newest_us - KEPT_US)
			fprintf(output->file, "%d %d %d %d %" PRId64 " %" PRId64 " %" PRId64 "\n",
				(int)entry->pid, (int)entry->tid, (int)entry->severity,
				(int)entry->ongoing, entry->window.since_us, entry->window.until_us,
				entry->host);
	return output_commit(output);
}

void ledger_free(struct ledger *ledger)
{
	if (ledger)
		free(ledger->entries.items);
	free(ledger);
}
