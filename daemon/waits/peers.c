#include "daemon/waits/peers.h"
#include "common/clock.h"
#include "common/hash.h"
#include "common/text.h"
#include "daemon/waits/lookup.h"
#include "daemon/waits/polled.h"
#include <netinet/tcp.h>
#include <stdio.h>

#define MEMORY_US MINUTE_US
#define TABLE_LASTS_US (5 * SECOND_US) // Unused. It holds a descriptor.
// How far ahead the budget may be spent to list the sockets. Past that, a new socket is taken to
// lead where the last one at the same stack did.
#define NEW_SITE_ADVANCE_US MINUTE_US
#define KNOWN_SITE_ADVANCE_US SECOND_US
enum {
	MOST_IN_ONE_WAIT = 4, // A client may also watch a few descriptors that interrupt it.
	// Each peer splits samples, and a crawler has no end of them. This is in each MEMORY_US.
	MOST_NAMED = 32,
	SMALL_SEGMENT_BYTES = 1000,
	UNANSWERED_SEGMENTS = 4,
};

struct known_socket {
	struct peer peer; // Its address is "" unless this process connected it.
	bool listens, is_unix, is_tcp;
	struct inet_socket inet;
	int64_t read_us;
};

static void forget(struct peers *peers)
{
	map_clear(&peers->sockets);
	map_clear(&peers->sites);
	map_clear(&peers->named);
}

void peers_clear(struct peers *peers)
{
	forget(peers);
	map_clear(&peers->awaited);
	lookup_cache_clear(&peers->cache);
	stack_unref(TAKE(peers->event_loop));
}

void peers_expire(struct peers *peers, int64_t now_us)
{
	for (struct socket_table *table = peers->cache.socket_tables; table; table = table->next)
		socket_table_forget(table);
	if (now_us - peers->used_us > TABLE_LASTS_US)
		lookup_cache_clear(&peers->cache);
	if (now_us - peers->cleared_us < MEMORY_US)
		return;
	forget(peers);
	if (peers->awaited.count > MOST_NAMED)
		map_clear(&peers->awaited);
	peers->cleared_us = now_us;
}

struct socket_table *peers_table(struct peers *peers, pid_t tid, int64_t now_us)
{
	peers->used_us = now_us;
	struct socket_table *table =
		peers->cache.socket_tables ?: socket_table_of(&peers->cache, tid);
	table->tid = tid;
	return table;
}

void peer_set_address(struct peer *peer, const char *address)
{
	size_t length = strlen(address), room = sizeof peer->address - sizeof "...";
	memset(peer->address, 0, sizeof peer->address);
	snprintf(peer->address, sizeof peer->address, "%s%s", length > room ? "..." : "",
		 address + (length > room ? length - room : 0));
}

static bool may_name(struct peers *peers, const char *address)
{
	uint64_t key = hash_text(0, address);
	if (peers->named.count < MOST_NAMED)
		MAP_INSERT(&peers->named, key);
	return MAP_FIND(&peers->named, key);
}

// A stream of logs or metrics is many small writes, and is owed nothing.
bool peers_may_be_asking(const struct inet_socket *socket)
{
	uint64_t sent = socket->sent_segments;
	bool is_one_way = sent > 2 * (uint64_t)socket->received_segments + UNANSWERED_SEGMENTS &&
			  (uint64_t)socket->moved_bytes < sent * SMALL_SEGMENT_BYTES;
	return socket->state == TCP_SYN_SENT ||
	       (socket->state == TCP_ESTABLISHED && inet_socket_sent_last(socket) && !is_one_way);
}

// A client speaks first, so it is a message ahead when it waits. This side is level: it has
// answered each message of the peer's, as a consumer acknowledges its jobs.
static bool is_level(const struct inet_socket *socket)
{
	return socket->sent_segments && socket->sent_segments == socket->received_segments;
}

static bool has_asked(const struct inet_socket *socket)
{
	return peers_may_be_asking(socket) && !is_level(socket);
}

