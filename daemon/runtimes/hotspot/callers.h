// Judging whether what the stack or the registers hold is the way back to a Java caller.
#pragma once
#include "daemon/runtimes/hotspot/shape.h"
#include "daemon/runtimes/hotspot/slots.h"
#include "daemon/unwind/walk.h"

enum {
	MOST_PUSHED = 4096, // All the vector registers fit.
	MOST_LOCALS_BYTES = 1 << 16,
};

// These two give 0 if the copy does not have the word, and then ask for a longer one.
uint64_t callers_word(struct walk *walk, uint64_t address);
uint64_t callers_return(struct walk *walk, uint64_t slot);
// 0 if the machine has none, or the last frame has made a call.
uint64_t callers_link_register(const struct walk *walk);
// The method of the interpreted frame at `fp`, or NULL if that is no such frame.
struct method *callers_method_at(struct jvm *jvm, const struct capture *capture, uint64_t fp);
// Whether a Java call could return to `pc` with these registers.
bool callers_could_be(struct jvm *jvm, struct walk *walk, uint64_t pc, uint64_t sp, uint64_t fp);

// The rest is about the walk's last frame.

uint64_t callers_return_by_shape(struct walk *walk, struct shape shape);
// Sets *rule, and returns the blob that it leads to or NULL.
const struct blob *callers_by_shape(struct jvm *jvm, struct walk *walk, struct shape shape,
				    struct rule *rule);
// Takes the smallest frame that has a Java caller, from `shape` to one that is `more` bytes larger.
bool callers_search(struct jvm *jvm, struct walk *walk, struct shape shape, uint64_t more,
		    struct rule *rule);
// For code that has no frame and looks for an exception's handler. It pushes the return address
// with one other word, and may push two more to make a call.
bool callers_find_pushed(struct jvm *jvm, struct walk *walk, struct rule *rule);
