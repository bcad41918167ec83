// What is usual for the call or the wait that a finding is about.
#pragma once
#include "cli/query/history.h"
#include "cli/verdict/finding.h"

// Whether history can say anything about a finding like this.
bool usual_applies(const struct finding *finding);
// All zero if it has too little.
struct usual usual_find(const struct history *history, const struct finding *finding);
// The part of that which the numbers alone decide.
struct usual usual_summarize(const struct histogram *histogram);

// It is no older than such calls or waits get, so it is no finding.
static inline bool usual_excuses(const struct subject *subject)
{
	const struct usual *usual = &subject->usual;
	return usual->limit_us && subject->at_us - usual->since_us <= usual->limit_us;
}
