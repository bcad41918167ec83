#include "cli/render/frames.h"
#include "cli/render/terminal.h"
#include "cli/views/stuck/groups.h"
#include "cli/views/stuck/stuck.h"
#include "common/hash.h"
#include "common/times.h"
#include <stdio.h>

enum {
	MOST_LISTED_THREADS = 8,
	MOST_FRAMES = 10,
	MOST_HEALTHY_FRAMES = 5,
	HEADING_COLUMNS = 16,
};

static const struct thread *thread_of(const struct finding *finding)
{
	return finding->subject->thread;
}

// Leaves out what it has in common with the one `before`, which may be NULL.
static void name_thread(FILE *out, const struct thread *thread, const struct thread *before)
{
	const struct process *process = thread->process;
	if (before && before->process == process)
		fprintf(out, ", %d", thread->tid);
	else
		fprintf(out, "%s%s %d", before ? "; " : "", process->name, process->pid);
	if ((!before || before->process != process) && thread->tid != process->pid)
		fprintf(out, ", thread %d", thread->tid);
	if (thread->name != process->name && (!before || before->name != thread->name))
		fprintf(out, " \"%s\"", thread->name);
}

// indexd 4121, thread 4130 "merge", 4131 and 30 more
static char *name_threads(const struct finding *const *findings, size_t count)
{
	char *text = NULL;
	size_t size = 0;
	FILE *out = open_memstream(&text, &size);
	if (!out)
		abort();
	for (size_t i = 0; i < MIN(count, MOST_LISTED_THREADS); i++)
		name_thread(out, thread_of(findings[i]), i ? thread_of(findings[i - 1]) : NULL);
	if (count > MOST_LISTED_THREADS)
		fprintf(out, " and %zu more", count - MOST_LISTED_THREADS);
	fclose(out);
	return text;
}

static void draw_threads(struct page *page, enum style style, const struct selection *group)
{
	AUTO(free) char *names = name_threads(group->items, group->count);
	if (group->count > 1)
		page_add_wrapped(page, style, "%zu threads: %s", group->count, names);
	else
		page_add_wrapped(page, style, "%s", names);
}

static void draw_label(struct page *page, const char *label, const struct finding *finding)
{
	int64_t age_us = window_length_us(finding->window);
	page_add(page, severity_styles[finding->severity], "%s %s", label,
		 age_us ? duration_format(age_us).text : "");
	page_add(page, STYLE_PLAIN, "%*s ", MAX(HEADING_COLUMNS - (int)page->open.columns, 0), "");
}

static void draw_heading(struct page *page, const struct selection *group)
{
	const struct finding *oldest = group_oldest(group);
	page_skip_line(page);
	draw_label(page, verdict_names[oldest->verdict], oldest);
	draw_threads(page, STYLE_BOLD, group);
	if (oldest->ended) {
		page_add(page, STYLE_BOLD, "  from %s to %s",
			 time_format_local(oldest->window.since_us).text,
			 time_format_local(oldest->window.until_us).text);
		page_end_line(page);
	}
}

// `margin` begins each line.
static void draw_details(struct page *page, const struct finding *finding, const char *margin)
{
	struct sentences sentences = explain_finding(finding);
	FOR_EACH_SENTENCE(sentence, &sentences) {
		page_add(page, STYLE_PLAIN, "%s", margin);
		page_add_wrapped(page, STYLE_PLAIN, "%s", sentence);
	}
	free(sentences.text);
	size_t most = finding_is_stuck(finding) ? MOST_FRAMES : MOST_HEALTHY_FRAMES;
	AUTO(free) char *stack = stack_summary(finding->stack, finding->blamed, most, true);
	page_add(page, STYLE_PLAIN, "%s", margin);
	page_add_wrapped(page, STYLE_CYAN, "%s", stack);
}

