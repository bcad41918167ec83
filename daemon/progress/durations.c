#include "daemon/progress/durations.h"
#include "common/clock.h"
#include "common/hash.h"

// Below a second there are many, and the rate of sampling blurs them, so the bars are coarse. Above
// it they have to tell a wait that always ends at 50 s from hangs of any length.
static int64_t round_up_us(int64_t length_us)
{
	static const int tenths[] = { 10, 12, 15, 20, 25, 30, 40, 50, 60, 80 };
	for (int64_t tenth_us = MILLISECOND_US / 10;; tenth_us *= 10) {
		for (size_t i = 0; i < ARRAY_SIZE(tenths); i++) {
			int64_t under_us = tenths[i] * tenth_us;
			bool is_coarse = tenths[i] == 10 || tenths[i] == 20 || tenths[i] == 50;
			if (under_us > length_us && (is_coarse || under_us > SECOND_US))
				return under_us;
		}
	}
}

// A new one has no stack yet.
static struct duration_bar *count(struct durations *durations, uint64_t hash,
				  struct duration_bar more)
{
	uint64_t key = hash_word(hash_word(hash, more.is_wait), more.under_us);
	struct duration_bar *bar = MAP_GET(&durations->bars, key, struct duration_bar);
	*bar = (struct duration_bar){ bar->stack, more.is_wait, more.under_us,
				      bar->count + more.count, bar->total_us + more.total_us };
	return bar;
}

static uint64_t hash_place(const struct place *place)
{
	return hash_word(place->module->hash, place->address);
}

static struct duration_bar one(bool is_wait, struct length length)
{
	return (struct duration_bar){ NULL, is_wait, round_up_us(length.most_us), 1,
				      length.measured_us };
}

void durations_add_call(struct durations *durations, const struct place *place,
			struct length length)
{
	struct duration_bar *bar = count(durations, hash_place(place), one(false, length));
	bar->stack = bar->stack ?: stack_new(place, 1, true);
}

void durations_add_wait(struct durations *durations, const struct stack *stack,
			struct length length)
{
	struct duration_bar *bar = count(durations, stack->hash, one(true, length));
	bar->stack = bar->stack ?: stack_ref(stack);
}

void durations_move(struct durations *to, struct durations *from)
{
	MAP_EACH(struct duration_bar, old, &from->bars) {
		uint64_t hash = old->is_wait ? old->stack->hash : hash_place(old->stack->places);
		struct duration_bar *bar = count(to, hash, *old);
		bar->stack = bar->stack ?: stack_ref(old->stack);
	}
	durations_clear(from);
}

void durations_clear(struct durations *durations)
{
	MAP_EACH(struct duration_bar, bar, &durations->bars)
		stack_unref(bar->stack);
	map_clear(&durations->bars);
}
