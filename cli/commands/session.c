#include "cli/commands/session.h"
#include "cli/fleet/fleet.h"
#include "cli/formats/import/dumps.h"
#include "cli/query/idle_names.h"
#include "cli/query/local.h"
#include "cli/query/snapshot.h"
#include "common/log.h"
#include "common/store/store.h"
#include "common/text.h"
#include "common/times.h"
#include <errno.h>
#include <signal.h>
#include <string.h>

// Takes the database if it has newer data on the TARGET than the one the session has.
static struct error *consider(struct session *session, const char *path)
{
	AUTO(source_close) struct source *source = NULL;
	struct window extent = { 0 };
	struct error *err = local_open(path, &source);
	err = err ? err : source->extent(source, &session->query, &extent);
	if (err || (session->source && extent.until_us <= session->extent.until_us))
		return err;
	source_close(session->source);
	session->source = TAKE(source);
	session->extent = extent;
	return NULL;
}

// A database that cannot be read says more than one that does not exist.
static struct error *consider_defaults(struct session *session)
{
	AUTO(free) char *personal = store_personal_path();
	AUTO(error_free) struct error *ours = consider(session, STORE_SYSTEM_PATH);
	AUTO(error_free) struct error *theirs = personal ? consider(session, personal) : NULL;
	if (session->source)
		return NULL;
	if (theirs && theirs->code != ENOENT)
		return TAKE(theirs);
	return geteuid() == 0 || !theirs || (ours && ours->code != ENOENT) ? TAKE(ours)
									   : TAKE(theirs);
}

static const char *named_database(const struct invocation *call)
{
	const char *path = call->db ? call->db : getenv("PMP_DB");
	return path && *path ? path : NULL;
}

static struct error *open_database(struct session *session, const struct invocation *call)
{
	if (call->dumps.count) {
		struct error *err =
			dumps_open(&call->dumps, call->query.full_names, &session->source);
		struct source *source = session->source;
		return err ? err : source->extent(source, &session->query, &session->extent);
	}
	if (call->from) {
		const char *url = call->from;
		struct fleet_options fleet = {
			{ &url, 1 }, call->credentials, call->hosts, call->labels
		};
		struct error *err = fleet_open(&fleet, &session->source);
		struct source *source = session->source;
		return err ? err : source->extent(source, &session->query, &session->extent);
	}
	const char *path = named_database(call);
	struct error *err = path ? consider(session, path) : consider_defaults(session);
	if (err && err->code == ENOENT && !err->remedy)
		return error_remedy(err, "Record with `pmpd watch TARGET`, or look at a running "
					 "process with `pmp top PID`.");
	return err;
}

// If the TARGET cannot be recorded now, what was recorded earlier is the next best answer.
static struct error *record(struct session *session, const struct recording *recording)
{
	bool has_history = session->extent.until_us;
	AUTO(source_close) struct source *source = NULL;
	struct window extent = { 0 };
	bool may_be_running = false;
	FOR_EACH(target, &session->query.targets)
		may_be_running |= !target->pid || kill(target->pid, 0) == 0 || errno != ESRCH;
	if (has_history && !may_be_running)
		return NULL;
	source_close(session->query.history); // From an earlier recording.
	session->query.history = session->source;
	struct error *err = recording_run(recording, &session->query, &source);
	err = err ? err : source->extent(source, &session->query, &extent);
	if (!err && !extent.until_us) {
		err = error_new("nothing was recorded: no such process is running");
		err->code = ESRCH;
	}
	if (err)
		session->query.history = NULL;
	if (err && has_history && err->code != ERROR_USAGE) {
		log_error(err);
		log_notice("showing what was recorded until %s instead",
			   time_format_local(session->extent.until_us).text);
		return NULL;
	}
	if (err)
		return err;
	session->source = TAKE(source);
	session->extent = extent;
	session->is_temporary = true;
	return NULL;
}

