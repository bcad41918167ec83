// Works out the frame pointer of a sleeping thread, for which the kernel shows only SP and PC.
#pragma once
#include "daemon/unwind/walk.h"

// Sets it for the walk's last frame. False if there is no single answer that checks out.
bool frame_pointer_recover(struct walk *walk);
// `code` runs from the start of a function that keeps a frame pointer to a point in it. Returns how
// far SP is below the frame pointer there, with the arguments pushed since the last branch or call.
// That is SIZE_UNKNOWN if the prologue does not say, or if the function moves SP by an amount that
// it computes.
long frame_pointer_distance(const uint8_t *code, size_t size);
