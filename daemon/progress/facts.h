// Facts as pmpd holds them: with references to their stacks, and their own copies of their states.
#pragma once
#include "common/facts.h"
#include "daemon/target/state.h"
#include "daemon/unwind/stack.h"

// Makes `facts` the owner of what it has so far borrowed.
void facts_keep(struct facts *facts);
void facts_clear(struct facts *facts);
uint64_t facts_hash(const struct facts *facts);

// What an earlier pmpd knew about a thread when it stopped looking. Its stacks have only addresses.
struct earlier_thread {
	pid_t tid;
	uint64_t start_ticks;
	int64_t end_us;
	uint64_t cpu_ns, switches;
	int64_t io_bytes;
	bool has_facts;
	struct facts facts;
};

// Sorted by tid. All zero is empty.
struct earlier_threads {
	struct earlier_thread *items;
	size_t count, capacity;
};

// NULL unless it has facts.
const struct earlier_thread *earlier_threads_find(const struct earlier_threads *threads, pid_t tid,
						  uint64_t start_ticks);
void earlier_threads_clear(struct earlier_threads *threads);
