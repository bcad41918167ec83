#include "cli/render/buffer.h"
#include "common/alloc.h"
#include <string.h>

void buffer_add(struct buffer *buffer, const void *bytes, size_t length)
{
	if (!buffer->text || buffer->length + length >= buffer->capacity) {
		buffer->capacity = 2 * (buffer->length + length) + 64;
		buffer->text = xreallocarray(buffer->text, buffer->capacity, 1);
	}
	*(char *)mempcpy(buffer->text + buffer->length, bytes, length) = '\0';
	buffer->length += length;
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
	va_list args;
	va_start(args, format);
	AUTO(free) char *text = xvasprintf(format, args);
	va_end(args);
	buffer_add(buffer, text, strlen(text));
}

void buffer_clear_auto(struct buffer *buffer)
{
	free(buffer->text);
	*buffer = (struct buffer){ 0 };
}
