#include "daemon/waits/connections.h"
#include "common/clock.h"
#include "common/hash.h"
#include <dirent.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <sys/param.h>

#define RELIST_US (30 * SECOND_US) // At most, if only its listeners are of interest.
#define NO_CLIENT_US (2 * SECOND_US) // The same for a loop that has only ever served.
#define ADVANCE_US (10 * SECOND_US) // How far ahead the budget may be spent.
#define EMPTY_QUEUES_US (2 * SECOND_US)
#define ECHO_US (100 * MILLISECOND_US)
#define YOUNG_US SECOND_US
#define BACKLOG_PAUSE_US (10 * SECOND_US)
enum {
	MOST_LISTENERS = 16
};

struct reading {
	struct connections *connections;
	struct peers *peers;
	struct socket_table *table;
	int64_t now_us;
	struct map earlier, inert; // The groups and those sockets, as of the reading before.
};

// The queue of a peer that has stopped accepting.
struct backlog {
	uint32_t length;
	int64_t start_us, grew_us, read_us;
};

static void remove_group(struct map *groups, struct listed_group *group)
{
	task_group_clear(&group->facts);
	map_remove(groups, group);
}

static void clear_groups(struct map *groups)
{
	MAP_EACH(struct listed_group, group, groups)
		remove_group(groups, group);
	map_clear(groups);
}

int64_t connections_due_us(const struct connections *connections)
{
	int64_t due_us = connections->first_us ? connections->due_us : connections->retry_us;
	return MIN(connections->has_run ? due_us : INT64_MAX,
		   connections->listeners.count ? connections->queues_us : INT64_MAX);
}

void connections_clear(struct connections *connections)
{
	clear_groups(&connections->list.groups);
	free(connections->listeners.items);
	map_clear(&connections->backlogs);
	map_clear(&connections->inert);
	*connections = (struct connections){ 0 };
}

static uint64_t key_of(enum task_wait wait, const struct peer *peer)
{
	return hash_text(HASH(wait), peer->address);
}

static struct listed_group *group_of(struct connections *connections, enum task_wait wait,
				     const struct peer *peer, const struct stack *stack)
{
	uint64_t key = key_of(wait, peer);
	struct listed_group *group = MAP_GET(&connections->list.groups, key, struct listed_group);
	if (group->facts.stack)
		return group;
	*group = (struct listed_group){ { key, CONNECTION_NOUN,
					  stack ? stack_ref(stack) : stack_new(NULL, 0, true), NULL,
					  &group->state, .object = xstrdup(peer->address) },
					{ STATE_TASK, .wchan = CONNECTION_NOUN, .peer = *peer },
					wait,
					.fd = -1 };
	snprintf(group->state.object, sizeof group->state.object, "%s", task_wait_names[wait]);
	return group;
}

// `asked_us` is 0 if it is not known.
static void add_owed(struct reading *reading, const struct peer *peer, uint64_t id,
		     uint64_t progress, int64_t asked_us)
{
	struct task_group *facts =
		&group_of(reading->connections, TASK_REPLY, peer, reading->peers->event_loop)
			 ->facts;
	const struct listed_group *before = MAP_FIND(&reading->earlier, facts->key);
	if (before && before->facts.id == id && before->facts.progress == progress)
		asked_us = before->facts.start_us ?: asked_us;
	asked_us = asked_us ?: reading->now_us;
	if (facts->start_us && facts->start_us <= asked_us)
		return;
	facts->id = id;
	facts->progress = progress;
	facts->start_us = facts->observed_us = facts->asked_us = asked_us;
}

// Clients may give up on each request long before it is old. But a peer whose queue only grows, or
// is full, has taken none of them since that began.
static void follow_backlog(struct reading *reading, const struct peer *peer,
			   const struct inet_socket *socket)
{
	uint64_t key = key_of(TASK_REPLY, peer);
	struct backlog *backlog = MAP_GET(&reading->connections->backlogs, key, struct backlog);
	if (backlog->read_us == reading->now_us)
		return;
	const struct inet_socket *listener = peers_find_server(reading->table, socket);
	uint32_t length = listener ? listener->unread_bytes : 0;
	if (length > backlog->length || (length && length > listener->unsent_bytes))
		backlog->grew_us = reading->now_us;
	if (!backlog->length || length < backlog->length ||
	    reading->now_us - backlog->grew_us > BACKLOG_PAUSE_US)
		backlog->start_us = reading->now_us;
	backlog->length = length;
	backlog->read_us = reading->now_us;
	if (length)
		add_owed(reading, peer, listener->inode, (uint64_t)backlog->start_us,
			 backlog->start_us);
}