struct error *session_never_recorded(const struct session *session, const struct invocation *call)
{
	const struct selectors *targets = &session->query.targets;
	const char *name = session->source->name;
	if (!local_is(session->source)) {
		struct error *err = error_new("nothing that was pushed to %s matches", name);
		err->code = ESRCH;
		return error_remedy(err, "`pmp top --from URL --by host` lists the hosts.");
	}
	if (query_wants_host(&session->query))
		return error_remedy(
			error_coded(ESRCH, "%s has no recording of the whole host", name),
			"Record with `pmpd watch --all`, or give no --db and unset PMP_DB.");
	struct error *err =
		!targets->count
			? error_new("nothing has been recorded in %s yet", name)
			: error_new("no process in %s matches '%s'%s", name, targets->items->text,
				    targets->count > 1 ? " or the other targets" : "");
	err->code = ESRCH;
	if (targets->count && targets->items->kind == SELECT_MATCH)
		return error_remedy(err, "Command lines are recorded without their values, as `pmp "
					 "status` shows. Match those, or give the PID.");
	if (targets->count && !call->db && named_database(call))
		return error_remedy(err, "`pmp status` lists the recorded processes. To look at a "
					 "running one, unset PMP_DB.");
	return error_remedy(err, targets->count ? "`pmp status` lists the recorded processes."
						: "Record with `pmpd watch TARGET`.");
}

static struct window choose_window(const struct invocation *call, const struct session_plan *plan,
				   struct window extent)
{
	if (call->at_us && plan->around_us)
		return (struct window){ call->at_us - plan->around_us / 2,
					call->at_us + plan->around_us / 2 };
	if (call->at_us) {
		int64_t start_us = call->at_us - call->at_us % WINDOW_RESOLUTION_US;
		return (struct window){ start_us, start_us + WINDOW_RESOLUTION_US };
	}
	int64_t until_us = call->until_us ? call->until_us : extent.until_us;
	if (!until_us || until_us <= call->since_us)
		until_us = MAX(clock_us(CLOCK_REALTIME), call->since_us);

	return (struct window){ call->since_us ? call->since_us : until_us - DEFAULT_WINDOW_US,
				until_us };
}

static bool lacks_a_running_stack(struct session *session)
{
	struct query query = session->query;
	query.window = WINDOW_ALL;
	AUTO(snapshot_free) struct snapshot *snapshot = NULL;
	AUTO(error_free) struct error *err = snapshot_load(session->source, &query, &snapshot);
	for (size_t i = 0; !err && i < snapshot->threads.count; i++) {
		const struct snapshot_thread *seen = &snapshot->threads.items[i];
		if (seen->stack->frames[0]->function->kind == FUNCTION_LOST &&
		    text_equal(seen->state->kind, "running"))
			return true;
	}
	return false;
}

// Without perf, a running thread is captured only once it has been seen to do nothing but compute.
struct error *session_record_locals(struct session *session, bool whole_commands)
{
	struct recording recording = { .whole_commands = whole_commands,
				       .locals = &session->locals,
				       .is_silent = true };
	struct error *err = record(session, &recording);
	if (err || !lacks_a_running_stack(session))
		return err;
	locals_free(TAKE(session->locals));
	recording.duration_us = SECOND_US;
	return record(session, &recording);
}

static struct error *find_source(struct session *session, const struct invocation *call,
				 const struct session_plan *plan, bool may_record)
{
	if (call->core) {
		AUTO(free)
		char *path = xasprintf("%s%s", *call->core == '-' ? "./" : "", call->core);
		const char *arguments[6] = { path }, **next = arguments + 1;
		if (call->executable) {
			*next++ = "--exe";
			*next++ = call->executable;
		}
		if (call->sysroot) {
			*next++ = "--sysroot";
			*next = call->sysroot;
		}
		struct recording reading = { .arguments = arguments,
					     .is_core = true,
					     .locals = call->locals ? &session->locals : NULL,
					     .whole_commands = call->whole_commands,
					     .is_silent = true };
		struct error *err = record(session, &reading);
		if (!err)
			session->source->name = call->core;
		return err;
	}
	// No database has values, so a snapshot is taken whether or not the TARGET is being
	// recorded.
	bool wants_values = call->locals && plan->recording && !plan->recording->duration_us;
	if (wants_values && (call->db || !call->query.targets.count))
		return error_remedy(error_usage("--locals needs a running process or a core file"),
				    "No database holds values. Give a PID, and no --db.");
	if (wants_values)
		return session_record_locals(session, call->whole_commands);
	struct error *err = open_database(session, call);
	enum recorded recorded = session->source ? local_recorded(session->source, &session->query,
								  plan->burst_age_us)
						 : RECORDED_NOT;
	session->is_live = recorded == RECORDED_LIVE;
	// $PMP_DB also says where pmpd is to write, so it may name a file that is yet to come.
	bool is_named = call->from || call->db || call->dumps.count ||
			(named_database(call) && (!err || err->code != ENOENT));
	if (!plan->recording || recorded || !call->query.targets.count || is_named ||
	    invocation_has_time(call) || !may_record)
		return err;
	error_free(err);
	struct recording recording = *plan->recording;
	recording.whole_commands = call->whole_commands;
	return record(session, &recording);
}

