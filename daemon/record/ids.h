// The row ids of things in a batch. A thing that has no row yet gets one.
// Call these within a transaction. After a failure they return 0.
#pragma once
#include "daemon/record/batch.h"
#include "daemon/record/naming.h"

// The caller keeps both. `naming` hears of every module that a stack passes through.
// Release the result with free().
struct ids *ids_new(struct writer *writer, struct naming *naming);

const char *ids_boot(const struct ids *ids);
int64_t ids_process(struct ids *ids, const struct identity *process);
int64_t ids_thread(struct ids *ids, const struct thread_key *thread);
int64_t ids_state(struct ids *ids, const struct state *state);
int64_t ids_stack(struct ids *ids, const struct stack *stack);
int64_t ids_find_stack(struct ids *ids, const struct stack *stack); // 0 if it has no row.
// 0 for the place that marks frames left out.
int64_t ids_location(struct ids *ids, const struct place *place);
