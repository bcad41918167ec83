#include "cli/query/site.h"
#include "common/task_wait.h"
#include <fnmatch.h>
#include <netdb.h>
#include <netinet/in.h>
#include <sys/param.h>

enum role {
	ROLE_NONE,
	ROLE_SERVING,
	ROLE_BACKGROUND,
};

// The innermost mark decides.
static enum role role_of(const struct stack *stack)
{
	for (size_t i = 0; i < stack->depth; i++) {
		const struct marks *marks = &stack->frames[i]->function->marks;
		if (marks->request || marks->job)
			return ROLE_SERVING;
		if (marks->background)
			return ROLE_BACKGROUND;
	}
	return ROLE_NONE;
}

bool stack_is_serving(const struct stack *stack)
{
	return role_of(stack) == ROLE_SERVING;
}

bool frame_is_users(const struct frame *frame)
{
	if (frame->function->kind != FUNCTION_NAMED || frame->function->marks.runtime ||
	    frame->is_library)
		return false;
	const char *path = frame->module->path;
	return !path || fnmatch("?(/usr)/lib*/*.so*", path, FNM_EXTMATCH);
}

size_t stack_user_index(const struct stack *stack)
{
	size_t native = stack->depth;
	for (size_t i = 0; i < stack->depth; i++) {
		const struct function *function = stack->frames[i]->function;
		const struct marks *marks = &function->marks;
		bool is_theirs = !marks->runtime && !stack->frames[i]->is_library &&
				 function->kind != FUNCTION_CUT;
		if (is_theirs && frame_is_interpreted(stack->frames[i])) {
			// A native method is only declared there, and has no line to look at.
			bool is_declared = !stack->frames[i]->line && native < i &&
					   frame_is_users(stack->frames[native]);
			return is_declared ? native : i;
		}
		if (is_theirs && native == stack->depth)
			native = i;
		if (marks->request || marks->job) // What is outside it only started the server.
			break;
	}
	return native < stack->depth ? native : stack_own_index(stack);
}

const struct frame *stack_user_frame(const struct stack *stack)
{
	return stack->frames[stack_user_index(stack)];
}

// The innermost frame outside the runtime. In one of the runtime's own threads, the first with a
// name outside the C library, whose frames are the same for every wait.
static size_t caller_index(const struct stack *stack)
{
	const struct function *innermost = stack->frames[0]->function;
	size_t own = stack_own_index(stack);
	for (size_t i = 1; !own && innermost->marks.runtime && i < stack->depth; i++)
		if (stack->frames[i]->function->kind == FUNCTION_NAMED &&
		    stack->frames[i]->function->module != innermost->module)
			return i;
	return own;
}

const struct frame *stack_wait_frame(const struct stack *stack)
{
	return stack->frames[stack_user_index(stack) ?: caller_index(stack)];
}

bool stack_is_in_wait(const struct stack *stack)
{
	for (size_t i = 0, own = caller_index(stack); i < MAX(own, 1); i++)
		if (stack->frames[i]->function->marks.waits.count)
			return true;
	return false;
}

static bool task_waits_for(const struct state *state, enum task_wait wait)
{
	return state_is_task(state) && text_equal(state->object, task_wait_names[wait]);
}

// A task with no descriptor of its own has the peer that its process is waiting for, if only one.
static bool is_on_socket(const struct state *state)
{
	if (state_is_task(state))
		return state->peer.address &&
		       (task_waits_for(state, TASK_READ) || task_waits_for(state, TASK_WRITE));
	return state->peer.address && !text_equal(state->object, "file");
}

static bool awaits_reply(struct wait wait, const struct state *state, bool is_serving)
{
	bool by_rule = wait.traits & TRAIT_REPLY;
	if (state_is_connection(state))
		return task_waits_for(state, TASK_REPLY) && (by_rule || state->peer.asked);
	if (is_on_socket(state) && (by_rule || state->peer.asked || is_serving))
		return true;
	return task_waits_for(state, TASK_REPLY) || (by_rule && wait.activity != ACTIVITY_IDLE);
}

