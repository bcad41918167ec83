#include "cli/views/summary.h"
#include "cli/query/local.h"
#include "cli/render/frames.h"
#include "cli/views/sites.h"
#include "common/log.h"
#include "common/text.h"
#include "common/times.h"
#include <math.h>
#include <string.h>

enum {
	FEW_SAMPLES = 50,
	ENOUGH_SAMPLES = 400, // No margin is wider than 5 points.
	NOTABLE_PERCENT = 5,
	CROWDED_PERCENT = 25, // A busy host always has some.
};

struct notes {
	char **items;
	size_t count, capacity;
};

#define NOTE(notes, ...) PUSH(notes, xasprintf(__VA_ARGS__))

static const char *const time_kinds[MODE_COUNT] = {
	[MODE_ACTIVE] = "active",
	[MODE_CPU] = "CPU",
	[MODE_WALL] = "elapsed",
};

// A window may begin long before the recording does, and that is no gap in it.
static char *describe_window(struct window window, const struct coverage *coverage)
{
	int64_t sampled_us = coverage_within_us(coverage, window);
	if (sampled_us)
		window = window_overlap(window, coverage_extent(coverage));
	struct time_text since = time_format_local(window.since_us);
	struct time_text until = time_format_local(window.until_us);
	size_t date_length = strlen("2025-01-31 ");
	bool same_date = strlen(until.text) > date_length &&
			 strncmp(since.text, until.text, date_length) == 0;
	bool has_gaps = coverage_percent(coverage, window) < 100 - NOTABLE_PERCENT;
	return xasprintf(
		"%s to %s (%s%s%s)", since.text, until.text + (same_date ? date_length : 0),
		has_gaps ? duration_format(sampled_us).text : "", has_gaps ? " sampled of " : "",
		duration_format(window_length_us(window)).text);
}

void summary_draw_window(struct page *page, const char *source_name, struct window window,
			 const struct coverage *coverage)
{
	AUTO(free) char *times = describe_window(window, coverage);
	page_add_wrapped(page, STYLE_DIM, "%s, %s", source_name, times);
}

static double activity_percent(const struct profile *profile, enum activity activity)
{
	return profile_percent(profile, profile->activity_us[activity]);
}

void summary_draw_source(struct page *page, const char *source_name, const struct profile *profile)
{
	if (!profile->dumps || !profile->coverage.count) {
		AUTO(free) char *times = describe_window(profile->query.window, &profile->coverage);
		page_add_wrapped(page, STYLE_DIM, "%s, %s, %.0f sample%s", source_name, times,
				 profile->n, lround(profile->n) == 1 ? "" : "s");
		return;
	}
	struct window window = coverage_extent(&profile->coverage);
	struct time_text since = time_format_local(window.since_us);
	if (profile->dumps == 1)
		page_add_wrapped(page, STYLE_DIM, "%s, one dump at %s", source_name, since.text);
	else
		page_add_wrapped(page, STYLE_DIM, "%s, %lld dumps from %s to %s", source_name,
				 (long long)profile->dumps, since.text,
				 time_format_local(window.until_us).text);
}

// A wrapper that woke up once is not what the profile is about.
char *summary_subject(const struct profile *profile, bool *is_one)
{
	AUTO(map_clear) struct map seen = { 0 }, weights = { 0 }, names = { 0 };
	double least_us = 0;
	FOR_EACH(sample, &profile->samples) {
		double *sum_us = MAP_GET(&weights, sample->thread->process->name, double);
		*sum_us += sample->weight_us;
		least_us = MAX(least_us, *sum_us * NOTABLE_PERCENT / 100);
	}
	const struct process *first = profile->samples.items->thread->process, *last = first;
	FOR_EACH(sample, &profile->samples) {
		const struct process *process = sample->thread->process;
		if (*MAP_GET(&weights, process->name, double) < least_us)
			continue;
		first = !seen.count || strcmp(process->name, first->name) < 0 ? process : first;
		last = !seen.count || strcmp(process->name, last->name) > 0 ? process : last;
		MAP_INSERT(&seen, process->id);
		MAP_INSERT(&names, process->name);
	}
	if (is_one)
		*is_one = seen.count == 1;
	if (seen.count == 1)
		return xasprintf("%s%s", first->name, id_after_name(first->pid).text);
	if (names.count == 1)
		return xasprintf("%zu %s processes", seen.count, first->name);
	if (seen.count == 2)
		return xasprintf("%s%s and %s%s", first->name, id_after_name(first->pid).text,
				 last->name, id_after_name(last->pid).text);
	if (names.count == 2)
		return xasprintf("%zu %s and %s processes", seen.count, first->name, last->name);
	return xasprintf("%zu processes", seen.count);
}

