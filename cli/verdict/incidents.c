#include "cli/verdict/incidents.h"
#include "cli/query/site.h"
#include "common/hash.h"

struct keys {
	uint64_t *items;
	size_t count, capacity;
};

static uint64_t host_key(const struct finding *finding)
{
	return hash_text(0, finding->subject->thread->process->host);
}

static uint64_t thread_key(const struct finding *beside, pid_t pid, pid_t tid)
{
	return hash_word(hash_word(host_key(beside), pid), tid);
}

uint64_t incident_thread_key(const struct finding *finding)
{
	const struct thread *thread = finding->subject->thread;
	uint64_t key = thread_key(finding, thread->process->pid, MAX(thread->tid, 0));
	// A group of tasks has no lasting id.
	return thread->tid > 0 ? key : hash_text(key, finding_frame(finding)->function->short_name);
}

const struct end *incident_shared_end(const struct finding *finding)
{
	const struct subject *subject = finding->subject;
	FOR_EACH(end, &subject->ends) {
		bool is_owed = end->kind == END_CONNECT || end->kind == END_SOCKET_WRITE ||
			       (end->kind == END_SOCKET_READ && end->flags & END_UNANSWERED);
		bool is_store = end->kind == END_MOUNT ||
				(end->kind == END_FILE && end->name && is_kernels_path(end->name));
		if (end->name && (is_owed || (is_store && subject->wait.activity == ACTIVITY_DISK)))
			return end;
	}
	return NULL;
}

static uint64_t name_key(const struct finding *beside, pid_t scope, const char *name)
{
	return hash_text(hash_word(host_key(beside), scope), name);
}

// 0 if the end says nothing of the cause, as most of those that a poll watches do not.
static uint64_t thing_key(const struct finding *finding, const struct end *end)
{
	bool is_read = end->kind == END_PIPE_READ || end->kind == END_SOCKET_READ;
	if (!end->name || (is_read && !(end->flags & END_UNANSWERED) && end->flags & END_TIMED))
		return 0;
	// One kernel stack or one file name can lead to any disk, and a FIFO is on one by the way.
	const struct end *shared = incident_shared_end(finding);
	if ((shared && (shared->kind == END_MOUNT || shared->kind == END_FILE))
		    ? end != shared
		    : end->kind == END_MOUNT)
		return 0;
	if (end->kind == END_FILE && end->flags & END_TIMED)
		return 0;
	// An address means something only within its process.
	bool is_private =
		end->kind == END_MUTEX || end->kind == END_RWLOCK || end->kind == END_RUNTIME_LOCK;
	pid_t scope = is_private ? finding->subject->thread->process->pid : 0;
	return name_key(finding, scope, end->name);
}

// Workers are replaced, and the next one runs into the same thing.
static uint64_t place_key(const struct finding *finding)
{
	const struct process *process = finding->subject->thread->process;
	uint64_t key = hash_word(host_key(finding), process->parent_pid ?: process->pid);
	return hash_text(hash_text(key, process->name),
			 finding_frame(finding)->function->short_name);
}

static void add_keys(struct keys *keys, const struct finding *finding)
{
	PUSH(keys, incident_thread_key(finding));
	if (!finding_is_stuck(finding))
		return;
	// A victim that gave up is judged at another moment than its cause, and so does not have
	// one.
	if (finding->waits_for_pid && finding->waits_for_tid >= 0 && !finding->cause)
		PUSH(keys, thread_key(finding, finding->waits_for_pid,
				      finding->waits_for_tid ?: finding->waits_for_pid));
	size_t before = keys->count;
	FOR_EACH(end, &finding->subject->ends)
		if (thing_key(finding, end))
			PUSH(keys, thing_key(finding, end));
	if (keys->count != before)
		return;
	if (!finding_is_victim(finding))
		PUSH(keys, place_key(finding));
	// pmpd may not have got round to the other end yet, but the samples have its address.
	const struct state *state = finding->subject->state;
	if (state && state->peer.address && (state->peer.asked || state->peer.name))
		PUSH(keys, name_key(finding, 0, state->peer.address));
}

static int by_start(const void *left, const void *right)
{
	const struct finding *a = *(const struct finding *const *)left;
	const struct finding *b = *(const struct finding *const *)right;
	if (a->window.since_us != b->window.since_us)
		return a->window.since_us < b->window.since_us ? -1 : 1;
	return (a > b) - (a < b);
}

// A disjoint-set forest over the findings, in which the oldest of each set is its top.
struct link {
	size_t above;
	int64_t until_us; // Of the whole set, in its top.
	size_t incident; // Likewise.
	struct keys keys;
	bool is_client; // Of a server that is stuck in the same incident.
};

static size_t top_of(struct link *links, size_t index)
{
	while (links[index].above != index)
		index = links[index].above = links[links[index].above].above;
	return index;
}

static void join(struct link *links, size_t a, size_t b)
{
	size_t older = MIN(a, b), newer = MAX(a, b);
	links[newer].above = older;
	links[older].until_us = MAX(links[a].until_us, links[b].until_us);
}

// The program or unit on the same host that owes it a reply, if no process is known. Or NULL.
static const char *unknown_server(const struct finding *finding)
{
	const struct subject *subject = finding->subject;
	bool is_owed = finding_is_stuck(finding) && incident_shared_end(finding);
	return is_owed && !finding->waits_for_pid && subject->state ? subject->state->peer.name
								    : NULL;
}