struct wait wait_as_spent(struct wait wait, const struct stack *stack, const struct state *state)
{
	enum role role = role_of(stack);
	bool is_serving = role == ROLE_SERVING, is_idle = wait.activity == ACTIVITY_IDLE;
	if (wait.activity == ACTIVITY_RUNNING && state_is_task(state))
		wait.activity = ACTIVITY_CROWDED;
	if (!is_idle && wait.activity != ACTIVITY_OTHER)
		return wait;
	// A rule knows that it is a wait for work.
	if (wait.awaited == AWAITS_WORK
		    ? !is_serving
		    : is_idle && wait.is_certain && !(wait.traits & TRAIT_SLEEP))
		return wait;

	bool is_reply = awaits_reply(wait, state, is_serving);
	if ((role == ROLE_BACKGROUND && (is_idle || task_waits_for(state, TASK_REPLY))) ||
	    (state_is_connection(state) && !is_reply)) {
		wait.activity = ACTIVITY_IDLE;
	} else if (is_reply) {
		wait.activity = ACTIVITY_REPLY;
		wait.name = wait.is_certain ? wait.name : NULL;
	} else if (is_serving && !task_waits_for(state, TASK_READ) &&
		   !task_waits_for(state, TASK_IDLE)) {
		// A handler that reads from its client may do so for as long as that stays.
		wait.activity = ACTIVITY_OTHER;
	}
	return wait;
}

struct site site_of(const struct stack *stack, const struct state *state, struct wait spent)
{
	// A task may have been given the peer of its process, which says nothing of its other
	// waits.
	bool is_own = state_is_task(state) ? state_is_connection(state) && !state_is_queue(state)
					   : spent.activity != ACTIVITY_IDLE;
	bool has_peer = state->peer.address && (is_own || spent.activity == ACTIVITY_REPLY);
	return (struct site){ state_is_connection(state) ? NULL : stack_user_frame(stack), spent,
			      has_peer ? &state->peer : NULL };
}

char *peer_describe(const struct peer *peer)
{
	const char *name = peer->name, *colon = strrchr(peer->address, ':');
	if (!name && colon && !strchr(peer->address, '/')) {
		const struct servent *service =
			getservbyport(htons((uint16_t)strtoul(colon + 1, NULL, 10)), NULL);
		name = service ? service->s_name : NULL;
	}
	return name ? xasprintf("%s %s", name, peer->address) : xstrdup(peer->address);
}

char *peer_label(const struct peer *peer)
{
	return peer->name ? xstrdup(peer->name) : peer_describe(peer);
}

char *site_label(struct site site)
{
	const struct frame *frame = site.frame;
	AUTO(free) char *place = NULL;
	if (frame && frame->file && frame->line)
		place = xasprintf("%s %s:%d", frame->function->name, basename(frame->file),
				  frame->line);
	else
		place = xstrdup(frame ? frame->function->name : "connections");
	if (site.wait.activity == ACTIVITY_RUNNING)
		return TAKE(place);
	AUTO(free) char *what = site.peer ? peer_label(site.peer) : wait_describe(site.wait);
	return xasprintf(site.peer ? "%s -> %s" : "%s (%s)", place, what);
}

char *site_describe(struct site site)
{
	const char *kind = activity_names[site.wait.activity];
	if (site.wait.activity == ACTIVITY_OTHER)
		kind = site.wait.traits & TRAIT_SLEEP ? "sleep" : site.wait.name ?: "wait";
	AUTO(free) char *place = site_label((struct site){ site.frame });
	AUTO(free) char *peer = site.peer ? peer_label(site.peer) : NULL;
	return xasprintf("%s %s %s%s%s", kind, site.frame ? "in" : "on", place, peer ? " -> " : "",
			 peer ?: "");
}
