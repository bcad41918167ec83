#include "cli/views/stuck/owners.h"
#include "cli/render/table.h"
#include "cli/views/stuck/explain.h"
#include "common/map.h"

struct tally {
	const char *name;
	size_t threads, running, stuck;
	const struct finding *lead; // The gravest, or else one that runs. Or NULL.
};

struct tallies {
	struct tally *items;
	size_t count, capacity;
};

static void add(struct map *tallies, const struct finding *finding, enum owner_kind by)
{
	const char *name = process_owner(finding->subject->thread->process, by);
	struct tally *tally = MAP_GET(tallies, name, struct tally);
	bool runs = finding->subject->wait.activity == ACTIVITY_RUNNING;
	tally->name = name;
	tally->threads++;
	tally->running += runs;
	tally->stuck += finding_is_stuck(finding);
	if (!tally->lead && (runs || finding_is_stuck(finding)))
		tally->lead = finding;
}

static int most_troubled_first(const void *left, const void *right)
{
	const struct tally *a = left, *b = right;
	if (a->stuck != b->stuck)
		return a->stuck > b->stuck ? -1 : 1;
	if (a->running != b->running)
		return a->running > b->running ? -1 : 1;
	return strcmp(a->name, b->name);
}

// Leaves out those with fewer than `least` of: nothing, something running, something stuck.
static struct table *build_table(const struct assessment *assessment, enum owner_kind by, int least,
				 size_t *left_out)
{
	static const char *const titles[] = { "UNIT", "CONTAINER", "NAME" };
	AUTO(map_clear) struct map by_name = { 0 };
	FOR_EACH(finding, &assessment->stuck)
		add(&by_name, *finding, by);
	FOR_EACH(finding, &assessment->healthy)
		add(&by_name, *finding, by);
	struct tallies tallies = { 0 };
	MAP_EACH(struct tally, tally, &by_name)
		if ((tally->stuck ? 2 : tally->running > 0) >= least)
			PUSH(&tallies, *tally);
	SORT(&tallies, most_troubled_first);
	*left_out = by_name.count - tallies.count;

	const struct column columns[] = {
		{ titles[by], owner_names[by], COLUMN_SHRINKS, STYLE_BOLD },
		{ "STUCK", "stuck", COLUMN_RIGHT },
		{ "RUNNING", "running", COLUMN_RIGHT },
		{ "THREADS", "threads", COLUMN_RIGHT | COLUMN_OPTIONAL },
		{ "VERDICT", "verdict" },
		{ "PID", "pid", COLUMN_RIGHT },
		{ "IN", "function", COLUMN_SHRINKS },
	};
	struct table *table = table_new(columns, ARRAY_SIZE(columns));
	FOR_EACH(tally, &tallies) {
		const struct finding *lead = tally->lead;
		TABLE_ADD(table, TEXT_CELL(tally->name), CELL(COUNT, tally->stuck),
			  CELL(COUNT, tally->running), CELL(COUNT, tally->threads),
			  STYLED_CELL(lead ? verdict_names[lead->verdict] : NULL,
				      tally->stuck ? STYLE_RED : STYLE_PLAIN),
			  CELL(ID, lead ? lead->subject->thread->process->pid : 0),
			  TEXT_CELL(lead ? finding_frame(lead)->function->name : NULL));
	}
	free(tallies.items);
	return table;
}

void owners_draw(const struct assessment *assessment, enum owner_kind by, bool only_stuck,
		 struct page *page)
{
	size_t idle;
	AUTO(table_free) struct table *table = build_table(assessment, by, 1 + only_stuck, &idle);
	table_draw(table, page);
	if (idle && !only_stuck)
		page_add_wrapped(page, STYLE_DIM, "Nothing is stuck or running in %zu%s %s%s.",
				 idle, page->lines.count ? " more" : "", owner_names[by],
				 plural(idle));
}

json_object *owners_json(const struct assessment *assessment, enum owner_kind by, bool only_stuck)
{
	AUTO(table_free)
	struct table *table = build_table(assessment, by, 2 * only_stuck, &(size_t){ 0 });
	return table_json(table);
}
