#include "daemon/waits/socket_table.h"
#include "common/clock.h"
#include "common/text.h"
#include "daemon/waits/namespace.h"
#include <arpa/inet.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/rtnetlink.h>
#include <linux/sock_diag.h>
#include <linux/tcp.h>
#include <linux/unix_diag.h>
#include <sched.h>
#include <stdio.h>
#include <sys/param.h>

#define LONGEST_ACK_DELAY_US (250 * MILLISECOND_US) // A later one answers a keepalive.
enum {
	FIN_WAIT1 = 4, // netinet/tcp.h names the states, but clashes with linux/tcp.h.
	FIN_WAIT2 = 5,
	LISTEN = 10,
	// Established, connecting, half closed, unconnected and listening: those that have an
	// owner.
	OWNED_STATES = 1 << 1 | 1 << 2 | 1 << 4 | 1 << 5 | 1 << 7 | 1 << 8 | 1 << 10,
};

// A socket stays in the namespace that it was made in, so the thread need not.
static int open_diag(pid_t tid)
{
	AUTO(free) char *path = xasprintf("/proc/%d/ns/net", tid);
	AUTO(close) int namespace = open(path, O_RDONLY | O_CLOEXEC);
	AUTO(close) int own = open("/proc/thread-self/ns/net", O_RDONLY | O_CLOEXEC);
	bool is_shared = namespace_is_shared(tid, gettid(), "net");
	if (!is_shared && setns(namespace, CLONE_NEWNET))
		return -1;
	int fd = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
	if (!is_shared)
		setns(own, CLONE_NEWNET);
	return fd;
}

struct socket_table *socket_table_of(struct lookup_cache *cache, pid_t tid)
{
	AUTO(free) char *namespace = proc_read_link(tid, "ns/net");
	for (struct socket_table *table = cache->socket_tables; table; table = table->next)
		if (text_equal(table->namespace, namespace))
			return table;
	struct socket_table *table = NEW(struct socket_table);
	*table =
		(struct socket_table){ cache->socket_tables, TAKE(namespace), tid, open_diag(tid) };
	return cache->socket_tables = table;
}

void socket_table_forget(struct socket_table *table)
{
	free(table->tcp.items);
	free(table->udp.items);
	table->tcp = table->udp = (struct inet_sockets){ 0 };
}

void socket_tables_free(struct socket_table *first)
{
	for (struct socket_table *table = first, *next; table; table = next) {
		next = table->next;
		close_auto(&table->diag_fd);
		free(table->namespace);
		socket_table_forget(table);
		free(table);
	}
}

typedef void reply_handler(const struct nlmsghdr *reply, void *out);

static bool ask(int fd, void *request, size_t size, int flags, reply_handler *handle, void *out)
{
	struct nlmsghdr header = { NLMSG_LENGTH(size), SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST | flags };
	struct iovec parts[] = { { &header, sizeof header }, { request, size } };
	if (sendmsg(fd, &(struct msghdr){ .msg_iov = parts, .msg_iovlen = 2 }, 0) < 0)
		return false;
	struct nlmsghdr buffer[2048];
	for (ssize_t left; (left = recv(fd, buffer, sizeof buffer, MSG_DONTWAIT)) > 0;) {
		for (struct nlmsghdr *reply = buffer; NLMSG_OK(reply, left);
		     reply = NLMSG_NEXT(reply, left)) {
			if (reply->nlmsg_type != SOCK_DIAG_BY_FAMILY)
				return reply->nlmsg_type == NLMSG_DONE &&
				       !*(int *)NLMSG_DATA(reply);
			handle(reply, out);
		}
		if (!flags)
			return true;
	}
	return false;
}

static const struct rtattr *find_attribute(const struct nlmsghdr *reply, size_t header_size,
					   int type)
{
	int left = (int)(reply->nlmsg_len - NLMSG_SPACE(header_size));
	for (const struct rtattr *next = (void *)((char *)reply + NLMSG_SPACE(header_size));
	     RTA_OK(next, left); next = RTA_NEXT(next, left))
		if (next->rta_type == type)
			return next;
	return NULL;
}

struct endpoint endpoint_of(bool is_ipv6, const uint32_t *words, uint32_t port)
{
	struct endpoint endpoint = { .port = port };
	const uint32_t mapped[] = { 0, 0, htonl(0xffff), words[0] };
	memcpy(&endpoint.address, is_ipv6 ? words : mapped, sizeof endpoint.address);
	return endpoint;
}

char *endpoint_format(struct endpoint endpoint)
{
	char text[INET6_ADDRSTRLEN];
	bool is_ipv4 = IN6_IS_ADDR_V4MAPPED(&endpoint.address);
	inet_ntop(is_ipv4 ? AF_INET : AF_INET6, &endpoint.address.s6_addr32[is_ipv4 ? 3 : 0], text,
		  sizeof text);
	return xasprintf(is_ipv4 ? "%s:%u" : "[%s]:%u", text, endpoint.port);
}

