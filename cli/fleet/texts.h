// Frames, stacks and states in the fleet. Each is a row of pmp_text, under a key that is the same
// on every host, and a stack's text lists the keys of its frames.
#pragma once
#include "cli/fleet/client.h"
#include "cli/query/catalog.h"
#include "common/map.h"

// Rows on their way out. All zero is empty.
struct outbox {
	struct buffer rows;
	struct map added; // Their keys.
	struct map frames; // The key of each, by its address: the catalogs must outlive the outbox.
};

int64_t outbox_add_state(struct outbox *outbox, const struct state *state);
// Better names replace poorer ones under the same `key`. If that is 0, the key is made from the
// names.
int64_t outbox_add_stack(struct outbox *outbox, const struct stack *stack, int64_t key);
void outbox_clear_auto(struct outbox *outbox);

// Keys to objects of a catalog: want them all, fetch once, then get them. Set `catalog` first.
struct inbox {
	struct catalog *catalog;
	struct map texts, objects;
	VEC(int64_t) wanted, stacks;
	VEC(char *) answers;
};

void inbox_want_stack(struct inbox *inbox, int64_t key);
bool inbox_want(struct inbox *inbox, int64_t key); // A state. Returns whether it is new.
MUST_USE struct error *inbox_fetch(struct inbox *inbox, struct client *client);
// What the fleet does not have is [lost], or unknown.
const struct stack *inbox_stack(struct inbox *inbox, int64_t key);
const struct state *inbox_state(struct inbox *inbox, int64_t key);
void inbox_clear_auto(struct inbox *inbox);
