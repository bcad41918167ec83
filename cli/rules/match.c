#include "cli/rules/rule.h"
#include "common/text.h"
#include <fnmatch.h>

const char *const activity_names[ACTIVITY_COUNT] = {
	[ACTIVITY_RUNNING] = "running",     [ACTIVITY_LOCK] = "lock",
	[ACTIVITY_DISK] = "disk",           [ACTIVITY_OTHER] = "other",
	[ACTIVITY_STOPPED] = "stopped",     [ACTIVITY_IDLE] = "idle",
	[ACTIVITY_THROTTLED] = "throttled", [ACTIVITY_CROWDED] = "crowded",
	[ACTIVITY_REPLY] = "reply",
};

char *wait_describe(struct wait wait)
{
	const char *activity = activity_names[wait.activity];
	return wait.name && !text_equal(wait.name, activity)
		       ? xasprintf("%s: %s", activity, wait.name)
		       : xstrdup(activity);
}

static bool holds(const struct rule *rule, enum condition condition, const char *text)
{
	// Every function meets every glob, so fnmatch is kept for the few that begin alike.
	FOR_EACH(glob, &rule->conditions[condition])
		if (text && (!glob->literal_length || *text == *glob->text) &&
		    strncmp(text, glob->text, glob->literal_length) == 0 &&
		    fnmatch(glob->text, text, 0) == 0)
			return true;
	return !rule->conditions[condition].count;
}

struct marks rules_mark(const struct rules *rules, const char *function, const char *module,
			const char *file)
{
	struct marks marks = { 0 };
	FOR_EACH(rule, &rules->all) {
		if (!rule_is_about_frames(rule) || !holds(rule, IF_MODULE, module) ||
		    !holds(rule, IF_FUNCTION, function) || !holds(rule, IF_FILE, file))
			continue;
		marks.runtime |= rule->runtime;
		marks.phase = rule->is_phase ? rule->name : marks.phase;
		marks.library |= rule->library;
		marks.worker |= rule->worker;
		marks.request |= rule->request;
		marks.job |= rule->job;
		marks.background |= rule->background;
		marks.entry |= rule->entry;
		if (rule->is_policy)
			PUSH(&marks.policies, rule);
		if (rule->is_wait)
			PUSH(&marks.waits, rule);
	}
	return marks;
}

void marks_clear(struct marks *marks)
{
	free(marks->waits.items);
	free(marks->policies.items);
	*marks = (struct marks){ 0 };
}

// Returns the rule that prevails, given that `rule` is later or further out than `best`.
static const struct rule *prefer(const struct rule *best, const struct rule *rule,
				 const struct state *state, unsigned *traits)
{
	if (!holds(rule, IF_STATE, state->kind) || !holds(rule, IF_SYSCALL, state->syscall) ||
	    !holds(rule, IF_WCHAN, state->wchan) || !holds(rule, IF_OBJECT, state->object))
		return best;
	if (!holds(rule, IF_PEER, state->peer.address) && !holds(rule, IF_PEER, state->peer.name))
		return best;
	*traits |= rule->traits;
	if (rule->weak && rule->traits & TRAIT_REPLY) // It only says what a wait on a socket is.
		return best;
	return !best || best->weak || !rule->weak ? rule : best;
}

// What a task's wait is if no rule knows better.
static struct wait task_wait_of(const struct state *state, enum task_wait *kind)
{
	*kind = TASK_WAIT_COUNT - 1;
	while (*kind && !text_equal(task_wait_names[*kind], state->object))
		--*kind;
	enum activity activity = *kind == TASK_LOCK                           ? ACTIVITY_LOCK
				 : *kind == TASK_REPLY || *kind == TASK_WRITE ? ACTIVITY_OTHER
				 : *kind == TASK_READY                        ? ACTIVITY_RUNNING
									      : ACTIVITY_IDLE;
	return (struct wait){ activity, state->wchan,
			      .awaited = *kind == TASK_RESULT ? AWAITS_END : AWAITS_UNKNOWN };
}

