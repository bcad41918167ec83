// How well the stacks in a database are named: the facts behind `pmp doctor TARGET`.
#pragma once
#include "cli/query/source.h"
#include "common/check.h"

// Adds a check for each module on a stack, for cut stacks, and for each notice that pmpd left.
MUST_USE struct error *naming_check(const struct source *local, struct checks *checks);
