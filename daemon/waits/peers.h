// Whom one process's waits are for, however short they are. The resolver's answers come too late
// for that, so this works on the sampler's thread, within a budget, and remembers each socket.
// It belongs to one thread at a time, and may block.
#pragma once
#include "common/map.h"
#include "daemon/waits/peer_registry.h"
#include "daemon/waits/socket_table.h"

// Set `registry` and `pid`. The rest begins as zero, and is private to this folder.
struct peers {
	struct peer_registry *registry;
	pid_t pid;

	const struct stack *event_loop; // Where a thread last waited for many things, or NULL.
	struct map sockets; // By inode.
	struct map sites; // The peer that each stack last waited for.
	struct map awaited; // The addresses that a thread or a task has waited on by itself.
	struct map named; // The addresses and paths that have been given out.
	struct lookup_cache cache;
	int64_t used_us, cleared_us; // The first is of the cache.
};

void peers_clear(struct peers *peers);
// Call it after each tick.
void peers_expire(struct peers *peers, int64_t now_us);

// For a thread that sleeps in `call` with `stack`, and whose state has been read.
struct peer peers_of_call(struct peers *peers, pid_t tid, const struct proc_syscall *call,
			  const struct state *state, const struct stack *stack, int64_t now_us);
// For a task that waits on descriptor `fd`. `tid` is any live thread.
struct peer peers_of_descriptor(struct peers *peers, pid_t tid, int fd, const struct stack *stack,
				int64_t now_us);

// For connections.c.

struct socket_table *peers_table(struct peers *peers, pid_t tid, int64_t now_us);
// Of a socket that this process connected, which is in the table's list.
struct peer peers_of_inet(struct peers *peers, struct socket_table *table,
			  const struct inet_socket *socket, int64_t now_us);
// The address is "" unless this process connected it.
struct peer peers_of_unix(struct peers *peers, struct socket_table *table,
			  const struct unix_socket *socket, int64_t now_us);
// The socket that listens at the other end, if that is on this machine. Or NULL.
const struct inet_socket *peers_find_server(const struct socket_table *table,
					    const struct inet_socket *client);
// Whether it is connecting, or has sent what may be a request and has had nothing since.
bool peers_may_be_asking(const struct inet_socket *socket);
void peer_set_address(struct peer *peer, const char *address);
