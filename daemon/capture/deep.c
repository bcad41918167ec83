// perf copies at most 64 KB, from one stack. The rest can be read from memory, but only while the
// thread runs on, and by then it may have returned from the calls that it was captured in. Joining
// the two would give a stack that never existed.
//
// So the rest is read before the capture and again after it, and a word that differs is handed on
// as zero. Variables that change do no harm that way, and where a return address changed, the
// unwinder stops and calls the stack cut.
//
// A thread that goes back and forth between two callers can change a word and change it back
// between the reads. It cannot do so every time, so a word that was once seen to change stays in
// doubt for many captures, and nothing is believed until it has been compared several times.
#include "daemon/capture/deep.h"
#include "common/alloc.h"
#include <string.h>

enum {
	WORD = sizeof(uint64_t),
	READS_AFTER = 2,
	ROUNDS_TO_BELIEVE = 8,
	ROUNDS_IN_DOUBT = 64,
	ROUNDS_UNNEEDED = 64,
};

void deep_clear(struct deep *deep)
{
	for (size_t i = 0; i < ARRAY_SIZE(deep->parts); i++) {
		free(deep->parts[i].before.bytes);
		free(deep->parts[i].doubts);
	}
	*deep = (struct deep){ 0 };
}

bool deep_prepare(struct deep *deep, struct target *target)
{
	if (deep->left && !--deep->left)
		deep_clear(deep);
	for (size_t i = 0; i < ARRAY_SIZE(deep->parts); i++)
		if (deep->parts[i].start)
			range_read(&deep->parts[i].before, target, deep->parts[i].start,
				   deep->bytes);
	deep->fresh = deep->left;
	return deep->fresh;
}

// Reads the part again, and blanks the words of `before` that are in doubt.
static void compare(struct deep_part *part, struct target *target, size_t bytes)
{
	const struct range *before = &part->before;
	if (!before->size)
		return;
	// Indexed by address, so that a word keeps its doubt when the part moves.
	size_t slots = bytes / WORD, first = before->start / WORD;
	if (!part->doubts)
		part->doubts = xcalloc(slots, 1);
	struct range after = { 0 };
	for (int pass = 0; pass < READS_AFTER; pass++) {
		range_read(&after, target, before->start, before->size);
		for (size_t at = 0; at < before->size; at += WORD)
			if (at >= after.size ||
			    memcmp(before->bytes + at, after.bytes + at, WORD) != 0)
				part->doubts[(first + at / WORD) % slots] = ROUNDS_IN_DOUBT;
	}
	free(after.bytes);
	for (size_t at = 0; at < before->size; at += WORD) {
		uint8_t *doubt = &part->doubts[(first + at / WORD) % slots];
		if (*doubt) {
			--*doubt;
			memset(before->bytes + at, 0, WORD);
		}
	}
	part->rounds++;
}

static bool append(struct range *range, const struct deep_part *part)
{
	const struct range *before = &part->before;
	uint64_t offset = range->start + range->size - before->start;
	if (part->rounds < ROUNDS_TO_BELIEVE || offset >= before->size)
		return false;
	size_t kept = range->size, added = before->size - offset;
	range_resize(range, kept + added);
	memcpy(range->bytes + kept, before->bytes + offset, added);
	range->reaches_end = before->reaches_end;
	return true;
}

bool deep_extend(struct deep *deep, struct target *target, const struct capture_plan *plan,
		 struct capture *capture)
{
	for (size_t i = 0; deep->fresh && i < ARRAY_SIZE(deep->parts); i++)
		compare(&deep->parts[i], target, deep->bytes);
	deep->fresh = false;

	struct range *second = &capture->ranges[1];
	if (!second->size)
		second->start = plan->second_start;
	size_t i = plan->second_start != 0;
	bool added = append(&capture->ranges[i], &deep->parts[i]);
	if (!added && plan->bytes > deep->bytes) {
		deep_clear(deep);
		deep->bytes = plan->bytes / WORD * WORD;
	}
	deep->parts[i].start = capture->ranges[i].start / WORD * WORD;
	deep->left = ROUNDS_UNNEEDED;
	return added;
}