static void name(struct peers *peers, const struct socket_table *table, uint64_t inode,
		 int64_t now_us, struct peer *peer)
{
	uint64_t key = hash_text(hash_text(0, table->namespace), peer->address);
	peer_registry_name(peers->registry, key, inode, peers->pid, now_us, peer);
}

const struct inet_socket *peers_find_server(const struct socket_table *table,
					    const struct inet_socket *client)
{
	const struct in6_addr *remote = &client->remote.address;
	// All of 127/8 is this machine, and is reached from 127.0.0.1.
	bool is_local = IN6_ARE_ADDR_EQUAL(&client->local.address, remote) ||
			(IN6_IS_ADDR_V4MAPPED(remote) && remote->s6_addr[12] == IN_LOOPBACKNET);
	return is_local ? inet_sockets_find_listener(&table->tcp, client->remote) : NULL;
}

struct peer peers_of_inet(struct peers *peers, struct socket_table *table,
			  const struct inet_socket *socket, int64_t now_us)
{
	struct peer peer = { .asked = has_asked(socket) };
	AUTO(free) char *address = endpoint_format(socket->remote);
	if (!may_name(peers, address)) {
		snprintf(peer.address, sizeof peer.address, "*:%u", socket->remote.port);
		return peer;
	}
	peer_set_address(&peer, address);
	const struct inet_socket *listener = peers_find_server(table, socket);
	name(peers, table, listener ? listener->inode : 0, now_us, &peer);
	return peer;
}

// The kernel keeps no times for these, so a request shows only for as long as it lies unread.
struct peer peers_of_unix(struct peers *peers, struct socket_table *table,
			  const struct unix_socket *socket, int64_t now_us)
{
	struct peer peer = { 0 };
	struct unix_socket other;
	if (socket->state != TCP_ESTABLISHED || socket->name[0])
		return peer;
	// A connection that has not been accepted has no other end to ask for its name.
	bool accepted = socket_table_find_unix(table, socket->peer_inode, &other);
	if (accepted ? !other.name[0] : !socket->unsent_bytes)
		return peer;
	peer.asked = socket->unsent_bytes;
	peer_set_address(&peer,
			 accepted && may_name(peers, other.name) ? other.name : "a unix socket");
	if (text_equal(peer.address, other.name))
		name(peers, table, socket->peer_inode, now_us, &peer);
	return peer;
}

static void identify(struct peers *peers, struct socket_table *table, uint64_t inode,
		     int64_t now_us, struct known_socket *out)
{
	struct unix_socket local;
	out->read_us = now_us;
	if ((out->is_unix = socket_table_find_unix(table, inode, &local))) {
		out->listens = local.state == TCP_LISTEN;
		out->peer = peers_of_unix(peers, table, &local, now_us);
		return;
	}
	const struct inet_sockets *list = socket_table_list(table, IPPROTO_TCP);
	if (!(out->is_tcp = inet_sockets_find(list, inode)))
		list = socket_table_list(table, IPPROTO_UDP);
	const struct inet_socket *socket = inet_sockets_find(list, inode);
	if (!socket)
		return;
	out->inet = *socket;
	out->listens = socket->state == TCP_LISTEN;
	if (socket->remote.port && (!out->is_tcp || inet_socket_is_client(list, socket)))
		out->peer = peers_of_inet(peers, table, socket, now_us);
}