struct error *session_open(struct invocation *call, const struct session_plan *plan,
			   struct session **out)
{
	static const struct session_plan usual = { 0 };
	if (call->locals && (call->from || call->at_us || call->until_us || call->dumps.count))
		return error_remedy(error_usage("--locals shows only the present, on this machine"),
				    "Values are never recorded. Give a running process or a core "
				    "file, and no --at, --until or --from.");
	AUTO(session_close) struct session *session = NEW(struct session);
	plan = plan ? plan : &usual;
	struct error *err = rules_load(call->rules.items, call->rules.count, &session->rules);
	if (err)
		return err;
	// A service that is down may have no pidfile, and still has its history.
	AUTO(error_free) struct error *unread = selectors_refresh(&call->query.targets);
	session->query = call->query;
	session->query.rules = session->rules;
	err = find_source(session, call, plan, !unread);
	if (unread && !session->extent.until_us) {
		error_free(err);
		return TAKE(unread);
	}
	if (err)
		return err;
	if (!session->extent.until_us && !plan->allow_empty)
		return session_never_recorded(session, call);
	session->query.window = session->is_temporary ? session->extent
						      : choose_window(call, plan, session->extent);
	// An import or an export is about one window, until pmpd records more in it.
	struct window own = local_own_window(session->source);
	session->is_extract = own.until_us && own.since_us <= session->extent.since_us &&
			      session->extent.until_us <= own.until_us;
	if (session->is_extract && !invocation_has_time(call))
		session->query.window = own;
	bool is_about_host = !call->query.targets.count || query_wants_host(&call->query);
	if (!is_about_host || plan->shows_idle || call->query.mode == MODE_WALL)
		idle_names_ask(session->source, &session->query);
	*out = TAKE(session);
	return NULL;
}

static bool names_process(const struct invocation *call, const char *word)
{
	struct invocation probe = { .db = call->db,
				    .from = call->from,
				    .credentials = call->credentials };
	struct session session = { 0 };
	if (!word[strspn(word, "0123456789")])
		return true;
	error_free(selectors_add_word(&probe.query.targets, word));
	session.query = probe.query;
	if (probe.query.targets.count && !call->dumps.count)
		error_free(open_database(&session, &probe));
	source_close(session.source);
	selectors_clear(&probe.query.targets);
	return session.extent.until_us;
}

struct error *session_open_with_function(struct invocation *call, bool required,
					 const char **function, struct session **out)
{
	const char **chosen = NULL;
	FOR_EACH(word, &call->words)
		if (!chosen && !names_process(call, *word))
			chosen = word;
	// A function may well have its program's name.
	if (!chosen && required && call->words.count)
		chosen = &call->words.items[0];
	if (required && (!chosen || !(*chosen)[strspn(*chosen, "0123456789")]))
		return error_remedy(error_usage("which function?"),
				    "`pmp top` lists the hot ones.");
	struct error *err = NULL;
	FOR_EACH(word, &call->words)
		if (word != chosen && !err)
			err = selectors_add_word(&call->query.targets, *word);
	*function = chosen ? *chosen : NULL;
	return err ? err : session_open(call, NULL, out);
}

void session_close(struct session *session)
{
	if (!session)
		return;
	source_close(session->source);
	source_close(session->query.history);
	rules_free(session->rules);
	locals_free(session->locals);
	free(session);
}