static const struct finding *find_awaited(const struct selection *among, const struct finding *by)
{
	pid_t tid = by->waits_for_tid ? by->waits_for_tid : by->waits_for_pid;
	FOR_EACH(finding, among)
		if (thread_of(*finding)->tid == tid)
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

static void draw_cycle(struct page *page, const struct selection *cycle)
{
	draw_heading(page, cycle);
	FOR_EACH(member, cycle) {
		AUTO(free) char *name = name_threads(member, 1);
		page_add(page, STYLE_PLAIN, "  %s ",
			 member == cycle->items ? terminal_glyph("┌▶", "+>")
						: terminal_glyph("│ ", ": "));
		page_add_wrapped(page, STYLE_BOLD, "%s%s",
				 member == cycle->items ? "" : "waits for ", name);
		draw_details(page, *member, terminal_glyph("  │    ", "  :    "));
	}
	page_add(page, STYLE_PLAIN, "  %s ", terminal_glyph("└─", "+-"));
	page_add_wrapped(page, STYLE_BOLD, "waits for %s",
			 cycle->count == 1 ? "itself" : "the first");
}

static uint64_t key_of_victim(const struct finding *finding)
{
	return hash_word(group_key_place(finding), finding->waits_for_tid);
}

static void draw_victims(struct page *page, const struct selection *victims)
{
	AUTO(groups_clear) struct groups groups = groups_by(victims, key_of_victim);
	FOR_EACH(group, &groups) {
		const struct finding *oldest = group_oldest(group);
		int64_t age_us = window_length_us(oldest->window);
		page_add(page, severity_styles[oldest->severity],
			 "  behind it, %s%s%s: ", verdict_names[oldest->verdict], age_us ? " " : "",
			 age_us ? duration_format(age_us).text : "");
		draw_threads(page, STYLE_PLAIN, group);
		draw_details(page, oldest, "    ");
	}
}

static bool contains(const struct selection *selection, const struct finding *finding)
{
	FOR_EACH(item, selection)
		if (*item == finding)
			return true;
	return false;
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
	if (causes.items[0]->verdict == VERDICT_DEADLOCK)
		cycle = find_cycle(&causes);
	if (cycle.count) {
		draw_cycle(page, &cycle);
		FOR_EACH(member, &causes)
			if (!contains(&cycle, *member))
				PUSH(&victims, *member);
	} else {
		draw_heading(page, &causes);
		draw_details(page, group_oldest(&causes), "  ");
	}
	draw_victims(page, &victims);
	free(cycle.items);
	free(causes.items);
	free(victims.items);
}

static uint64_t key_of_root(const struct finding *finding)
{
	return (uintptr_t)finding_root(finding);
}

static uint64_t key_of_loner(const struct finding *finding)
{
	int64_t end_s = finding->ended ? finding->window.until_us / SECOND_US : 0;
	return hash_word(key_of_victim(finding), end_s);
}

static bool is_loner(const struct selection *family)
{
	const struct finding *first = family->items[0];
	return family->count == 1 && finding_root(first) == first &&
	       first->verdict != VERDICT_DEADLOCK;
}

// Threads with no cause and no victims share a paragraph if they are stuck alike.
static void draw_findings(struct page *page, const struct selection *findings)
{
	AUTO(groups_clear) struct groups families = groups_by(findings, key_of_root);
	struct selection loners = { 0 };
	FOR_EACH(family, &families)
		if (is_loner(family))
			PUSH(&loners, family->items[0]);
	AUTO(groups_clear) struct groups alike = groups_by(&loners, key_of_loner);
	size_t next = 0;
	FOR_EACH(family, &families)
		if (!is_loner(family))
			draw_family(page, family);
		else if (next < alike.count && alike.items[next].items[0] == family->items[0])
			draw_family(page, &alike.items[next++]);
	free(loners.items);
}

static void draw_section(struct page *page, const char *title)
{
	page_skip_line(page);
	page_add_wrapped(page, STYLE_BOLD, "%s", title);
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
	AUTO(groups_clear) struct groups troubles = groups_by(findings, key_of_trouble);
	FOR_EACH(trouble, &troubles) {
		AUTO(groups_clear) struct groups hosts = groups_by(trouble, key_of_host);
		AUTO(free) char *names = xstrdup("");
		FOR_EACH(host, &hosts) {
			AUTO(free) char *before = names;
			names = xasprintf("%s%s%s", before, *before ? ", " : "",
					  thread_of(host->items[0])->process->host);
		}
		draw_findings(page, hosts.items);
		page_add(page, STYLE_PLAIN, "  ");
		page_add_wrapped(page, STYLE_BOLD,
				 hosts.count > 1 ? "on %zu hosts, shown for the first: %s"
						 : "on %zu host: %s",
				 hosts.count, names);
	}
}

void stuck_draw(const struct assessment *assessment, struct page *page)
{
	void (*draw)(struct page *, const struct selection *) =
		assessment->report->hosts.count ? draw_across_hosts : draw_findings;
	draw(page, &assessment->stuck);
	if (assessment->silent.count)
		draw_section(page, "Hosts that have stopped reporting:");
	FOR_EACH(host, &assessment->silent)
		page_add_wrapped(page, STYLE_YELLOW, "  %s, since %s", (*host)->name,
				 time_format_local((*host)->at_us).text);
	if (assessment->past.count)
		draw_section(page, "Episodes that have ended:");
	draw(page, &assessment->past);
}

void stuck_draw_healthy(const struct assessment *assessment, struct page *page)
{
	AUTO(groups_clear) struct groups groups = groups_by(&assessment->healthy, group_key_place);
	if (groups.count && page->lines.count)
		draw_section(page, assessment->report->evidence.is_instant ? "The other threads:"
									   : "Not stuck:");
	FOR_EACH(group, &groups) {
		draw_heading(page, group);
		draw_details(page, group_oldest(group), "  ");
	}
}
