#include "daemon/elf/intervals.h"
#include <sys/param.h>

void intervals_add(struct intervals *intervals, uint64_t start, uint64_t end, uint64_t value)
{
	if (start < end)
		PUSH(intervals, { start, end, value });
}

static int compare(const void *left, const void *right)
{
	const struct interval *a = left, *b = right;
	if (a->start != b->start)
		return a->start < b->start ? -1 : 1;
	return (a->value < b->value) - (a->value > b->value);
}

void intervals_sort(struct intervals *intervals)
{
	if (intervals->count)
		qsort(intervals->items, intervals->count, sizeof *intervals->items, compare);
	uint64_t reach = 0;
	FOR_EACH(interval, intervals)
		interval->reach = reach = MAX(reach, interval->end);
}

const struct interval *intervals_preceding(const struct intervals *intervals, uint64_t address)
{
	size_t low = 0, high = intervals->count;
	while (low < high) {
		size_t middle = low + (high - low) / 2;
		if (intervals->items[middle].start <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low ? &intervals->items[low - 1] : NULL;
}

const struct interval *intervals_find_next(const struct intervals *intervals,
					   const struct interval *found, uint64_t address)
{
	while (found > intervals->items && (--found)->reach > address)
		if (found->end > address)
			return found;
	return NULL;
}

const struct interval *intervals_find(const struct intervals *intervals, uint64_t address)
{
	const struct interval *last = intervals_preceding(intervals, address);
	return !last || last->end > address ? last : intervals_find_next(intervals, last, address);
}