const char *summary_unit(const struct profile *profile)
{
	if (profile->query.mode == MODE_CPU)
		return "CPUs";
	FOR_EACH(sample, &profile->samples)
		if (state_is_task(sample->state) && profile->thread_us <= 0)
			return "threads and tasks";
	return "threads";
}

char *summary_load(const struct profile *profile)
{
	enum mode mode = profile->query.mode;
	if (profile->thread_us > 0)
		return xasprintf("%.0f %sthread%s, and %.0f %s idle", profile->n,
				 mode == MODE_WALL  ? ""
				 : mode == MODE_CPU ? "running "
						    : "active ",
				 lround(profile->n) == 1 ? "" : "s",
				 profile->idle_us / profile->thread_us,
				 mode == MODE_WALL ? "of them" : "more");
	return xasprintf("%.2f %s%s on average", profile_threads(profile, profile->weight_us),
			 mode == MODE_ACTIVE ? "active " : "", summary_unit(profile));
}

void summary_draw(struct page *page, const char *source_name, const struct profile *profile)
{
	summary_draw_source(page, source_name, profile);
	if (!profile->samples.count)
		return;
	AUTO(free) char *who = summary_subject(profile, NULL);
	AUTO(free) char *load = summary_load(profile);
	if (profile->thread_us > 0)
		page_add_wrapped(page, STYLE_BOLD, "%s: %s", who, load);
	else
		page_add_wrapped(page, STYLE_BOLD, "%s: %s of %s time, %s", who,
				 duration_format(llround(profile->weight_us)).text,
				 time_kinds[profile->query.mode], load);
}

static char *explain_emptiness(const struct profile *profile)
{
	const struct query *query = &profile->query;
	if (!profile->coverage.count)
		return xstrdup("Nothing was sampled in this window. `pmp status` shows what was.");
	if (profile->idle_us > 0 && query->mode == MODE_ACTIVE)
		return xstrdup("Every thread was idle in every sample.");
	if (profile->idle_us > 0)
		return xstrdup("No CPU time was sampled: the threads were idle or waiting.");
	if (query->thread || query->tid || query->focus)
		return xstrdup("No samples match the filters.");
	return xasprintf("No %s time was sampled.", time_kinds[query->mode]);
}

static void note_precision(struct notes *notes, const struct profile *profile)
{
	if (profile->effective_n >= FEW_SAMPLES || profile->dumps)
		return;
	double needed_us =
		profile_sampled_us(profile) * ENOUGH_SAMPLES / MAX(profile->effective_n, 1);
	int64_t unit_us = needed_us > 2.0 * MINUTE_US ? MINUTE_US : 5 * SECOND_US;
	NOTE(notes,
	     "Too few samples to rely on. For margins within 5 points, record for "
	     "about %s, or at a higher --rate.",
	     duration_format(llround(ceil(needed_us / (double)unit_us)) * unit_us).text);
}

static double damaged_percent(const struct profile *profile, enum function_kind damage)
{
	double sum_us = 0;
	FOR_EACH(sample, &profile->samples) {
		bool is_lost = sample->stack->frames[0]->function->kind == FUNCTION_LOST;
		if (damage == FUNCTION_LOST ? is_lost : sample->stack->cut && !is_lost)
			sum_us += sample->weight_us;
	}
	return profile_percent(profile, sum_us);
}

