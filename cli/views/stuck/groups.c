#include "cli/views/stuck/groups.h"
#include "common/hash.h"
#include <ctype.h>

void groups_add(struct map *groups, uint64_t key, const struct finding *finding)
{
	PUSH(MAP_GET(groups, key, struct selection), finding);
}

struct map groups_by(const struct selection *findings, group_key *key_of)
{
	struct map groups = { 0 };
	FOR_EACH(finding, findings)
		groups_add(&groups, key_of(*finding), *finding);
	return groups;
}

void groups_clear_auto(struct map *groups)
{
	MAP_EACH(struct selection, group, groups)
		free(group->items);
	map_clear(groups);
}

uint64_t group_key_place(const struct finding *finding)
{
	// A running thread is on another line in each sample.
	bool by_line = finding->subject->wait.activity != ACTIVITY_RUNNING;
	uint64_t key = HASH(finding->verdict, finding->observed,
			    (uintptr_t)finding->subject->thread->process->name);
	// One line can wait in several ways, when it calls into a library.
	if (by_line && finding->subject->state->syscall)
		key = hash_text(key, finding->subject->state->syscall);
	if (finding->verdict == VERDICT_BLOCKED)
		key = hash_text(key, finding->subject->state->peer.address);
	// Titles tell "idle" from "idle in transaction", but ports and counters tell nothing.
	for (const char *at = finding->subject->title; at && *at; at++)
		key = isdigit((unsigned char)*at) ? key : hash_word(key, (unsigned char)*at);
	// Without their values, the titles of all shells are alike. What they wait for is not.
	FOR_EACH(end, &finding->subject->ends)
		if (!end->tid && end->holder_name && end->kind != END_SOCKET_READ)
			key = hash_text(key, end->holder_name);
	for (size_t i = finding->blamed; i < finding->stack->depth; i++) {
		const struct frame *frame = finding->stack->frames[i];
		key = hash_word(key, frame->function->index);
		key = hash_word(key, by_line || i > finding->blamed ? frame->line : 0);
	}
	return key;
}

const struct finding *group_oldest(const struct selection *group)
{
	const struct finding *oldest = group->items[0];
	FOR_EACH(finding, group)
		if ((*finding)->window.since_us < oldest->window.since_us)
			oldest = *finding;
	return oldest;
}

uint64_t group_key_bug(const struct finding *finding)
{
	uint64_t key = HASH(finding->verdict);
	// Hosts may have the same file in different folders.
	for (size_t i = finding->blamed; i < finding->stack->depth; i++) {
		const struct function *function = finding->stack->frames[i]->function;
		key = hash_text(hash_text(key, function->short_name),
				basename(function->file ?: ""));
	}
	return key;
}