// With no stack to say so, what was sent at once on receiving may be a pong or an acknowledgement.
static bool is_owed(const struct inet_socket *socket, int64_t now_us)
{
	return peers_may_be_asking(socket) &&
	       (!socket->received_us || socket->sent_us - socket->received_us > ECHO_US ||
		socket->sent_segments > socket->received_segments ||
		now_us - socket->sent_us < YOUNG_US);
}

static void add_listener(struct connections *connections, const struct inet_socket *socket,
			 const char *address)
{
	struct listener listener = { *socket };
	peer_set_address(&listener.address, address);
	if (connections->listeners.count < MOST_LISTENERS)
		PUSH(&connections->listeners, listener);
}

static void add_socket(struct reading *reading, uint64_t inode)
{
	struct peers *peers = reading->peers;
	const struct inet_sockets *list = socket_table_list(reading->table, IPPROTO_TCP);
	const struct inet_socket *socket = inet_sockets_find(list, inode);
	struct unix_socket local = { 0 };
	struct peer peer = { 0 };
	if (!socket)
		socket_table_find_unix(reading->table, inode, &local);
	bool is_client = socket ? socket->state != TCP_LISTEN && inet_socket_is_client(list, socket)
				: local.state == TCP_ESTABLISHED && !local.name[0];
	reading->connections->has_connected |= is_client && (socket || local.unsent_bytes);
	if (socket && socket->state == TCP_LISTEN) {
		AUTO(free) char *address = endpoint_format(socket->local);
		add_listener(reading->connections, socket, address);
	} else if (local.state == TCP_LISTEN) {
		add_listener(reading->connections, &(struct inet_socket){ inode }, local.name);
	} else if (!is_client && (socket ? socket->state : local.state) == TCP_ESTABLISHED) {
		MAP_INSERT(&reading->connections->inert, inode);
	} else if (is_client && peers->event_loop && local.unsent_bytes) {
		peer = peers_of_unix(peers, reading->table, &local, reading->now_us);
	} else if (is_client && peers->event_loop && socket && is_owed(socket, reading->now_us)) {
		peer = peers_of_inet(peers, reading->table, socket, reading->now_us);
	}
	if (!*peer.address)
		return;
	add_owed(reading, &peer, inode, socket ? socket->sent_segments : 0,
		 socket ? socket->sent_us : 0);
	struct listed_group *group = group_of(reading->connections, TASK_REPLY, &peer, NULL);
	group->facts.count++;
	group->state.peer.asked |= peer.asked;
	if (socket)
		follow_backlog(reading, &peer, socket);
}

// Whether a client has sent it something, and has had nothing since.
static bool owes_client(const struct reading *reading)
{
	FOR_EACH(socket, &reading->table->tcp)
		if (socket->received_segments && !inet_socket_sent_last(socket) &&
		    MAP_FIND(&reading->connections->inert, socket->inode))
			return true;
	return false;
}

// A server's event loop also keeps long polls, subscriptions and heartbeats going. Those hold up
// nobody, so a reply is awaited only while a client is. Unix sockets do not show that.
static void weigh_by_clients(const struct reading *reading)
{
	struct connections *connections = reading->connections;
	if (!connections->list.groups.count)
		return;
	bool clients_show = connections->listeners.count;
	FOR_EACH(listener, &connections->listeners)
		clients_show &= listener->inet.has_times;
	bool has_waiter = owes_client(reading);
	MAP_EACH(struct listed_group, group, &connections->list.groups)
		if (has_waiter || clients_show)
			group->state.peer.asked = has_waiter;
}

