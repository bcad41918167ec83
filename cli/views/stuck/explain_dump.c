// A finding from other tools' dumps rests on what they state, and its process may be anywhere.
#include "cli/views/stuck/explain.h"
#include "cli/views/task_dump.h"
#include "common/times.h"

void explain_dump(FILE *out, const struct finding *finding)
{
	const struct subject *subject = finding->subject;
	const char *wait = subject->state->wchan ?: subject->wait.name;
	int64_t age_us = window_length_us(finding->window);
	if (!finding_is_stuck(finding) && subject->task.noun)
		age_us = subject->at_us - subject->task.start_us;
	struct time_text age = duration_format(age_us);
	if (finding->call)
		fprintf(out, "in %s() in every dump for %s", finding_frame(finding)->function->name,
			age.text);
	else if (subject->wait.activity == ACTIVITY_RUNNING)
		fputs("was running", out);
	else
		fprintf(out, "was waiting%s%s%s", wait ? " (" : "", wait ?: "", wait ? ")" : "");
	if (age_us > subject->dumped.span_us)
		fprintf(out, ", for %s by the dump's own count", age.text);
	else if (age_us && !finding->call)
		fprintf(out, ", at the same place in every dump for %s", age.text);
	putc('\0', out);

	if (subject->dumped.is_deadlocked)
		fprintf(out, "the runtime found that no thread can ever wake (observed)%c", '\0');
	else if (finding->verdict == VERDICT_DEADLOCK && !finding->observed)
		fprintf(out, "suspected: a wait on the cycle has a timeout%c", '\0');
	else if (finding_is_stuck(finding) && !finding->observed)
		fprintf(out, "suspected: %s%c",
			age_us > subject->dumped.span_us
				? "a dump cannot show whether the wait is about to end"
				: "it may have moved on and come back between the dumps",
			'\0');
	if (subject->task.creator) {
		AUTO(free) char *creator = task_describe_frame(subject->task.creator->frames[0]);
		fprintf(out, "created by %s%c", creator, '\0');
	}
}

char *explain_dump_step(const struct finding *finding)
{
	const struct finding *root = finding_root(finding);
	if (root->verdict == VERDICT_DEADLOCK)
		return xstrdup("fix the waits on these lines; a process in this state will not "
			       "recover, and has to be restarted");
	if (!finding_is_stuck(root))
		return xasprintf("find why thread %d does not get past %s()",
				 root->subject->thread->tid, finding_frame(root)->function->name);
	return xstrdup("if the process is still running, `pmp stuck PID` on its host can confirm "
		       "this; `pmp dump` on these files shows the other threads");
}

void explain_dump_answer(FILE *out, const struct assessment *assessment)
{
	const struct dumped *dumped = &assessment->report->evidence.watched.dumped;
	int64_t count = 0, locked = 0;
	FOR_EACH(finding, &assessment->healthy) {
		const struct subject *subject = (*finding)->subject;
		count += MAX(subject->task.count, 1);
		locked += subject->wait.activity == ACTIVITY_LOCK ? MAX(subject->task.count, 1) : 0;
	}
	if (dumped->count > 1) {
		fprintf(out,
			"each of %" PRId64 " thread%s moved or was idle, in %" PRId64
			" dumps over %s",
			count, plural(count), dumped->count, duration_format(dumped->span_us).text);
		return;
	}
	fprintf(out, "this dump shows no deadlock and no overdue wait among %" PRId64 " thread%s",
		count, plural(count));
	if (locked)
		fprintf(out, ", but has %" PRId64 " waiting for a lock", locked);
	fputs("; give a second one, taken 30s later, to see what has not moved", out);
}