// NULL if it is new, and the budget does not run to it.
static const struct known_socket *look_at(struct peers *peers, pid_t tid, uint64_t inode,
					  bool is_new_site, int64_t now_us)
{
	struct known_socket *known = MAP_FIND(&peers->sockets, inode);
	if (known && (!*known->peer.address || known->read_us == now_us))
		return known;
	struct socket_table *table = peers_table(peers, tid, now_us);
	if (known && !known->is_unix) {
		known->read_us = now_us;
		if (known->is_tcp && socket_table_refresh(table, &known->inet))
			known->peer.asked = has_asked(&known->inet);
		return known;
	}
	int64_t advance_us = is_new_site ? NEW_SITE_ADVANCE_US : KNOWN_SITE_ADVANCE_US;
	if (!table->tcp.loaded &&
	    peer_registry_paid_us(peers->registry, COST_OF_WAITS) - now_us > advance_us)
		return known;
	int64_t cpu_us = clock_us(CLOCK_THREAD_CPUTIME_ID);
	known = MAP_GET(&peers->sockets, inode, struct known_socket);
	identify(peers, table, inode, now_us, known);
	peer_registry_charge(peers->registry, COST_OF_WAITS, cpu_us, now_us);
	return known;
}

static struct peer peer_of_sockets(struct peers *peers, pid_t tid, const uint64_t *inodes,
				   size_t count, const struct stack *stack, int64_t now_us)
{
	struct peer peer = { 0 };
	const struct peer *before = MAP_FIND(&peers->sites, stack->hash);
	for (size_t i = 0; i < count; i++) {
		const struct known_socket *known = look_at(peers, tid, inodes[i], !before, now_us);
		if (!known)
			return before ? *before : peer;
		if (known->listens) { // It waits for work too.
			peer = (struct peer){ 0 };
			break;
		}
		if (!peer.asked && *known->peer.address)
			peer = known->peer;
	}
	if (count)
		*MAP_GET(&peers->sites, stack->hash, struct peer) = peer;
	if (*peer.address)
		MAP_INSERT(&peers->awaited, peer.address);
	return peer;
}

struct peer peers_of_descriptor(struct peers *peers, pid_t tid, int fd, const struct stack *stack,
				int64_t now_us)
{
	AUTO(free) char *link = proc_read_link(tid, "fd/%d", fd);
	const struct peer *before = MAP_FIND(&peers->sites, stack->hash);
	if (!link && before) // It has been closed since.
		return *before;
	uint64_t inode = socket_inode_of(link);
	return peer_of_sockets(peers, tid, &inode, inode != 0, stack, now_us);
}

static struct peer peer_of_file(struct peers *peers, pid_t tid, int fd)
{
	struct peer peer = { 0 };
	AUTO(free) char *path = proc_read_link(tid, "fd/%d", fd);
	if (!path || *path != '/')
		return peer;
	if (!may_name(peers, path))
		strrchr(path, '/')[1] = '\0';
	peer_set_address(&peer, path);
	return peer;
}

struct peer peers_of_call(struct peers *peers, pid_t tid, const struct proc_syscall *call,
			  const struct state *state, const struct stack *stack, int64_t now_us)
{
	enum syscall_wait kind = syscall_wait(call->number);
	if (text_equal(state->object, "file"))
		return peer_of_file(peers, tid, (int)call->arguments[0]);
	if (text_equal(state->object, "socket") && kind != WAIT_ACCEPT)
		return peers_of_descriptor(peers, tid, (int)call->arguments[0], stack, now_us);

	struct polled polled = { 0 };
	if (kind == WAIT_POLL || kind == WAIT_SELECT)
		polled_read(tid, call, kind, &polled);
	if (kind == WAIT_EPOLL || polled.count > MOST_IN_ONE_WAIT) {
		stack_unref(peers->event_loop);
		peers->event_loop = stack_ref(stack);
		return (struct peer){ 0 };
	}
	uint64_t inodes[MOST_IN_ONE_WAIT];
	size_t count = 0;
	for (const struct pollfd *fd = polled.fds; fd < polled.fds + polled.count; fd++) {
		AUTO(free)
		char *link = polled_is_wanted(fd) ? proc_read_link(tid, "fd/%d", fd->fd) : NULL;
		inodes[count] = socket_inode_of(link);
		count += inodes[count] != 0;
	}
	return peer_of_sockets(peers, tid, inodes, count, stack, now_us);
}
