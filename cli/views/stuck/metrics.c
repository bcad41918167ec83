// Prometheus' text format. It has no timestamps, because node_exporter drops a file that does.
#include "cli/views/stuck/groups.h"
#include "cli/views/stuck/service.h"
#include "cli/views/stuck/stuck.h"
#include "common/hash.h"
#include "common/text.h"
#include <stdio.h>

static void print_header(const char *name, const char *help)
{
	printf("# HELP %s %s\n# TYPE %s gauge\n", name, help, name);
}

static void print_gauge(const char *name, const char *help, double value)
{
	print_header(name, help);
	printf("%s %.15g\n", name, value);
}

static void print_label(char before, const char *name, const char *value)
{
	AUTO(free) char *printable = text_printable(value);
	printf("%c%s=\"", before, name);
	for (const char *at = printable; *at; at++)
		printf("%s%c", *at == '"' || *at == '\\' ? "\\" : "", *at);
	putchar('"');
}

// A thread that runs is on another line at each scrape, which would be another series.
static char *site_of_series(const struct finding *finding)
{
	return finding->verdict == VERDICT_BLOCKED ? site_label(finding_site(finding)) : NULL;
}

static void print_series(const char *name, const struct finding *finding, double value)
{
	const struct process *process = finding->subject->thread->process;
	printf("%s{pid=\"%d\"", name, process->pid);
	print_label(',', "process", process->name);
	print_label(',', "verdict", verdict_names[finding->verdict]);
	print_label(',', "function", finding_frame(finding)->function->name);
	AUTO(free) char *site = site_of_series(finding);
	const struct peer *peer = finding_site(finding).peer;
	if (site)
		print_label(',', "site", site);
	if (peer)
		print_label(',', "peer", peer->address);
	printf("} %.15g\n", value);
}

// The labels, since a series may appear only once. A catalog's equal strings are equal pointers.
static uint64_t key_of_series(const struct finding *finding)
{
	const struct process *process = finding->subject->thread->process;
	uint64_t key = HASH(process->pid, (uintptr_t)process->name);
	key = hash_word(key, (uintptr_t)finding_frame(finding)->function->name);
	AUTO(free) char *site = site_of_series(finding);
	const struct peer *peer = finding_site(finding).peer;
	key = hash_word(hash_text(key, site), peer ? (uintptr_t)peer->address : 0);
	return hash_word(key, finding->verdict);
}

void stuck_print_metrics(const struct assessment *assessment)
{
	print_gauge("pmp_stuck_status", "0 nothing stuck, 1 warning, 2 critical, 3 cannot tell.",
		    assessment->status);
	print_gauge("pmp_stuck_threshold_seconds", "How long a thread must be stuck to count.",
		    (double)assessment->criteria.options.thresholds.stuck_us / SECOND_US);
	if (assessment->report->evidence.at_us)
		print_gauge("pmp_stuck_last_sample_timestamp_seconds",
			    "When the targets were last observed.",
			    (double)assessment->report->evidence.at_us / SECOND_US);
	if (assessment->criteria.failure) {
		print_header("pmp_stuck_recording_failure", "pmpd cannot store what it samples.");
		fputs("pmp_stuck_recording_failure", stdout);
		print_label('{', "cause", assessment->criteria.failure);
		puts("} 1");
	}
	if (assessment->services.count)
		print_header("pmp_target_up", "Whether a configured target has a process.");
	FOR_EACH(service, &assessment->services) {
		fputs("pmp_target_up", stdout);
		print_label('{', "target", service->name);
		printf("} %d\n", service->is_up);
	}
	if (assessment->status == SEVERITY_UNKNOWN)
		return;
	print_header("pmp_stuck_threads", "Threads that are stuck, by verdict.");
	for (size_t i = 0; i < VERDICT_BUSY; i++)
		printf("pmp_stuck_threads{verdict=\"%s\"} %zu\n", verdict_names[i],
		       assessment->counts[i]);
	if (!assessment->stuck.count)
		return;

	static const char age[] = "pmp_stuck_finding_seconds";
	static const char threads[] = "pmp_stuck_finding_threads";
	AUTO(groups_clear) struct map groups = groups_by(&assessment->stuck, key_of_series);
	print_header(age, "For how long the oldest of these threads has been stuck.");
	MAP_EACH(struct selection, group, &groups)
		print_series(age, group->items[0],
			     (double)window_length_us(group_oldest(group)->window) / SECOND_US);
	print_header(threads, "Threads with this verdict in this function.");
	MAP_EACH(struct selection, group, &groups)
		print_series(threads, group->items[0], (double)group->count);
}
