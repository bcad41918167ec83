#include "cli/render/buffer.h"
#include "cli/render/frames.h"
#include "cli/render/terminal.h"
#include "cli/verdict/incidents.h"
#include "cli/views/stuck/groups.h"
#include "cli/views/stuck/service.h"
#include "cli/views/stuck/stuck.h"
#include "common/hash.h"
#include "common/times.h"
#include <string.h>

enum {
	MOST_LISTED_THREADS = 8,
	MOST_FRAMES = 10,
	MOST_HEALTHY_FRAMES = 5,
	HEADING_COLUMNS = 16,
};

static const char *const status_words[] = { "OK", "WARNING", "CRITICAL", "UNKNOWN" };
static const enum style severity_styles[] = { STYLE_GREEN, STYLE_YELLOW, STYLE_RED, STYLE_MAGENTA };

static const struct thread *thread_of(const struct finding *finding)
{
	return finding->subject->thread;
}

// 412 goroutines: routed 4121, goroutine 18 and 411 more
static void draw_tasks(struct page *page, enum style style, const char *preamble,
		       const struct selection *group)
{
	const struct subject *oldest = group_oldest(group)->subject;
	const struct process *process = oldest->thread->process;
	const struct task_group *task = &oldest->task;
	int64_t count = 0;
	FOR_EACH(finding, group)
		count += MAX((*finding)->subject->task.count, 1);
	AUTO(free)
	char *total = count > 1 ? xasprintf("%" PRId64 " %ss: ", count, task->noun) : NULL;
	if (state_is_connection(oldest->state)) {
		page_add_wrapped(page, style, "%s%" PRId64 " %s%s of %s %d%s", preamble, count,
				 task->noun, plural((size_t)count), process->name, process->pid,
				 group->count > 1 ? " and others" : "");
		return;
	}
	AUTO(free) char *name = task->name ? xasprintf(" \"%s\"", task->name) : NULL;
	AUTO(free) char *more = count > 1 ? xasprintf(" and %" PRId64 " more", count - 1) : NULL;
	page_add_wrapped(page, style, "%s%s%s%s, %s %s%s%s", preamble, total ?: "", process->name,
			 id_after_name(process->pid).text, task->noun, task_id_text(task->id).text,
			 name ?: "", more ?: "");
}

// 32 threads: indexd 4121, thread 4130 "merge", 4131 and 30 more
static void draw_threads(struct page *page, enum style style, const char *preamble,
			 const struct selection *group)
{
	if (group_oldest(group)->subject->task.noun) {
		draw_tasks(page, style, preamble, group);
		return;
	}
	AUTO(buffer_clear) struct buffer text = { 0 };
	if (group->count > 1)
		buffer_printf(&text, "%zu threads: ", group->count);
	// Each leaves out what it has in common with the one before.
	const struct thread *before = &(struct thread){ 0 };
	for (size_t i = 0; i < MIN(group->count, MOST_LISTED_THREADS); i++) {
		const struct thread *thread = thread_of(group->items[i]);
		const struct process *process = thread->process;
		bool is_sibling = i && before->process == process;
		if (is_sibling && thread->tid < 0) // On a cycle with threads.
			buffer_printf(&text, ", a %s",
				      group->items[i]->subject->task.noun ?: "task");
		else if (is_sibling)
			buffer_printf(&text, ",%s", id_after_name(thread->tid).text);
		else
			buffer_printf(&text, "%s%s%s", i ? "; " : "", process->name,
				      id_after_name(process->pid).text);
		if (!is_sibling && thread->tid > 0 && thread->tid != process->pid)
			buffer_printf(&text, ", thread %d", thread->tid);
		if (thread->name != process->name && (thread->name != before->name || !thread->tid))
			buffer_printf(&text, " \"%s\"", thread->name);
		before = thread;
	}
	if (group->count > MOST_LISTED_THREADS)
		buffer_printf(&text, " and %zu more", group->count - MOST_LISTED_THREADS);

	page_add_wrapped(page, style, "%s%s", preamble, text.text);
}

// "blocked 12s"
static void draw_label(struct page *page, const char *preamble, const struct finding *finding)
{
	int64_t age_us = window_length_us(finding->window);
	page_add(page, severity_styles[finding->severity], "%s%s%s%s", preamble,
		 verdict_names[finding->verdict], age_us ? " " : "",
		 age_us ? duration_format(age_us).text : "");
}

