// A profile summed by one thing: the rows of `pmp top`.
#pragma once
#include "cli/query/profile.h"

enum grouping {
	BY_FUNCTION,
	BY_LINE,
	BY_MODULE,
	BY_THREAD,
	BY_PROCESS,
	BY_WAIT,
	BY_STACK,
	BY_HOST,
	BY_PEER,
	BY_SITE,
	BY_UNIT, // These three are in the order of enum owner_kind.
	BY_CONTAINER,
	BY_NAME,
	// A function for the time that it runs, and for a wait the user's line that made it. The
	// row of a wait has no frame.
	BY_PLACE,
	GROUPING_COUNT,
};
extern const char *const grouping_names[GROUPING_COUNT];
#define GROUPING_CHOICES                                                                           \
	"function|line|module|thread|process|wait|stack|host|peer|site|unit|container|name|place"

enum order {
	ORDER_SELF,
	ORDER_TOTAL,
	ORDER_COUNT,
};
extern const char *const order_names[ORDER_COUNT];

struct rank {
	// The heaviest sample, which stands for the thread, process, wait or stack of the row.
	const struct sample *sample;
	const struct frame *frame; // Stands for its function, line or module; else NULL.
	double self_us; // Where it is the innermost frame.
	double total_us; // Where it is anywhere in the stack, once however often it recurs.
	double self_n;
	const struct sample *counted; // Private.
};

struct ranking {
	const struct profile *profile;
	enum grouping by;
	VEC(struct rank) rows; // Heaviest first.
};

struct ranking *ranking_new(const struct profile *profile, enum grouping by, enum order order);
void ranking_free(struct ranking *ranking); // Accepts NULL.
DEFINE_AUTO(struct ranking *, ranking_free)

// What a row is called, without ids or addresses, so that it holds across a restart. `frame` is
// the row's, and may be NULL. The caller frees it.
char *ranking_label(enum grouping by, const struct sample *sample, const struct frame *frame);

static inline bool grouping_is_by_owner(enum grouping by)
{
	return by >= BY_UNIT && by <= BY_NAME;
}

static inline enum owner_kind grouping_owner(enum grouping by)
{
	return (enum owner_kind)(by - BY_UNIT);
}

static inline bool grouping_needs_threads(enum grouping by)
{
	return by == BY_THREAD || by == BY_PROCESS || by == BY_HOST || grouping_is_by_owner(by);
}

// Whether rows are parts of stacks, so that self and total differ.
static inline bool grouping_is_by_frame(enum grouping by)
{
	return by == BY_PLACE || by == BY_FUNCTION || by == BY_LINE || by == BY_MODULE;
}
