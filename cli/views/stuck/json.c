#include "cli/views/sites.h"
#include "cli/views/stuck/groups.h"
#include "cli/views/stuck/incidents.h"
#include "cli/views/stuck/owners.h"
#include "cli/views/stuck/service.h"
#include "cli/views/stuck/stuck.h"
#include "cli/views/task_dump.h"
#include "cli/views/thread_dump.h"
#include <inttypes.h>

static json_object *variables_json(const struct variables *variables)
{
	json_object *list = json_object_new_array();
	FOR_EACH(variable, variables) {
		json_object *object = json_object_new_object();
		document_set(object, "name", document_text(variable->name));
		document_set(object, "changes", json_object_new_boolean(variable->changes));
		document_append(list, object);
	}
	return list;
}

static json_object *usual_json(const struct usual *usual)
{
	if (!usual->function)
		return NULL;
	json_object *object = json_object_new_object();
	document_set(object, "function", document_text(usual->function->name));
	document_set(object, "kind", document_text(usual->is_wait ? "wait" : "call"));
	document_set(object, "count", json_object_new_int64(usual->count));
	document_set(object, "under_seconds", document_seconds((double)usual->under_us));
	return object;
}

static json_object *finding_json(const struct finding *finding, int incident)
{
	json_object *object = json_object_new_object();
	const struct thread *thread = finding->subject->thread;
	document_set(object, "pid", document_id(thread->process->pid));
	document_set(object, "tid", document_id(thread->tid));
	document_set(object, "name", document_text(thread->name));
	document_set(object, "process", document_text(thread->process->name));
	document_set(object, "unit", document_text(thread->process->unit));
	document_set(object, "container", document_text(thread->process->container));
	document_set(object, "title", document_text(finding->subject->title));
	document_set(object, "host", document_text(thread->process->host));

	const struct task_group *tasks = &finding->subject->task;
	json_object *task = tasks->noun ? task_json(tasks) : NULL;
	if (task)
		document_set(task, "growth_per_minute",
			     finding->is_growing ? document_number(task_growth_per_minute(tasks))
						 : NULL);
	document_set(object, "task", task);

	document_set(object, "verdict", document_text(verdict_names[finding->verdict]));
	document_set(object, "severity", document_text(severity_names[finding->severity]));
	document_set(object, "certainty", document_text(certainty(finding)));
	document_set(object, "since", document_time(finding->window.since_us));
	document_set(object, "until", document_time(finding->ended ? finding->window.until_us : 0));
	document_set(object, "seconds",
		     document_seconds((double)window_length_us(finding->window)));

	const struct frame *frame = finding_frame(finding);
	document_set(object, "function", document_text(frame->function->name));
	document_set(object, "module", document_text(frame->function->module));
	document_set(object, "file", document_text(frame->file));
	document_set(object, "line", document_id(frame->line));
	struct site site = finding_site(finding);
	site_set_keys(object, &site);

	document_set(object, "usual", usual_json(&finding->subject->usual));

	const struct thread *cause = finding->cause ? finding->cause->subject->thread : NULL;
	document_set(object, "wait", document_text(finding->subject->wait.name));
	document_set(object, "waits_for_pid", document_id(finding->waits_for_pid));
	document_set(object, "waits_for_tid", document_id(finding->waits_for_tid));
	document_set(object, "cause_pid", document_id(cause ? cause->process->pid : 0));
	document_set(object, "cause_tid", document_id(cause ? cause->tid : 0));
	AUTO(free) char *group = xasprintf("%016" PRIx64, group_key_bug(finding));
	document_set(object, "group", document_text(group));
	document_set(object, "incident", document_id(incident));

	json_object *evidence = json_object_new_array();
	struct sentences sentences = explain_finding(finding);
	const char *step = NULL;
	FOR_EACH_SENTENCE(sentence, &sentences) {
		document_append(evidence, document_text(sentence));
		step = next_step_in(sentence);
	}
	document_set(object, "evidence", evidence);
	document_set(object, "next_step", document_text(step));
	free(sentences.text);
	document_set(object, "variables", variables_json(&finding->variables));
	document_set(object, "truncated", json_object_new_boolean(finding->stack->cut));
	document_set(object, "stack", document_stack(finding->stack));
	return object;
}

json_object *stuck_findings_json(const struct assessment *assessment, bool with_healthy)
{
	json_object *findings = json_object_new_array();
	AUTO(incidents_clear)
	struct incidents incidents = incidents_find(&assessment->stuck, &assessment->past);
	AUTO(map_clear) struct map numbers = { 0 };
	FOR_EACH(incident, &incidents)
		FOR_EACH(finding, &incident->findings)
			*MAP_GET(&numbers, *finding, int) = (int)(incident - incidents.items) + 1;
	FOR_EACH(finding, &assessment->stuck)
		document_append(findings,
				finding_json(*finding, *MAP_GET(&numbers, *finding, int)));
	FOR_EACH(finding, &assessment->past)
		document_append(findings,
				finding_json(*finding, *MAP_GET(&numbers, *finding, int)));
	for (size_t i = 0; with_healthy && i < assessment->healthy.count; i++)
		document_append(findings, finding_json(assessment->healthy.items[i], 0));
	return findings;
}

void stuck_print_json(const struct assessment *assessment, struct window window, bool with_healthy)
{
	const struct evidence *evidence = &assessment->report->evidence;
	AUTO(free) char *reason = explain_answer(assessment);
	AUTO(json_object_put) json_object *document = document_new(window, &evidence->coverage);
	document_set(document, "status", json_object_new_int(assessment->status));
	document_set(document, "severity", document_text(severity_names[assessment->status]));
	document_set(document, "reason", document_text(reason));
	document_set(document, "at", document_time(evidence->at_us));
	document_set(document, "threshold_seconds",
		     document_seconds((double)assessment->criteria.options.thresholds.stuck_us));
	document_set(document, "watched_seconds", document_seconds((double)assessment->watched_us));
	document_set(document, "exited", json_object_new_boolean(evidence->exited));
	document_set(document, "uninspected",
		     evidence->is_host ? json_object_new_int64(evidence->uninspected) : NULL);
	if (assessment->by)
		document_set(document, "rows", owners_json(assessment, *assessment->by, false));
	document_set(document, "findings", stuck_findings_json(assessment, with_healthy));
	if (assessment->with_locals) {
		document_set(document, "threads", thread_dump_json(assessment->with_locals));
		document_set(document, "tasks", task_dump_json(assessment->with_locals));
	}
	int64_t timeout_us = assessment->criteria.timeout_us;
	document_set(document, "timeout_seconds",
		     timeout_us ? document_seconds((double)timeout_us) : NULL);
	incidents_set_json(document, assessment);
	document_set(document, "pools", queues_json(assessment));
	if (assessment->report->hosts.count) {
		json_object *hosts = json_object_new_array();
		FOR_EACH(host, &assessment->silent) {
			json_object *object = json_object_new_object();
			document_set(object, "host", document_text((*host)->name));
			document_set(object, "at", document_time((*host)->at_us));
			document_append(hosts, object);
		}
		document_set(document, "silent_hosts", hosts);
	}
	document_print(document);
}