static void draw_heading(struct page *page, const struct selection *group)
{
	const struct finding *oldest = group_oldest(group);
	page_skip_line(page);
	draw_label(page, "", oldest);
	page_add(page, STYLE_PLAIN, "%*s ", MAX(HEADING_COLUMNS - (int)page->open.columns, 0), "");
	draw_threads(page, STYLE_BOLD, "", group);
	const struct process *process = thread_of(oldest)->process;
	bool is_alike = oldest->subject->is_incidental;
	FOR_EACH(finding, group)
		is_alike &= thread_of(*finding)->process->unit == process->unit &&
			    thread_of(*finding)->process->container == process->container;
	if (is_alike && (process->container || process->unit))
		page_add_wrapped(page, STYLE_PLAIN, "  in %s %s",
				 process->container ? "container" : "unit",
				 process->container ?: process->unit);
	if (oldest->ended) {
		page_add(page, STYLE_BOLD, "  from %s to %s",
			 time_format_local(oldest->window.since_us).text,
			 time_format_local(oldest->window.until_us).text);
		page_end_line(page);
	}
}

static void keep_once(struct sentences *kept, const char *sentence)
{
	FOR_EACH_SENTENCE(known, kept)
		if (text_equal(known, sentence))
			return;
	if (argz_add(&kept->text, &kept->size, sentence))
		abort();
}

// `margin` begins each line. The next step is kept in `steps`, for the end of the paragraph.
static void draw_details(struct page *page, const struct finding *finding, const char *margin,
			 struct sentences *steps)
{
	struct site site = finding_site(finding);
	if (site.peer) {
		AUTO(free) char *label = site_label(site);
		page_add(page, STYLE_PLAIN, "%s", margin);
		page_add_wrapped(page, STYLE_CYAN, "%s", label);
	}
	struct sentences sentences = explain_finding(finding);
	FOR_EACH_SENTENCE(sentence, &sentences) {
		if (next_step_in(sentence)) {
			keep_once(steps, sentence);
			continue;
		}
		page_add(page, STYLE_PLAIN, "%s", margin);
		page_add_wrapped(page, STYLE_PLAIN, "%s", sentence);
	}
	free(sentences.text);
	if (!site.frame)
		return;
	size_t most = finding_is_stuck(finding) ? MOST_FRAMES : MOST_HEALTHY_FRAMES;
	AUTO(free) char *stack = stack_summary(finding->stack, finding->blamed, most, true);
	page_add(page, STYLE_PLAIN, "%s", margin);
	page_add_wrapped(page, STYLE_CYAN, "%s", stack);
}

// Releases `steps`.
static void draw_steps(struct page *page, struct sentences *steps)
{
	FOR_EACH_SENTENCE(step, steps) {
		page_add(page, STYLE_PLAIN, "  ");
		page_add_wrapped(page, STYLE_BOLD, "%s", step);
	}
	free(steps->text);
}

static const struct finding *find_awaited(const struct selection *among, const struct finding *by)
{
	pid_t tid = by->waits_for_tid ? by->waits_for_tid : by->waits_for_pid;
	FOR_EACH(finding, among)
		if (tid && thread_of(*finding)->tid == tid)
			return *finding;
	return NULL;
}

// The members that lead back to themselves, each before the one that it waits for. Empty if the
// waits cannot be followed all the way round, as when a member was filtered out.
static struct selection find_cycle(const struct selection *members)
{
	struct selection cycle = { 0 };
	const struct finding *start = members->items[0];
	for (size_t i = 0; start && i < members->count; i++)
		start = find_awaited(members, start);
	for (const struct finding *at = start; at && cycle.count < members->count;) {
		PUSH(&cycle, at);
		at = find_awaited(members, at);
		if (at == start)
			return cycle;
	}
	cycle.count = 0;
	return cycle;
}

static uint64_t key_of_loner(const struct finding *finding)
{
	return hash_word(group_key_place(finding), finding->waits_for_tid);
}

// Each of a server's workers waits for a connection of its own, but all for one cause.
static uint64_t key_of_victim(const struct finding *finding)
{
	return incident_shared_end(finding) ? group_key_place(finding) : key_of_loner(finding);
}

static bool contains(const struct selection *selection, const struct finding *finding)
{
	FOR_EACH(item, selection)
		if (*item == finding)
			return true;
	return false;
}

static uint64_t key_of_function(const struct finding *finding)
{
	return HASH((uintptr_t)thread_of(finding)->process->name,
		    finding_frame(finding)->function->index);
}

