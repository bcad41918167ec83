#include "common/text.h"
#include "daemon/sandbox/launcher.h"
#include "daemon/waits/question.h"
#include "daemon/waits/socket_table.h"
#include <arpa/inet.h>
#include <inttypes.h>
#include <netinet/tcp.h>
#include <sys/param.h>
#include <sys/un.h>
#include <sys/xattr.h>

enum {
	UNIX_PROTOCOL = -1
};

// IPPROTO_TCP, IPPROTO_UDP, UNIX_PROTOCOL, or 0 for anything else.
static int protocol_of(const struct awaited *awaited)
{
	AUTO(free) char *path = xasprintf("/proc/%d/fd/%d", awaited->tid, awaited->fd);
	char name[32] = "";
	getxattr(path, "system.sockprotoname", name, sizeof name - 1);
	if (text_starts_with(name, "UNIX"))
		return UNIX_PROTOCOL;
	return strstr(name, "TCP") ? IPPROTO_TCP : strstr(name, "UDP") ? IPPROTO_UDP : 0;
}

static uint64_t inode_of(const struct awaited *awaited)
{
	return socket_inode_of(awaited->link);
}

bool sockets_is_listening(struct lookup_cache *cache, const struct awaited *awaited)
{
	struct socket_table *table = socket_table_of(cache, awaited->tid);
	int protocol = protocol_of(awaited);
	struct unix_socket local;
	if (protocol == UNIX_PROTOCOL)
		return socket_table_find_unix(table, inode_of(awaited), &local) &&
		       local.state == TCP_LISTEN;
	const struct inet_socket *socket =
		protocol == IPPROTO_TCP
			? inet_sockets_find(socket_table_list(table, protocol), inode_of(awaited))
			: NULL;
	return socket && socket->state == TCP_LISTEN;
}

// The peer, if it is on this machine.
static const struct inet_socket *find_mirror(const struct inet_sockets *sockets,
					     const struct inet_socket *socket)
{
	FOR_EACH(other, sockets)
		if (!memcmp(&other->local, &socket->remote, sizeof other->local) &&
		    !memcmp(&other->remote, &socket->local, sizeof other->remote))
			return other;
	return NULL;
}

static void add_with_peer(struct lookup_cache *cache, const struct awaited *awaited, struct end end,
			  uint64_t peer_inode, struct answer *out)
{
	struct pids holders = { 0 };
	AUTO(free) char *link = xasprintf("socket:[%" PRIu64 "]", peer_inode);
	struct descriptors found = { 0 };
	if (peer_inode)
		found = descriptors_find(cache, awaited->pid, link);
	FOR_EACH(descriptor, &found)
		pids_add(&holders, descriptor->pid);
	holders.partial |= found.partial;
	answer_add_holders(out, end, &holders);
}

// Borrowing a socket moves it to the borrower's version 1 net_cls and net_prio cgroups.
static bool has_network_cgroup(pid_t id)
{
	AUTO(free) char *cgroups = proc_read_all(id, "cgroup", NULL);
	for (const char *line = cgroups; line && (line = strstr(line, "net_")); line++)
		if (!text_starts_with(line + strcspn(line, ":\n"), ":/\n"))
			return true;
	return !cgroups;
}

static struct end socket_end(const struct awaited *awaited, const char *name)
{
	return (struct end){ awaited->writing ? END_SOCKET_WRITE : END_SOCKET_READ, awaited->flags,
			     name };
}

static void answer_inet(struct lookup_cache *cache, const struct awaited *awaited, int protocol,
			struct answer *out)
{
	const struct inet_sockets *sockets =
		socket_table_list(socket_table_of(cache, awaited->tid), protocol);
	const struct inet_socket *listed = inet_sockets_find(sockets, inode_of(awaited));
	if (!listed || !listed->remote.port)
		return;
	struct inet_socket socket = *listed;

