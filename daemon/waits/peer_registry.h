// What the processes of one pmpd share in finding their peers: a budget, the programs behind
// addresses, and who reports on a listening socket that several hold. Any thread may call it.
#pragma once
#include "daemon/target/state.h"

// Each of these gets a small share of a core.
enum peer_cost {
	COST_OF_WAITS,
	COST_OF_CONNECTIONS,
	COST_OF_NAMES,
	PEER_COST_COUNT,
};

struct peer_registry *peer_registry_new(void);
void peer_registry_free(struct peer_registry *registry);

// Adds the CPU time that the calling thread has used since `cpu_us`. Both return the time at which
// all that has been spent will have been earned.
int64_t peer_registry_charge(struct peer_registry *registry, enum peer_cost cost, int64_t cpu_us,
			     int64_t now_us);
int64_t peer_registry_paid_us(struct peer_registry *registry, enum peer_cost cost);

// Fills in the name of `peer` from whoever holds socket `inode`. Finding that takes a search of
// /proc, so it is remembered under `key`. Process `pid` is the one that waits.
void peer_registry_name(struct peer_registry *registry, uint64_t key, uint64_t inode, pid_t pid,
			int64_t now_us, struct peer *peer);

// Whether process `pid` is the one to report on this socket. It stays so while it keeps asking.
bool peer_registry_claim(struct peer_registry *registry, uint64_t inode, pid_t pid, int64_t now_us);