// Programs that wait on one mount or peer each do so from a line of their own.
static void draw_other_places(struct page *page, const struct selection *causes)
{
	AUTO(groups_clear) struct map places = groups_by(causes, key_of_function);
	uint64_t shown = key_of_function(group_oldest(causes));
	size_t count = 0;
	MAP_EACH(struct selection, group, &places) {
		const struct finding *oldest = group_oldest(group);
		if (key_of_function(oldest) == shown || ++count > MOST_LISTED_THREADS)
			continue;
		AUTO(free) char *stack = stack_summary(oldest->stack, oldest->blamed, 2, true);
		page_add(page, STYLE_PLAIN, "  also %zu of %s: ", group->count,
			 thread_of(oldest)->process->name);
		page_add_wrapped(page, STYLE_CYAN, "%s", stack);
	}
	if (count > MOST_LISTED_THREADS)
		page_add_wrapped(page, STYLE_DIM, "  ... and %zu more places",
				 count - MOST_LISTED_THREADS);
}

// A cause that is healthy in itself, or was not asked about, still heads its victims.
static void draw_family(struct page *page, const struct selection *family)
{
	struct selection causes = { 0 }, victims = { 0 };
	FOR_EACH(finding, family)
		PUSH(finding_is_victim(*finding) ? &victims : &causes, *finding);
	if (!causes.count)
		PUSH(&causes, finding_root(family->items[0]));
	struct selection cycle = { 0 };
	struct sentences steps = { 0 };
	if (causes.items[0]->verdict == VERDICT_DEADLOCK)
		cycle = find_cycle(&causes);
	if (cycle.count) {
		draw_heading(page, &cycle);
		FOR_EACH(member, &cycle) {
			bool is_first = member == cycle.items;
			page_add(page, STYLE_PLAIN, "  %s ",
				 is_first ? terminal_glyph("┌▶", "+>")
					  : terminal_glyph("│ ", ": "));
			draw_threads(page, STYLE_BOLD, is_first ? "" : "waits for ",
				     &(struct selection){ member, 1 });
			draw_details(page, *member, terminal_glyph("  │    ", "  :    "), &steps);
		}
		page_add(page, STYLE_PLAIN, "  %s ", terminal_glyph("└─", "+-"));
		page_add_wrapped(page, STYLE_BOLD, "waits for %s",
				 cycle.count == 1 ? "itself" : "the first");
		FOR_EACH(member, &causes)
			if (!contains(&cycle, *member))
				PUSH(&victims, *member);
	} else {
		draw_heading(page, &causes);
		draw_details(page, group_oldest(&causes), "  ", &steps);
		if (incident_shared_end(group_oldest(&causes)))
			draw_other_places(page, &causes);
	}
	AUTO(groups_clear) struct map groups = groups_by(&victims, key_of_victim);
	MAP_EACH(struct selection, group, &groups) {
		draw_label(page, "  behind it, ", group_oldest(group));
		page_add(page, STYLE_PLAIN, ": ");
		draw_threads(page, STYLE_PLAIN, "", group);
		draw_details(page, group_oldest(group), "    ", &steps);
	}
	draw_steps(page, &steps);
	free(cycle.items);
	free(causes.items);
	free(victims.items);
}

static uint64_t key_of_root(const struct finding *finding)
{
	return (uintptr_t)finding_root(finding);
}

// Among equal verdicts, the cause that holds up the most is the likeliest to explain the rest.
static int gravest_first(const void *left, const void *right)
{
	const struct selection *one = left, *other = right;
	const struct finding *a = one->items[0], *b = other->items[0];
	if (!a->ended && !b->ended && a->verdict == b->verdict && one->count != other->count)
		return one->count > other->count ? -1 : 1;
	return (a > b) - (a < b);
}