static void read_sockets(struct connections *connections, struct peers *peers, pid_t tid,
			 int64_t now_us)
{
	struct reading reading = { connections,       peers, NULL, now_us, connections->list.groups,
				   connections->inert };
	connections->list.groups = connections->inert = (struct map){ 0 };
	connections->listeners.count = 0;
	connections->queues_us = 0;
	AUTO(free) char *path = xasprintf("/proc/%d/fd", tid);
	DIR *listing = opendir(path);
	for (const struct dirent *entry; listing && (entry = readdir(listing));) {
		char link[64] = "";
		if (readlinkat(dirfd(listing), entry->d_name, link, sizeof link - 1) < 0 ||
		    !socket_inode_of(link))
			continue;
		uint64_t inode = socket_inode_of(link);
		if (MAP_FIND(&reading.inert, inode)) {
			MAP_INSERT(&connections->inert, inode);
			continue;
		}
		reading.table = peers_table(peers, tid, now_us);
		add_socket(&reading, inode);
	}
	if (listing)
		closedir(listing);
	clear_groups(&reading.earlier);
	map_clear(&reading.inert);
	weigh_by_clients(&reading);
	struct map *groups = &connections->list.groups;
	connections->only_peer = (struct peer){ 0 };
	if (groups->count == 1)
		connections->only_peer =
			((struct listed_group *)map_next(groups, NULL))->state.peer;
	connections->only_peer.asked = false;
	// What a thread or a task waits for has been counted.
	MAP_EACH(struct listed_group, group, groups)
		if (connections->has_tasks || MAP_FIND(&peers->awaited, group->state.peer.address))
			remove_group(groups, group);
	MAP_EACH(struct backlog, backlog, &connections->backlogs)
		if (now_us - backlog->read_us > BACKLOG_PAUSE_US)
			map_remove(&connections->backlogs, backlog);
}

static uint32_t queue_length(struct listener *listener, struct socket_table *table)
{
	struct unix_socket local;
	if (listener->inet.local.port)
		return socket_table_refresh(table, &listener->inet) ? listener->inet.unread_bytes
								    : 0;
	return socket_table_find_unix(table, listener->inet.inode, &local) ? local.unread_bytes : 0;
}

// A queue grows while the process sleeps, if every worker is waiting for something else.
static void read_queues(struct connections *connections, struct peers *peers, pid_t tid,
			int64_t now_us)
{
	bool any = false;
	MAP_EACH(struct listed_group, group, &connections->list.groups)
		if (group->wait == TASK_QUEUED)
			remove_group(&connections->list.groups, group);
	FOR_EACH(listener, &connections->listeners) {
		if (!peer_registry_claim(peers->registry, listener->inet.inode, peers->pid, now_us))
			continue;
		uint32_t length = queue_length(listener, peers_table(peers, tid, now_us));
		if (length)
			group_of(connections, TASK_QUEUED, &listener->address, NULL)->facts.count +=
				length;
		any |= length;
	}
	connections->queues_us = any ? now_us : now_us + EMPTY_QUEUES_US;
}

// How long to leave its sockets alone. A process that has just been found may yet show more.
static int64_t rest_us(const struct connections *connections, const struct peers *peers,
		       int64_t now_us)
{
	if (peers->event_loop && connections->has_connected)
		return 0;
	return MIN(now_us - connections->first_us, peers->event_loop ? NO_CLIENT_US : RELIST_US);
}

void connections_read(struct connections *connections, struct peers *peers, pid_t tid, bool has_run,
		      int64_t now_us)
{
	connections->has_run |= has_run || !connections->first_us;
	int64_t paid_us = peer_registry_paid_us(peers->registry, COST_OF_CONNECTIONS);
	// A process that has had its turn waits for all that came before it, so that none starves.
	if (connections->has_run && now_us >= connections->due_us &&
	    (connections->first_us || paid_us - now_us < ADVANCE_US)) {
		int64_t cpu_us = clock_us(CLOCK_THREAD_CPUTIME_ID);
		read_sockets(connections, peers, tid, now_us);
		paid_us =
			peer_registry_charge(peers->registry, COST_OF_CONNECTIONS, cpu_us, now_us);
		connections->first_us = connections->first_us ?: now_us;
		connections->due_us =
			MAX(paid_us - ADVANCE_US / 2, now_us + rest_us(connections, peers, now_us));
		connections->has_run = false;
	} else if (!connections->first_us) {
		// Thousands may be waiting, and each try wakes one. None of the budget is lost in a
		// pause that is shorter than the advance.
		connections->refused_us = connections->refused_us ?: now_us;
		connections->retry_us =
			now_us + MIN(now_us - connections->refused_us, ADVANCE_US * 4 / 5);
	}
	// The replies may have come since the last reading, so their ages no longer hold.
	MAP_EACH(struct listed_group, group, &connections->list.groups)
		if (connections->has_run)
			group->facts.start_us = group->facts.observed_us = group->facts.asked_us =
				0;
	if (now_us >= connections->queues_us)
		read_queues(connections, peers, tid, now_us);
	task_list_confirm(&connections->list, now_us);
}
