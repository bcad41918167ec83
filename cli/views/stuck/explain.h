// Reason codes and their arguments, in English. The text is raw, and has no full stops.
#pragma once
#include "cli/verdict/assessment.h"
#include <argz.h>
#include <stdio.h>

// Strings that follow one another in memory. Release them with free(text).
struct sentences {
	char *text;
	size_t size;
};

#define FOR_EACH_SENTENCE(sentence, sentences)                                                     \
	for (const char *sentence = NULL;                                                          \
	     (sentence = argz_next((sentences)->text, (sentences)->size, sentence));)

// What its verdict rests on and whom it waits for. If it is stuck, the last says what to do next.
struct sentences explain_finding(const struct finding *finding);
// That last part, without its label, for one that is stuck. The caller frees it.
char *explain_next_step(const struct finding *finding);
// The part about the other ends of its wait, and the locks that it holds. A NUL ends each sentence.
void explain_ends(FILE *out, const struct finding *finding);
// The same for the part about a task's own wait or call.
void explain_task(FILE *out, const struct finding *finding);
// The same for a finding from other tools' dumps, its next step, and the answer if there is none.
void explain_dump(FILE *out, const struct finding *finding);
char *explain_dump_step(const struct finding *finding);
void explain_dump_answer(FILE *out, const struct assessment *assessment);
// What follows "CRITICAL: " and the like. The caller frees it.
char *explain_answer(const struct assessment *assessment);
// What a target with no finding is doing, in a line or two; or NULL. The caller frees it.
char *explain_calm(const struct assessment *assessment);

#define NEXT_STEP_LABEL "next: "

// What follows the label if `sentence` is a next step, or else NULL.
static inline const char *next_step_in(const char *sentence)
{
	return text_starts_with(sentence, NEXT_STEP_LABEL) ? sentence + strlen(NEXT_STEP_LABEL)
							   : NULL;
}

static inline const char *certainty(const struct finding *finding)
{
	return finding->observed ? "observed" : "suspected";
}

static inline const char *syscall_or_kernel(const struct state *state)
{
	return state->syscall ? state->syscall : "the kernel";
}

static inline const char *plural(size_t count)
{
	return count == 1 ? "" : "s";
}
