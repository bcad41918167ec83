#include "cli/verdict/report.h"
#include "cli/query/local.h"
#include "cli/query/slack.h"
#include "cli/verdict/blame.h"
#include "cli/verdict/symptoms.h"
#include "cli/verdict/usual.h"

#define LONGEST_LOOP_WINDOW_US (5 * MINUTE_US)

static struct error *find_loops(struct report *report, struct source *source, struct query query)
{
	AUTO(profile_free) struct profile *profile = NULL;
	query.mode = MODE_WALL;
	query.interval_us = 0;
	FOR_EACH(finding, &report->findings) {
		if (!finding->call)
			continue;
		struct window window = finding->window;
		window.since_us = MAX(window.since_us, window.until_us - LONGEST_LOOP_WINDOW_US);
		if (!profile || llabs(window.until_us - query.window.until_us) > SAME_MOMENT_US) {
			profile_free(TAKE(profile));
			query.window = window;
			struct error *err = profile_load(source, &query, &profile);
			if (err)
				return err;
		}
		finding->blamed = loop_holder(profile, finding->subject->thread, finding->stack,
					      finding->blamed);
		finding->loop = loop_find(profile, report->catalog, finding->subject->thread,
					  finding->stack, finding->blamed);
	}
	return NULL;
}

// The verdict on an interpreted loop depends on these.
static struct error *load_spins_variables(struct report *report, const struct source *source,
					  int64_t threshold_us)
{
	struct error *err = NULL;
	FOR_EACH(subject, &report->evidence.subjects) {
		if (err || !subject->facts.repeat.start_us)
			continue;
		struct symptoms symptoms = symptoms_find(subject, threshold_us);
		const struct symptom *spin = &symptoms.of[REPEATING];
		size_t index = spin->holds ? blame_call(symptoms.call) : 0;
		if (spin->holds && frame_is_interpreted(symptoms.call->stack->frames[index]))
			err = variables_load(source, report->catalog, subject, symptoms.call->stack,
					     index,
					     (struct window){ spin->since_us, subject->at_us },
					     &subject->variables);
	}
	return err;
}

static struct error *find_variables(struct report *report, const struct source *source)
{
	struct error *err = NULL;
	FOR_EACH(finding, &report->findings) {
		const struct subject *subject = finding->subject;
		if (finding->call)
			FOR_EACH(variable, &subject->variables)
				PUSH(&finding->variables, *variable);
		if (!finding->variables.count &&
		    (finding->call || finding->reason == REASON_RETRY) && !err)
			err = variables_load(source, report->catalog, subject, finding->stack,
					     finding->blamed, finding->window, &finding->variables);
	}
	return err;
}

struct histories {
	const struct source *source;
	const struct query *query;
	struct history history;
	struct map programs; // Those that have been read.
};

static struct error *read_history(struct histories *known, const char *program)
{
	const struct query *query = known->query;
	if (!MAP_INSERT(&known->programs, program))
		return NULL;
	// The answer is worth more than the history from another file.
	if (query->history)
		error_free(history_load(&known->history, query->history, query->rules, program));
	return error_wrap(history_load(&known->history, known->source, query->rules, program),
			  "cannot read %s", known->source->name);
}

// History is read only for the programs that have a finding. Excusing one may uncover another,
// which was taken for a part of the same hang, so it goes on until nothing more is excused.
static struct error *judge(struct report *report, const struct source *source,
			   const struct query *query, const struct thresholds *thresholds)
{
	struct subjects *subjects = &report->evidence.subjects;
	struct histories known = { source, query };
	struct error *err = NULL;
	for (bool again = true; again && !err;) {
		again = false;
		findings_clear(&report->findings);
		verdict_judge(subjects, thresholds, &report->findings);
		FOR_EACH(finding, &report->findings) {
			struct subject *subject =
				&subjects->items[finding->subject - subjects->items];
			if (err || subject->usual.function || !usual_applies(finding))
				continue;
			err = read_history(&known, subject->thread->process->name);
			subject->usual = usual_find(&known.history, finding);
			again |= usual_excuses(subject);
		}
	}
	history_clear(&known.history);
	map_clear(&known.programs);
	return err;
}

struct error *report_load(struct source *source, const struct query *query,
			  const struct report_options *options, struct report **out)
{
	AUTO(report_free) struct report *report = NEW(struct report);
	report->catalog = catalog_new(query->rules, query->full_names);
	struct error *err;
	if (local_is(source)) {
		int64_t shortest_us = options->episodes ? options->thresholds.stuck_us : 0;
		err = evidence_load(source, report->catalog, query, options->named, shortest_us,
				    &report->evidence);
		if (err)
			return error_wrap(err, "cannot read %s", source->name);
		err = load_spins_variables(report, source, options->thresholds.stuck_us)
			      ?: judge(report, source, query, &options->thresholds);
		if (!err && options->loops)
			err = find_loops(report, source, *query) ?: find_variables(report, source);
	} else {
		err = ((struct findings_source *)source)->fill(source, query, options, report);
	}
	if (!err)
		*out = TAKE(report);
	return err;
}

void report_free(struct report *report)
{
	if (!report)
		return;
	findings_clear(&report->findings);
	evidence_clear(&report->evidence);
	free(report->hosts.items);
	catalog_free(report->catalog);
	free(report);
}