static bool matches_before(const struct rule *rule, marks_getter *marks_at, const void *stack,
			   size_t end)
{
	for (size_t i = 0; i < end; i++)
		FOR_EACH(met, &marks_at(stack, i)->waits)
			if (*met == rule)
				return true;
	return false;
}

struct wait rules_classify(const struct rules *rules, const struct state *state,
			   marks_getter *marks_at, const void *stack, size_t depth)
{
	if (state->queued)
		return (struct wait){ text_equal(state->queued, "throttled") ? ACTIVITY_THROTTLED
									     : ACTIVITY_CROWDED };
	if (!state->kind || text_equal(state->kind, "running"))
		return (struct wait){ .activity = ACTIVITY_RUNNING };
	bool is_task = state_is_task(state);
	if (!is_task && !text_equal(state->kind, "sleeping") && !text_equal(state->kind, "disk"))
		return (struct wait){ .activity = ACTIVITY_STOPPED };

	const struct rule *best = NULL;
	enum task_wait kind = TASK_WAITING;
	struct wait wait = is_task ? task_wait_of(state, &kind) : (struct wait){ ACTIVITY_IDLE };
	if (wait.activity == ACTIVITY_RUNNING)
		return wait;
	FOR_EACH(rule, &rules->all)
		if (rule->is_wait && !rule_is_about_frames(rule))
			best = prefer(best, rule, state, &wait.traits);
	bool in_background = false;
	size_t request = 0; // The outermost so far.
	for (size_t i = 0; i < depth; i++) {
		const struct marks *marks = marks_at(stack, i);
		in_background |= marks->background;
		wait.in_request |= marks->request && !in_background;
		request = marks->request ? i : request;
		FOR_EACH(rule, &marks->waits) {
			// A request may run a second event loop, and then the wait is that one's.
			if (matches_before(*rule, marks_at, stack, request))
				continue;
			best = prefer(best, *rule, state, &wait.traits);
			wait.frame = best == *rule ? i : wait.frame;
		}
	}
	// The runtime knows more about its task than a weak rule does.
	if (best && !(is_task && best->weak)) {
		wait.activity = best->activity;
		wait.name = best->name;
		wait.hint = best->hint;
		wait.awaited = best->awaited;
		bool knows_peer = rule_tests(best, IF_PEER, IF_PEER) && !wait.in_request;
		wait.is_certain = !best->weak &&
				  (knows_peer || (!best->awaited && rule_is_about_frames(best)));
	}
	if (wait.activity == ACTIVITY_IDLE && wait.in_request && !wait.is_certain &&
	    (kind == TASK_WAITING || kind == TASK_RESULT))
		wait.activity = ACTIVITY_OTHER;
	return wait;
}

static bool is_on_stack(const struct rule *rule, marks_getter *marks_at, const void *stack,
			size_t depth)
{
	for (size_t i = 0; i < depth; i++)
		FOR_EACH(met, &marks_at(stack, i)->policies)
			if (*met == rule)
				return true;
	return false;
}

struct policy rules_policy(const struct rules *rules, const struct owner *owner,
			   marks_getter *marks_at, const void *stack, size_t depth)
{
	struct policy policy = { 0 };
	FOR_EACH(rule, &rules->all) {
		if (!rule->is_policy || !holds(rule, IF_PROCESS, owner->process) ||
		    !holds(rule, IF_THREAD, owner->thread) ||
		    !holds(rule, IF_TITLE, owner->title) ||
		    (rule_is_about_frames(rule) && !is_on_stack(rule, marks_at, stack, depth)))
			continue;
		const struct policy *own = &rule->policy;
		policy.threshold_us = own->threshold_us ? own->threshold_us : policy.threshold_us;
		policy.critical_us = own->critical_us ? own->critical_us : policy.critical_us;
		policy.severity = own->severity ? own->severity : policy.severity;
		policy.ignore = rule->sets_ignore ? own->ignore : policy.ignore;
		policy.hint = rule->hint ? rule->hint : policy.hint;
	}
	return policy;
}