// Of the module in which the most time is spent without a name.
static void note_missing_names(struct notes *notes, const struct profile *profile)
{
	AUTO(map_clear) struct map modules = { 0 };
	const struct module *worst = NULL;
	double worst_us = 0;
	FOR_EACH(sample, &profile->samples) {
		const struct module *module = unnamed_module(sample->stack);
		if (!module || sample->wait.activity == ACTIVITY_REPLY) // Its peer says more.
			continue;
		uintptr_t key = (uintptr_t)module;
		double *sum_us = MAP_GET(&modules, key, double);
		*sum_us += sample->weight_us;
		worst = *sum_us > worst_us ? module : worst;
		worst_us = MAX(worst_us, *sum_us);
	}
	if (!worst || profile_percent(profile, worst_us) < NOTABLE_PERCENT)
		return;
	AUTO(free) char *remedy = unnamed_remedy(worst);
	NOTE(notes, "%.0f%% of the time is in unnamed functions of %s: %s.",
	     profile_percent(profile, worst_us), worst->name, remedy);
}

// Debug information that is there but could not be read.
static void note_module_problems(struct notes *notes, const struct profile *profile)
{
	AUTO(map_clear) struct map seen = { 0 };
	FOR_EACH(sample, &profile->samples) {
		const struct module *module = stack_own_frame(sample->stack)->module;
		uintptr_t key = (uintptr_t)module;
		if (!module || !module->is_elf || !module->note || !module->name ||
		    MAP_FIND(&seen, key))
			continue;
		MAP_ADD(&seen, key, bool);
		NOTE(notes, "%s: %s.", module->name, module->note);
	}
}

static void note_cut_text(struct notes *notes, const struct profile *profile)
{
	bool name = false, command = false;
	for (size_t i = 0; i < catalog_function_count(profile->catalog) && !name; i++) {
		const struct function *function = catalog_function_at(profile->catalog, i);
		name = text_was_cut(function->symbol) || text_was_cut(function->file);
	}
	const struct process *checked = NULL;
	FOR_EACH(sample, &profile->samples) {
		if (sample->thread->process != checked)
			command |= text_was_cut(sample->thread->process->command);
		checked = sample->thread->process;
	}
	if (name || command)
		NOTE(notes, "A %s was too long to keep, and ends in [cut]: see LIMITS in pmpd(8).",
		     name ? "function or file name" : "command line");
}

// A compiler's time is spread over hundreds of functions, none of which stands out.
static void note_phases(struct notes *notes, const struct profile *profile)
{
	struct phase {
		const char *name;
		double weight_us;
	};
	AUTO(map_clear) struct map phases = { 0 };
	FOR_EACH(sample, &profile->samples) {
		const char *name = NULL;
		for (size_t i = 0; i < sample->stack->depth && !name; i++)
			name = sample->stack->frames[i]->function->marks.phase;
		struct phase *phase = MAP_GET(&phases, name, struct phase);
		*phase = (struct phase){ name, phase->weight_us + sample->weight_us };
	}
	MAP_EACH(struct phase, phase, &phases) {
		double percent = profile_percent(profile, phase->weight_us);
		if (phase->name && percent >= 1)
			NOTE(notes, "%.0f%% of the time is %s.", percent, phase->name);
	}
}

bool summary_is_nearly_idle(const struct profile *profile)
{
	return profile->query.mode == MODE_ACTIVE && profile->idle_us > 0 &&
	       profile_threads(profile, profile->weight_us) < LEAST_THREADS;
}

static void note_activities(struct notes *notes, const struct profile *profile)
{
	if (summary_is_nearly_idle(profile) && profile->effective_n < FEW_SAMPLES)
		NOTE(notes, "The threads were idle nearly all the time. "
			    "`pmp top --mode wall --by stack` shows where.");
	double throttled = activity_percent(profile, ACTIVITY_THROTTLED);
	double crowded = activity_percent(profile, ACTIVITY_CROWDED);
	if (throttled >= NOTABLE_PERCENT)
		NOTE(notes,
		     "%.0f%% of the time is throttled: the threads were ready to run, but their "
		     "cgroup had used up its CPU quota (cpu.max, CPUQuota=, a container's limit).",
		     throttled);
	if (crowded >= CROWDED_PERCENT)
		NOTE(notes,
		     "%.0f%% of the time is crowded: the threads were ready to run, but other "
		     "threads had the CPUs that they may use.",
		     crowded);
}

