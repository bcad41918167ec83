// Where time goes, in the user's terms: their own line, and whom it waits for there.
//
//	report shop.py:39 -> postgres
#pragma once
#include "cli/query/catalog.h"

struct site {
	const struct frame *frame; // From stack_user_frame(). NULL for an event loop's connections.
	struct wait wait; // From wait_as_spent().
	const struct peer *peer; // NULL unless the wait counts, and its other end is known.
};

struct site site_of(const struct stack *stack, const struct state *state, struct wait spent);
// "report shop.py:39 -> postgres", "save shop.py:52 (lock: mutex)" or "render shop.py:60". Equal
// sites have equal labels, also after a restart. The caller frees these four.
char *site_label(struct site site);
char *site_describe(struct site site); // "lock in Store.Count store.go:21", for a wait.
// "postgres", or what peer_describe() gives if the program is not known.
char *peer_label(const struct peer *peer);
// "postgres 127.0.0.1:5432". On another machine, the name is the one that /etc/services has.
char *peer_describe(const struct peer *peer);

// The rules say which waits are trouble if they last. More than those are time spent: any wait for
// a reply, and any wait inside a request or a job.
struct wait wait_as_spent(struct wait wait, const struct stack *stack, const struct state *state);

// Whether the user wrote it, and it is no part of a runtime or a library.
bool frame_is_users(const struct frame *frame);
// The frame under which a wait is shown: the user's, if the stack has one.
const struct frame *stack_wait_frame(const struct stack *stack);
// Whether it ends in a function that the rules know as a wait.
bool stack_is_in_wait(const struct stack *stack);
// Whether it serves a request or runs a job.
bool stack_is_serving(const struct stack *stack);
// The innermost frame that the user wrote: outside the runtime and libraries, and in their
// interpreted language if the stack has one. Failing that, stack_own_frame().
const struct frame *stack_user_frame(const struct stack *stack);
size_t stack_user_index(const struct stack *stack);