uint64_t socket_inode_of(const char *link)
{
	return link && text_starts_with(link, "socket:[")
		       ? strtoull(link + strlen("socket:["), NULL, 10)
		       : 0;
}

// A server that waits for the next request was the last to send too, so what tells a client is
// that it made the connection. Where the kernel's counts do not say, the ports have to.
bool inet_socket_is_client(const struct inet_sockets *sockets, const struct inet_socket *socket)
{
	if (socket->opened != OPENED_UNKNOWN)
		return socket->opened == OPENED_HERE;
	bool remote_listens = false;
	FOR_EACH(other, sockets) {
		if (other->state == LISTEN && other->local.port == socket->local.port)
			return false;
		remote_listens |=
			other->state == LISTEN && other->local.port == socket->remote.port;
	}
	return remote_listens || socket->local.port > socket->remote.port;
}

// Times have the grain of the kernel's tick. Within one, it was this side if its data is still
// unacknowledged, or was acknowledged without an answer, or if it has sent more often.
bool inet_socket_sent_last(const struct inet_socket *socket)
{
	if (socket->sent_us != socket->received_us || !socket->sent_us)
		return socket->sent_us > socket->received_us;
	int64_t delay_us = socket->acknowledged_us - socket->sent_us;
	return socket->unsent_bytes || (delay_us > 0 && delay_us < LONGEST_ACK_DELAY_US) ||
	       socket->sent_segments > socket->received_segments;
}

void inet_socket_add_info(struct inet_socket *socket, const void *bytes, size_t size)
{
	struct tcp_info info = { 0 };
	memcpy(&info, bytes, MIN(size, sizeof info));
	int64_t now_us = clock_us(CLOCK_MONOTONIC);
	socket->has_times = true;
	socket->sent_segments = info.tcpi_data_segs_out;
	socket->received_segments = info.tcpi_data_segs_in;
	socket->acknowledged_us = now_us - info.tcpi_last_ack_recv * MILLISECOND_US;
	socket->moved_bytes = (int64_t)(info.tcpi_bytes_acked + info.tcpi_bytes_received);
	// The side that connects counts its SYN among the bytes, and the other does not. A segment
	// that was dropped on its way out spoils the sum. So does a kernel before 4.19.
	uint64_t numbered = info.tcpi_bytes_acked + socket->unsent_bytes - info.tcpi_notsent_bytes;
	bool sent_fin = socket->state == FIN_WAIT1 || socket->state == FIN_WAIT2;
	uint64_t syn = numbered - sent_fin - (info.tcpi_bytes_sent - info.tcpi_bytes_retrans);
	if ((info.tcpi_bytes_sent || !info.tcpi_data_segs_out) && syn <= 1)
		socket->opened = syn ? OPENED_HERE : OPENED_BY_PEER;
	if (info.tcpi_data_segs_out)
		socket->sent_us = now_us - info.tcpi_last_data_sent * MILLISECOND_US;
	if (info.tcpi_data_segs_in)
		socket->received_us = now_us - info.tcpi_last_data_recv * MILLISECOND_US;
}

static void add_inet(const struct nlmsghdr *reply, void *out)
{
	const struct inet_diag_msg *message = NLMSG_DATA(reply);
	const struct inet_diag_sockid *id = &message->id;
	bool is_ipv6 = message->idiag_family == AF_INET6;
	struct inet_socket socket = { message->idiag_inode,
				      message->idiag_state,
				      endpoint_of(is_ipv6, id->idiag_src, ntohs(id->idiag_sport)),
				      endpoint_of(is_ipv6, id->idiag_dst, ntohs(id->idiag_dport)),
				      message->idiag_rqueue,
				      message->idiag_wqueue };
	const struct rtattr *info = find_attribute(reply, sizeof *message, INET_DIAG_INFO);
	if (info)
		inet_socket_add_info(&socket, RTA_DATA(info), RTA_PAYLOAD(info));
	PUSH((struct inet_sockets *)out, socket);
}

static struct endpoint parse_endpoint(const char *hex, uint32_t port)
{
	uint32_t words[4] = { 0 };
	int count = sscanf(hex, "%8x%8x%8x%8x", &words[0], &words[1], &words[2], &words[3]);
	return endpoint_of(count == 4, words, port);
}

bool inet_socket_parse(const char *line, struct inet_socket *out)
{
	char local[33], remote[33];
	uint32_t local_port, remote_port, state;
	*out = (struct inet_socket){ 0 };
	if (sscanf(line, "%*d: %32[0-9A-F]:%x %32[0-9A-F]:%x %x %x:%x %*s %*s %*s %*s %" SCNu64,
		   local, &local_port, remote, &remote_port, &state, &out->unsent_bytes,
		   &out->unread_bytes, &out->inode) != 8)
		return false;
	out->state = (int)state;
	out->local = parse_endpoint(local, local_port);
	out->remote = parse_endpoint(remote, remote_port);
	return true;
}