// The caller frees each note and the array.
static struct notes collect_notes(const struct profile *profile, bool has_overview)
{
	struct notes notes = { 0 };
	if (profile->samples.count) {
		note_precision(&notes, profile);
		if (!has_overview)
			note_activities(&notes, profile);
		note_phases(&notes, profile);
		double lost = damaged_percent(profile, FUNCTION_LOST),
		       cut = damaged_percent(profile, FUNCTION_CUT);
		if (lost >= NOTABLE_PERCENT)
			NOTE(&notes, "%.0f%% of the time is [lost]: no stack could be captured.",
			     lost);
		if (cut >= NOTABLE_PERCENT)
			NOTE(&notes,
			     "%.0f%% of the time is in stacks that were cut, so the totals of "
			     "outer "
			     "functions are too low.",
			     cut);
		note_missing_names(&notes, profile);
		note_module_problems(&notes, profile);
		note_cut_text(&notes, profile);
	} else {
		PUSH(&notes, explain_emptiness(profile));
	}
	if (profile->resolution_us >
	    2 * (profile->query.interval_us ?: window_length_us(profile->query.window)))
		NOTE(&notes,
		     "Samples of this age are stored as sums over %s, so this is "
		     "an average over more than was asked for.",
		     duration_format(profile->resolution_us).text);
	FOR_EACH(notice, &profile->notices)
		PUSH(&notes, xstrdup(*notice));
	return notes;
}

static void draw_notes(struct page *page, struct notes notes)
{
	FOR_EACH(note, &notes) {
		if (note == notes.items)
			page_skip_line(page);
		page_add_wrapped(page, STYLE_YELLOW, "%s", *note);
		free(*note);
	}
	free(notes.items);
}

void summary_draw_notes(struct page *page, const struct profile *profile)
{
	draw_notes(page, collect_notes(profile, false));
}

void summary_draw_warnings(struct page *page, const struct profile *profile)
{
	draw_notes(page, collect_notes(profile, true));
}

void summary_warn_if_empty(const struct profile *profile)
{
	if (!profile->coverage.count)
		log_notice("nothing was sampled in this window; `pmp status` shows what was");
	else if (!profile->samples.count)
		log_notice(profile->idle_us > 0
				   ? "no samples: the threads were waiting, which --mode wall shows"
				   : "no samples match");
}

json_object *summary_document(const struct profile *profile)
{
	json_object *document = document_new(profile->query.window, &profile->coverage);
	json_object *texts = json_object_new_array();
	struct notes notes = collect_notes(profile, false);
	FOR_EACH(note, &notes) {
		document_append(texts, document_text(*note));
		free(*note);
	}
	free(notes.items);
	document_set(document, "mode", document_text(mode_names[profile->query.mode]));
	document_set(document, "samples", json_object_new_int64(llround(profile->n)));
	document_set(document, "seconds", document_seconds(profile->weight_us));
	json_object *activities = json_object_new_object();
	for (size_t i = 0; i < ACTIVITY_COUNT; i++)
		document_set(activities, activity_names[i],
			     document_seconds(profile->activity_us[i]));
	document_set(document, "activity_seconds", activities);
	document_set(document, "waits", sites_json(profile));
	document_set(document, "pool",
		     profile->interval_count == 1 ? pool_json(profile_pool(profile, 0)) : NULL);
	document_set(document, "lost_percent",
		     document_number(damaged_percent(profile, FUNCTION_LOST)));
	document_set(document, "notes", texts);
	return document;
}

static void draw_notice(void *page, const char *text)
{
	page_skip_line(page);
	page_add_wrapped(page, STYLE_YELLOW, "%s", text);
}

void summary_draw_notices(struct page *page, struct source *source, const struct map *processes)
{
	local_notices(source, processes, draw_notice, page);
}
