// Growing text or bytes. All zero is empty, and `text` is NULL until something is added.
#pragma once
#include "common/macros.h"

struct buffer {
	char *text; // A NUL follows it.
	size_t length, capacity;
};

void buffer_add(struct buffer *buffer, const void *bytes, size_t length);
void buffer_printf(struct buffer *buffer, const char *format, ...) PRINTF(2, 3);
// Also what `AUTO(buffer_clear) struct buffer` runs.
void buffer_clear_auto(struct buffer *buffer);
