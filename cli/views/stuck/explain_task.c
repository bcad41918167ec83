// A task has no system call and no kernel's counters, so its findings have words of their own.
#include "cli/views/stuck/explain.h"
#include "cli/views/stuck/service.h"
#include "cli/views/task_dump.h"
#include "common/times.h"

static void tell_computation(FILE *out, const struct finding *finding)
{
	const struct task_group *task = &finding->subject->task;
	fprintf(out, "%s() has been on the stack of this %s in every reading since %s (%s)%c",
		finding_frame(finding)->function->name, task->noun,
		time_format_local(finding->window.since_us).text, certainty(finding), '\0');
	fprintf(out, "it moves between threads, and %s%c",
		finding->verdict == VERDICT_SPINNING
			? "its registers repeat"
			: "its registers keep changing, so it may only be slow",
		'\0');
}

void explain_task(FILE *out, const struct finding *finding)
{
	const struct subject *subject = finding->subject;
	const struct task_group *task = &subject->task;
	const struct growth *growth = &task->growth;
	const char *wait = subject->state->wchan ?: subject->wait.name;
	if (state_is_connection(subject->state))
		explain_connections(out, finding);
	else if (finding->call)
		tell_computation(out, finding);
	else if (subject->is_instant || subject->wait.activity == ACTIVITY_RUNNING)
		fprintf(out, "was %s%c", wait ?: "running", '\0');
	else
		fprintf(out, "%s%s%s for at least %s, since %s (%s)%c",
			task->count > 1 ? "the oldest has been waiting" : "waiting",
			wait ? " in " : "", wait ?: "",
			duration_format(subject->at_us - task->start_us).text,
			time_format_local(task->start_us).text, certainty(finding), '\0');
	if (finding->is_growing)
		fprintf(out,
			"they are piling up: %" PRId64 " now, and %.0f more a minute since %s%c",
			task->count, task_growth_per_minute(task),
			time_format_local(growth->start_us).text, '\0');
	if (finding_is_stuck(finding) && !finding->observed && !finding->call &&
	    !subject->is_instant && finding->reason != REASON_STRANDED &&
	    finding->reason != REASON_SELF_LOCKED)
		fprintf(out, "pmpd has not watched it for all of that time%c", '\0');
	if (task->creator) {
		AUTO(free) char *creator = task_describe_frame(task->creator->frames[0]);
		fprintf(out, "created by %s%c", creator, '\0');
	}
}
