#include "daemon/runtimes/labels.h"
#include "common/clock.h"

#define KEPT_US (10 * SECOND_US)
enum {
	MOST_LABELS = 16384
};

struct label *labels_find(struct labels *labels, uint64_t key, int64_t now_us)
{
	if (now_us - labels->cleared_us > KEPT_US || labels->by_key.count > MOST_LABELS) {
		labels_clear(labels);
		labels->cleared_us = now_us;
	}
	struct label **known = MAP_FIND(&labels->by_key, key);
	return known ? label_ref(*known) : NULL;
}

struct label *labels_add(struct labels *labels, uint64_t key, struct label *label)
{
	*MAP_ADD(&labels->by_key, key, struct label *) = label_ref(label);
	return label;
}

void labels_clear(struct labels *labels)
{
	MAP_EACH(struct label *, label, &labels->by_key)
		label_unref(*label);
	map_clear(&labels->by_key);
}
