// What a stack and a kernel state mean: which waits are idle, and which frames are not the
// program's own. Rules are applied when a question is asked, so a new one also corrects old data.
//
// pmp-rules(5) describes the files. A section is a rule. It matches when each of its
// conditions does, and a condition is a list of globs of which one must match.
#pragma once
#include "common/alloc.h"
#include "common/error.h"
#include "common/task_wait.h"
#include "common/text.h"

#define RULES_SYSTEM_FOLDER "/etc/pmp/rules.d"

enum activity {
	ACTIVITY_RUNNING,
	// Runnable, with no CPU. Only samples have these two, and never a thread's newest state.
	ACTIVITY_THROTTLED, // By the CPU quota of its cgroup.
	ACTIVITY_CROWDED, // Others have the CPUs.
	ACTIVITY_REPLY, // From another program. Only wait_as_spent() gives it.
	ACTIVITY_LOCK,
	ACTIVITY_DISK,
	ACTIVITY_OTHER, // Another wait that should be short: a full pipe or socket, connect.
	ACTIVITY_STOPPED, // By a signal, a debugger or a frozen cgroup.
	ACTIVITY_IDLE,
	ACTIVITY_COUNT,
};
extern const char *const activity_names[ACTIVITY_COUNT];

// The other end of a wait on a file, or on a connection that the process made.
struct peer {
	const char *address; // Or path.
	const char *name; // The program or unit that is there.
	bool asked; // It has been sent something, and has not answered.
};

// What the kernel said a thread was doing, as in the state table. Unknown parts are NULL.
struct state {
	const char *kind, *syscall, *wchan, *object;
	const char *queued;
	struct peer peer;
};

// It is that of a runtime's task, which waits. common/task_group.h says what the rest then means.
static inline bool state_is_task(const struct state *state)
{
	return text_equal(state->kind, "task");
}

// It is that of a socket, which stands in for a task: it is owed a reply, or is in a queue.
static inline bool state_is_connection(const struct state *state)
{
	return state_is_task(state) && text_equal(state->wchan, CONNECTION_NOUN);
}

static inline bool state_is_queue(const struct state *state)
{
	return state_is_task(state) && text_equal(state->object, task_wait_names[TASK_QUEUED]);
}

// What the rules say about a function.
struct marks {
	bool runtime; // Part of the language's runtime, and not where to look for the fault.
	bool library; // Not the user's either, though a fault may be in it.
	bool job; // Its time counts as a request's does, but it may take hours.
	bool request; // A call that serves one request, and so is meant to return.
	bool background; // Work that is meant to go on, so that no call inside it is a request.
	bool worker; // A pool's thread is inside it while it computes somebody's result.
	bool entry; // It only leads to what a program or a thread is for, as main() does.
	const char *phase; // The name of a kind of work whose share reports give, or NULL.
	VEC(const struct rule *) waits; // The wait rules that it satisfies.
	VEC(const struct rule *) policies; // The same for rules about findings.
};

enum {
	TRAIT_RESTING = 1 << 0, // Programs settle here after start-up. No request waits here.
	TRAIT_OUTSIDE_INPUT = 1 << 1, // It is for a client, a user or an event.
	TRAIT_IGNORE_PIPES = 1 << 2, // The writers of the pipes that it polls do not hold it up.
	TRAIT_PACING = 1 << 3, // A loop may wait here between its attempts.
	TRAIT_IN_PROCESS = 1 << 4, // Only another thread, or its timeout, can end it.
	TRAIT_POOLED = 1 << 5, // The result comes from a job in a pool of threads.
	TRAIT_SELF_PIPE = 1 << 6, // It always polls one descriptor by which it wakes itself.
	TRAIT_PROXY = 1 << 7, // An event loop that connects only for the sake of its clients.
	TRAIT_REPLY = 1 << 8, // It is for an answer from another program.
	TRAIT_SLEEP = 1 << 9, // It was asked for. So it is no trouble, but it is time spent.
};

// What a wait is for, as far as the function that waits tells.
enum awaited {
	AWAITS_UNKNOWN, // As on a condition or a socket. The activity may say more.
	AWAITS_WORK, // The next job. Idle, though a request may be waiting for a pool's connection.
	// Another thread or process to finish, as in a join. That may take a server's whole life,
	// so it is idle outside a request.
	AWAITS_END,
	// Something that it has asked for, as from a future. It is time spent, and so never idle,
	// but outside a request it is overdue only once nobody is working on it.
	AWAITS_RESULT,
	AWAITS_POST, // A semaphore, which even a signal handler may post. Idle.
};

struct wait {
	enum activity activity;
	const char *name; // Of the rule that decided, such as "mutex", or NULL.
	bool in_request; // A frame is marked as a request. Only looked for in a thread that waits.
	// The rule of a frame decided, and not a weak one nor one with `awaited`. Outside a
	// request, a rule about the peer will do.
	bool is_certain;
	size_t frame; // Then the index of that frame.
	const char *hint; // That rule's, or NULL.
	unsigned traits; // From every rule that matches, whether it decided or not.
	enum awaited awaited;
};

// Whether it may go on for long with nothing wrong, as far as the thread alone shows.
static inline bool wait_may_last(struct wait wait)
{
	return wait.activity == ACTIVITY_IDLE ||
	       (wait.awaited == AWAITS_RESULT && !wait.in_request);
}

// What the rules say about a finding. Zero means that they say nothing.
struct policy {
	int64_t threshold_us, critical_us;
	int severity; // 1 or 2, as in the exit status.
	bool ignore;
	const char *hint; // What to do next. "PID" in it stands for the process's.
};

// Whose finding it is. Unknown parts are NULL.
struct owner {
	const char *process, *thread, *title;
};

char *wait_describe(struct wait wait); // "running", "lock: mutex". The caller frees it.

struct rules;

// The built-in rules, then RULES_SYSTEM_FOLDER, then `paths`, each a file or a folder of *.ini.
MUST_USE struct error *rules_load(const char *const *paths, size_t count, struct rules **out);
void rules_free(struct rules *rules); // Accepts NULL.
DEFINE_AUTO(struct rules *, rules_free)

// `function` is a short name and `module` has no folder. Any of them may be NULL.
struct marks rules_mark(const struct rules *rules, const char *function, const char *module,
			const char *file);
void marks_clear(struct marks *marks);

// Gives the marks of a stack's frame, where 0 is the innermost.
typedef const struct marks *marks_getter(const void *stack, size_t index);

// The rule of the outermost frame decides, since it knows best what the wait is for, and a rule
// about the kernel's state alone counts as innermost. Among equals the later rule wins. A `weak`
// rule yields to all others. A wait that no rule knows is idle. Inside a request only the rule
// of a frame, and not a weak one, can make a wait idle.
struct wait rules_classify(const struct rules *rules, const struct state *state,
			   marks_getter *marks_at, const void *stack, size_t depth);

// Each part comes from the last rule that matches and sets it. A condition on frames may be met by
// any frame of the stack.
struct policy rules_policy(const struct rules *rules, const struct owner *owner,
			   marks_getter *marks_at, const void *stack, size_t depth);
