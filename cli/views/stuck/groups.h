// Findings that are shown together. Private to this folder.
#pragma once
#include "cli/verdict/assessment.h"
#include "common/map.h"

typedef uint64_t group_key(const struct finding *finding);

// A map of `struct selection`s: those with equal keys, in the order in which each first appears.
struct map groups_by(const struct selection *findings, group_key *key);
void groups_add(struct map *groups, uint64_t key, const struct finding *finding);
// Also what `AUTO(groups_clear) struct map` runs.
void groups_clear_auto(struct map *groups);

// Equal for the same verdict at the same place in the same program.
uint64_t group_key_place(const struct finding *finding);
// The one that began first.
const struct finding *group_oldest(const struct selection *group);
// Equal for the same verdict in the same functions, in any process, release or host.
uint64_t group_key_bug(const struct finding *finding);