	AUTO(free) char *name = endpoint_format(socket.remote);
	if (socket.state == TCP_SYN_SENT) {
		answer_add(out, &(struct end){ END_CONNECT, awaited->flags, name });
		return;
	}
	struct measurement copy;
	if (protocol == IPPROTO_TCP && !socket.has_times && !has_network_cgroup(awaited->pid) &&
	    !has_network_cgroup(getpid()) && launcher_measure(awaited->pid, awaited->fd, &copy) &&
	    copy.tcp_info_size)
		inet_socket_add_info(&socket, copy.tcp_info, copy.tcp_info_size);

	struct end end = socket_end(awaited, name);
	if (!awaited->writing && inet_socket_sent_last(&socket) &&
	    inet_socket_is_client(sockets, &socket))
		end.flags |= END_UNANSWERED;
	const struct inet_socket *peer = awaited->writing || end.flags & END_UNANSWERED
						 ? find_mirror(sockets, &socket)
						 : NULL;
	end.unread_bytes = socket.unread_bytes;
	end.unsent_bytes = socket.unsent_bytes + (peer ? peer->unread_bytes : 0);
	end.sent_us = socket.sent_us;
	end.received_us = socket.received_us;
	end.progress = socket.moved_bytes - end.unsent_bytes;
	add_with_peer(cache, awaited, end, peer ? peer->inode : 0, out);
}

// The kernel keeps no times for these, so a request shows only for as long as it lies unread.
static void answer_unix(struct lookup_cache *cache, const struct awaited *awaited,
			struct answer *out)
{
	struct socket_table *table = socket_table_of(cache, awaited->tid);
	struct unix_socket socket, peer;
	if (!socket_table_find_unix(table, inode_of(awaited), &socket) ||
	    socket.state != TCP_ESTABLISHED)
		return;
	// A connection that has not been accepted has no peer yet.
	bool accepted = socket_table_find_unix(table, socket.peer_inode, &peer);
	bool is_client = !socket.name[0] && (peer.name[0] || !accepted);
	struct end end = socket_end(awaited, peer.name[0] ? peer.name : awaited->link);
	end.unread_bytes = socket.unread_bytes;
	end.progress = end.unsent_bytes = accepted ? peer.unread_bytes : 0;
	if (!awaited->writing && is_client && socket.unsent_bytes)
		end.flags |= END_UNANSWERED;
	bool peer_matters = awaited->writing || is_client || end.unsent_bytes;
	add_with_peer(cache, awaited, end, peer_matters ? socket.peer_inode : 0, out);
}

void sockets_answer(struct lookup_cache *cache, const struct awaited *awaited, struct answer *out)
{
	int protocol = protocol_of(awaited);
	if (protocol == UNIX_PROTOCOL)
		answer_unix(cache, awaited, out);
	else if (protocol)
		answer_inet(cache, awaited, protocol, out);
}

void sockets_answer_connect(const struct awaited *awaited, uint64_t address, size_t size,
			    struct answer *out)
{
	union {
		struct sockaddr_un local;
		struct sockaddr_in ipv4;
		struct sockaddr_in6 ipv6;
		char room[sizeof(struct sockaddr_un) + 1]; // Ends a path of full length.
	} peer = { .room = "" };
	proc_read_memory(awaited->tid, address, &peer, MIN(size, sizeof peer.local));
	int family = peer.local.sun_family;
	const char *path = peer.local.sun_path;
	const uint32_t *words =
		family == AF_INET6 ? peer.ipv6.sin6_addr.s6_addr32 : &peer.ipv4.sin_addr.s_addr;
	AUTO(free) char *name = NULL;
	if (family == AF_UNIX)
		name = *path ? xstrdup(path) : xasprintf("@%s", path + 1);
	else if (family == AF_INET || family == AF_INET6)
		name = endpoint_format(
			endpoint_of(family == AF_INET6, words, ntohs(peer.ipv4.sin_port)));
	if (name)
		answer_add(out, &(struct end){ END_CONNECT, 0, name });
}
