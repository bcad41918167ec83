// The sockets of a network namespace: from sock_diag where pmpd is in it or may enter it, and
// otherwise from /proc/PID/net, which has no times and says nothing of a unix socket's peer.
#pragma once
#include "daemon/waits/question.h"
#include <netinet/in.h>

struct endpoint {
	struct in6_addr address; // IPv4 addresses are mapped.
	uint32_t port;
};

struct inet_socket {
	uint64_t inode;
	int state; // TCP_ESTABLISHED and so on.
	struct endpoint local, remote;
	uint32_t unread_bytes, unsent_bytes; // If it listens: connections queued, and their limit.
	bool has_times;
	enum {
		OPENED_UNKNOWN,
		OPENED_BY_PEER,
		OPENED_HERE
	} opened;
	uint32_t sent_segments, received_segments; // Of data.
	int64_t sent_us, received_us, acknowledged_us; // 0 if it never has.
	int64_t moved_bytes; // Both ways.
};

struct unix_socket {
	int state;
	uint32_t peer_inode;
	uint32_t unread_bytes, unsent_bytes; // The second includes the kernel's overhead.
	char name[112]; // "" if it has none; "@" begins an abstract one.
};

struct socket_table {
	struct socket_table *next;
	char *namespace;
	pid_t tid; // A thread that is in it.
	int diag_fd; // Or -1.
	struct inet_sockets {
		struct inet_socket *items;
		size_t count, capacity;
		bool loaded;
	} tcp, udp;
};

// For the namespace of thread `tid`. It belongs to `cache`.
struct socket_table *socket_table_of(struct lookup_cache *cache, pid_t tid);
void socket_tables_free(struct socket_table *first); // Accepts NULL.

// The list is read once, at a cost that grows with the machine, and kept until it is forgotten.
const struct inet_sockets *socket_table_list(struct socket_table *table, int protocol);
void socket_table_forget(struct socket_table *table);
const struct inet_socket *inet_sockets_find(const struct inet_sockets *sockets, uint64_t inode);
// The socket that takes connections to `address`, which is one of this machine's. Or NULL.
const struct inet_socket *inet_sockets_find_listener(const struct inet_sockets *sockets,
						     struct endpoint address);
// Brings one TCP socket up to date, which is cheap. False if it has gone, or without sock_diag.
bool socket_table_refresh(struct socket_table *table, struct inet_socket *socket);
bool socket_table_find_unix(struct socket_table *table, uint32_t inode, struct unix_socket *out);

uint64_t socket_inode_of(const char *link); // 0 unless that is a link to a socket. Accepts NULL.
// `words` is an address of either kind, in network order.
struct endpoint endpoint_of(bool is_ipv6, const uint32_t *words, uint32_t port);
char *endpoint_format(struct endpoint endpoint);
// Whether this side made the connection. `sockets` is the list that it is in.
bool inet_socket_is_client(const struct inet_sockets *sockets, const struct inet_socket *socket);
bool inet_socket_sent_last(const struct inet_socket *socket);
// Parses a line of /proc/net/tcp, tcp6, udp or udp6.
bool inet_socket_parse(const char *line, struct inet_socket *out);
// Adds the times and totals from a struct tcp_info, after the state and queues have been set.
void inet_socket_add_info(struct inet_socket *socket, const void *bytes, size_t size);