// A paragraph for each cause. Threads with no cause and no victims share one if they are alike.
// So do those that head their own victims, and are blocked in one function in one incident,
// and all that are blocked on one mount or peer.
static void draw_findings(struct page *page, const struct selection *findings)
{
	AUTO(incidents_clear)
	struct incidents incidents = incidents_find(findings, &(struct selection){ 0 });
	AUTO(map_clear) struct map incident_of = { 0 };
	FOR_EACH(incident, &incidents)
		FOR_EACH(finding, &incident->findings)
			*MAP_GET(&incident_of, *finding, uintptr_t) = (uintptr_t)incident;
	AUTO(groups_clear) struct map families = groups_by(findings, key_of_root);
	AUTO(groups_clear) struct map paragraphs = { 0 };
	FOR_EACH(item, findings) {
		const struct finding *finding = *item, *root = finding_root(finding);
		uint64_t key = key_of_root(finding);
		const struct end *shared = incident_shared_end(root);
		if (shared && root->verdict == VERDICT_BLOCKED && MAP_FIND(&incident_of, root))
			key = HASH(*MAP_GET(&incident_of, root, uintptr_t), root->subject->episode,
				   hash_text(0, shared->name));
		else if (!finding->cause && MAP_GET(&families, key, struct selection)->count == 1 &&
			 finding->verdict != VERDICT_DEADLOCK)
			key = hash_word(key_of_loner(finding),
					finding->ended ? finding->window.until_us / SECOND_US : 0);
		else if (root->verdict == VERDICT_BLOCKED && MAP_FIND(&incident_of, root))
			key = HASH(*MAP_GET(&incident_of, root, uintptr_t), root->subject->episode,
				   finding_frame(root)->function->index);
		groups_add(&paragraphs, key, finding);
	}
	VEC(struct selection) sorted = { 0 };
	MAP_EACH(struct selection, paragraph, &paragraphs)
		PUSH(&sorted, *paragraph);
	SORT(&sorted, gravest_first);
	FOR_EACH(paragraph, &sorted)
		draw_family(page, paragraph);
	free(sorted.items);
}

static uint64_t key_of_host(const struct finding *finding)
{
	return (uintptr_t)thread_of(finding)->process->host;
}

static uint64_t key_of_trouble(const struct finding *finding)
{
	return group_key_bug(finding_root(finding));
}

// Each kind of trouble is told once, as it is on the first host that has it.
static void draw_across_hosts(struct page *page, const struct selection *findings)
{
	AUTO(groups_clear) struct map troubles = groups_by(findings, key_of_trouble);
	MAP_EACH(struct selection, trouble, &troubles) {
		AUTO(groups_clear) struct map hosts = groups_by(trouble, key_of_host);
		AUTO(buffer_clear) struct buffer names = { 0 };
		MAP_EACH(struct selection, host, &hosts)
			buffer_printf(&names, "%s%s", names.text ? ", " : "",
				      thread_of(host->items[0])->process->host);
		draw_findings(page, map_next(&hosts, NULL));
		page_add(page, STYLE_PLAIN, "  ");
		page_add_wrapped(page, STYLE_BOLD,
				 hosts.count > 1 ? "on %zu hosts, shown for the first: %s"
						 : "on %zu host: %s",
				 hosts.count, names.text);
	}
}

void stuck_draw(const struct assessment *assessment, struct page *page)
{
	void (*draw)(struct page *, const struct selection *) =
		assessment->report->hosts.count ? draw_across_hosts : draw_findings;
	draw(page, &assessment->stuck);
	queues_draw(assessment, page);
	if (assessment->silent.count)
		page_add_title(page, "Hosts that have stopped reporting:");
	FOR_EACH(host, &assessment->silent)
		page_add_wrapped(page, STYLE_YELLOW, "  %s, since %s", (*host)->name,
				 time_format_local((*host)->at_us).text);
	if (assessment->past.count)
		page_add_title(page, "Episodes that have ended:");
	draw(page, &assessment->past);
}

void stuck_draw_calm(const struct assessment *assessment, struct page *page)
{
	AUTO(free) char *text = explain_calm(assessment);
	if (!text)
		return;
	page_skip_line(page);
	page_add_wrapped(page, STYLE_PLAIN, "%s", text);
}

void stuck_draw_healthy(const struct assessment *assessment, struct page *page)
{
	AUTO(groups_clear) struct map groups = groups_by(&assessment->healthy, group_key_place);
	if (groups.count && page->lines.count)
		page_add_title(page, assessment->report->evidence.watched.is_instant
					     ? "The other threads:"
					     : "Not stuck:");
	// Those that wait for work matter least.
	for (int idle = false; idle <= true; idle++) {
		MAP_EACH(struct selection, group, &groups) {
			if ((group_oldest(group)->subject->wait.activity == ACTIVITY_IDLE) != idle)
				continue;
			draw_heading(page, group);
			struct sentences steps = { 0 };
			draw_details(page, group_oldest(group), "  ", &steps);
			free(steps.text);
		}
	}
}

void stuck_add_answer(const struct assessment *assessment, struct page *page)
{
	AUTO(free) char *reason = explain_answer(assessment);
	page_add(page, severity_styles[assessment->status], "%s", status_words[assessment->status]);
	page_add(page, STYLE_BOLD, ": %s", reason);
}