// A proxy's connections lead to a server, and not to one of its workers. They go with the oldest
// request that was stuck there meanwhile, and only with that, since the others may have causes of
// their own.
static void join_servers(struct link *links, const struct selection *all)
{
	// For each server, its stuck requests, and how many of them are over.
	struct requests {
		VEC(size_t) places;
		size_t over;
	};
	AUTO(map_clear) struct map servers = { 0 };
	for (size_t i = 0; i < all->count; i++) {
		const struct finding *finding = all->items[i];
		const struct process *process = finding->subject->thread->process;
		const char *names[] = { process->name, process->unit };
		if (!finding_is_stuck(finding) || !stack_is_serving(finding->stack))
			continue;
		for (size_t n = 0; n < ARRAY_SIZE(names) && names[n]; n++) {
			if (text_equal(names[n], unknown_server(finding)))
				continue;
			uint64_t key = hash_text(host_key(finding), names[n]);
			struct requests *requests = MAP_GET(&servers, key, struct requests);
			PUSH(&requests->places, i);
		}
	}
	for (size_t i = 0; i < all->count; i++) {
		const struct finding *client = all->items[i];
		const char *name = unknown_server(client);
		uint64_t key = name ? hash_text(host_key(client), name) : 0;
		struct requests *requests = MAP_FIND(&servers, key);
		for (; requests && requests->over < requests->places.count; requests->over++) {
			size_t place = requests->places.items[requests->over];
			struct window window = all->items[place]->window;
			if (window.until_us <= client->window.since_us)
				continue;
			links[i].is_client = window.since_us < client->window.until_us;
			if (links[i].is_client)
				join(links, top_of(links, place), top_of(links, i));
			break;
		}
	}
	MAP_EACH(struct requests, requests, &servers)
		free(requests->places.items);
}

static void add_key(struct map *keys, uint64_t key)
{
	*MAP_GET(keys, key, uint64_t) = key;
}

static void add_traces(struct incident *incident, const struct finding *finding)
{
	const struct process *process = finding->subject->thread->process;
	const char *names[] = { process->name, process->unit };
	for (size_t i = 0; i < ARRAY_SIZE(names) && names[i]; i++)
		if (stack_is_serving(finding->stack))
			add_key(&incident->traces, hash_text(host_key(finding), names[i]));
	if (unknown_server(finding))
		add_key(&incident->sought, hash_text(host_key(finding), unknown_server(finding)));
	uint64_t place = hash_text(place_key(finding), "trace");
	add_key(&incident->traces, place);
	if (!finding->subject->ends.count)
		add_key(&incident->sought, place);
}

static void add_finding(struct incident *incident, const struct finding *finding,
			const struct link *link)
{
	const struct finding *gravest = incident->gravest;
	if (!gravest || finding->severity > gravest->severity ||
	    (finding->severity == gravest->severity &&
	     window_length_us(finding->window) > window_length_us(gravest->window)))
		incident->gravest = finding;
	// A client has waited a little longer than its server, and is not the cause.
	if (!link->is_client && (!incident->cause || incident->gravest == finding))
		incident->cause = finding_root(finding);
	incident->window.until_us = MAX(incident->window.until_us, finding->window.until_us);
	incident->ended &= finding->ended;
	PUSH(&incident->findings, finding);
	FOR_EACH(key, &link->keys)
		add_key(&incident->keys, *key);
	if (finding_is_stuck(finding))
		add_traces(incident, finding);
}

struct incidents incidents_find(const struct selection *some, const struct selection *more)
{
	struct selection all = { 0 };
	FOR_EACH(finding, some)
		PUSH(&all, *finding);
	FOR_EACH(finding, more)
		PUSH(&all, *finding);
	SORT(&all, by_start);

	AUTO(free) struct link *links = xcalloc(all.count, sizeof *links);
	AUTO(map_clear) struct map latest = { 0 }; // The last finding with each key, from 1.
	for (size_t i = 0; i < all.count; i++) {
		const struct finding *finding = all.items[i];
		links[i] = (struct link){ i, finding->window.until_us };
		add_keys(&links[i].keys, finding);
		if (finding->cause)
			add_keys(&links[i].keys, finding->cause);
		FOR_EACH(key, &links[i].keys) {
			size_t *last = MAP_GET(&latest, *key, size_t);
			size_t other = top_of(links, *last ? *last - 1 : i);
			if (finding->window.since_us < links[other].until_us)
				join(links, other, top_of(links, i));
			*last = i + 1;
		}
	}
	join_servers(links, &all);

	struct incidents incidents = { 0 };
	for (size_t i = 0; i < all.count; i++) {
		size_t top = top_of(links, i);
		if (top == i) {
			links[i].incident = incidents.count;
			PUSH(&incidents, { .window = all.items[i]->window, .ended = true });
		}
		add_finding(&incidents.items[links[top].incident], all.items[i], &links[i]);
		free(links[i].keys.items);
	}
	// Two servers may be each other's clients.
	FOR_EACH(incident, &incidents)
		incident->cause = incident->cause ?: finding_root(incident->gravest);
	free(all.items);
	return incidents;
}

const struct finding *incident_holder(const struct incident *incident)
{
	const struct finding *cause = incident->cause;
	FOR_EACH(finding, &incident->findings)
		if (!finding_is_stuck(cause) && (*finding)->cause == cause &&
		    (cause->held.count || (*finding)->subject->wait.activity == ACTIVITY_LOCK))
			return cause;
	return NULL;
}

void incidents_clear_auto(struct incidents *incidents)
{
	FOR_EACH(incident, incidents) {
		free(incident->findings.items);
		map_clear(&incident->keys);
		map_clear(&incident->traces);
		map_clear(&incident->sought);
	}
	free(incidents->items);
	*incidents = (struct incidents){ 0 };
}