static void load(const struct socket_table *table, int family, int protocol,
		 struct inet_sockets *out)
{
	struct inet_diag_req_v2 request = { family, protocol, 1 << (INET_DIAG_INFO - 1), 0,
					    OWNED_STATES };
	if (ask(table->diag_fd, &request, sizeof request, NLM_F_DUMP, add_inet, out))
		return;
	AUTO(free)
	char *name = xasprintf("net/%s%s", protocol == IPPROTO_TCP ? "tcp" : "udp",
			       family == AF_INET6 ? "6" : "");
	AUTO(free) char *text = proc_read_all(table->tid, name, NULL);
	struct inet_socket socket;
	for (char *rest = text; rest;)
		if (inet_socket_parse(strsep(&rest, "\n"), &socket))
			PUSH(out, socket);
}

static int by_inode(const void *left, const void *right)
{
	const struct inet_socket *a = left, *b = right;
	return (a->inode > b->inode) - (a->inode < b->inode);
}

const struct inet_sockets *socket_table_list(struct socket_table *table, int protocol)
{
	struct inet_sockets *sockets = protocol == IPPROTO_TCP ? &table->tcp : &table->udp;
	if (!sockets->loaded) {
		load(table, AF_INET, protocol, sockets);
		load(table, AF_INET6, protocol, sockets);
		SORT(sockets, by_inode);
	}
	sockets->loaded = true;
	return sockets;
}

const struct inet_socket *inet_sockets_find(const struct inet_sockets *sockets, uint64_t inode)
{
	return sockets->count ? bsearch(&(struct inet_socket){ inode }, sockets->items,
					sockets->count, sizeof *sockets->items, by_inode)
			      : NULL;
}

const struct inet_socket *inet_sockets_find_listener(const struct inet_sockets *sockets,
						     struct endpoint address)
{
	const struct inet_socket *wildcard = NULL;
	FOR_EACH(socket, sockets) {
		const struct in6_addr *own = &socket->local.address;
		if (socket->state != LISTEN || socket->local.port != address.port)
			continue;
		if (IN6_ARE_ADDR_EQUAL(own, &address.address))
			return socket;
		if (IN6_IS_ADDR_UNSPECIFIED(own) ||
		    (IN6_IS_ADDR_V4MAPPED(own) && !own->s6_addr32[3]))
			wildcard = socket;
	}
	return wildcard;
}

bool socket_table_refresh(struct socket_table *table, struct inet_socket *socket)
{
	bool is_ipv4 = IN6_IS_ADDR_V4MAPPED(&socket->local.address);
	struct inet_diag_req_v2 request = { is_ipv4 ? AF_INET : AF_INET6,
					    IPPROTO_TCP,
					    1 << (INET_DIAG_INFO - 1),
					    0,
					    OWNED_STATES,
					    { htons(socket->local.port), htons(socket->remote.port),
					      .idiag_cookie = { INET_DIAG_NOCOOKIE,
								INET_DIAG_NOCOOKIE } } };
	size_t skipped = is_ipv4 ? 12 : 0, size = sizeof(struct in6_addr) - skipped;
	memcpy(request.id.idiag_src, socket->local.address.s6_addr + skipped, size);
	memcpy(request.id.idiag_dst, socket->remote.address.s6_addr + skipped, size);
	struct inet_sockets found = { 0 };
	ask(table->diag_fd, &request, sizeof request, 0, add_inet, &found);
	// For a connection that has gone, the kernel answers with a listener on the same port.
	bool is_same = found.count && found.items->inode == socket->inode;
	if (is_same)
		*socket = *found.items;
	free(found.items);
	return is_same;
}

static void copy_attribute(const struct nlmsghdr *reply, int type, void *out, size_t size)
{
	const struct rtattr *attribute = find_attribute(reply, sizeof(struct unix_diag_msg), type);
	if (attribute)
		memcpy(out, RTA_DATA(attribute), MIN(size, RTA_PAYLOAD(attribute)));
}

static void set_unix(const struct nlmsghdr *reply, void *out)
{
	struct unix_socket *socket = out;
	struct unix_diag_rqlen queues = { 0 };
	copy_attribute(reply, UNIX_DIAG_RQLEN, &queues, sizeof queues);
	*socket = (struct unix_socket){ ((struct unix_diag_msg *)NLMSG_DATA(reply))->udiag_state, 0,
					queues.udiag_rqueue, queues.udiag_wqueue };
	copy_attribute(reply, UNIX_DIAG_PEER, &socket->peer_inode, sizeof socket->peer_inode);
	copy_attribute(reply, UNIX_DIAG_NAME, socket->name, sizeof socket->name - 1);
	if (!socket->name[0] && socket->name[1])
		socket->name[0] = '@';
}

bool socket_table_find_unix(struct socket_table *table, uint32_t inode, struct unix_socket *out)
{
	struct unix_diag_req request = {
		.sdiag_family = AF_UNIX,
		.udiag_ino = inode,
		.udiag_show = UDIAG_SHOW_NAME | UDIAG_SHOW_PEER | UDIAG_SHOW_RQLEN,
		.udiag_cookie = { INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE },
	};
	*out = (struct unix_socket){ 0 };
	return inode && ask(table->diag_fd, &request, sizeof request, 0, set_unix, out);
}
