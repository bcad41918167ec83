#include "cli/render/document.h"
#include "common/text.h"
#include "common/times.h"
#include <inttypes.h>
#include <math.h>
#include <stdio.h>

enum {
	DOCUMENT_VERSION = 1
};

void document_set(json_object *object, const char *key, json_object *value)
{
	json_object_object_add(object, key, value);
}

void document_append(json_object *array, json_object *value)
{
	json_object_array_add(array, value);
}

json_object *document_text(const char *text)
{
	AUTO(free) char *valid = text ? text_valid_utf8(text) : NULL;
	return valid ? json_object_new_string(valid) : NULL;
}

json_object *document_id(int64_t id)
{
	return id > 0 ? json_object_new_int64(id) : NULL;
}

json_object *document_number(double number)
{
	if (!isfinite(number))
		return NULL;
	AUTO(free) char *text = xasprintf("%.6f", number);
	for (char *last = text + strlen(text) - 1; *last == '0' && last[-1] != '.'; last--)
		*last = '\0';
	return json_object_new_double_s(number, text);
}

json_object *document_seconds(double us)
{
	return document_number(us / SECOND_US);
}

json_object *document_time(int64_t us)
{
	return us ? json_object_new_string(time_format_utc(us).text) : NULL;
}

json_object *document_window(struct window window)
{
	json_object *object = json_object_new_object();
	document_set(object, "since", document_time(window.since_us));
	document_set(object, "until", document_time(window.until_us));
	return object;
}

json_object *document_new(struct window window, const struct coverage *coverage)
{
	json_object *document = json_object_new_object();
	document_set(document, "version", json_object_new_int(DOCUMENT_VERSION));
	document_set(document, "window", document_window(window));
	document_set(document, "coverage_percent",
		     document_number(coverage_percent(coverage, window)));
	return document;
}

json_object *document_stack(const struct stack *stack)
{
	json_object *frames = json_object_new_array();
	for (size_t i = 0; i < stack->depth; i++) {
		const struct frame *frame = stack->frames[i];
		if (i + 1 == stack->depth && frame->function->kind == FUNCTION_CUT)
			break;
		char address[24];
		snprintf(address, sizeof address, "0x%" PRIx64, frame->address);
		json_object *object = json_object_new_object();
		document_set(object, "function", document_text(frame->function->name));
		document_set(object, "raw_function", document_text(frame->function->symbol));
		document_set(object, "module", document_text(frame->function->module));
		document_set(object, "file", document_text(frame->file));
		document_set(object, "line", document_id(frame->line));
		document_set(
			object, "address",
			document_text(frame->module && frame->module->is_elf ? address : NULL));
		document_set(object, "inlined", json_object_new_boolean(frame->inlined));
		document_append(frames, object);
	}
	return frames;
}

// json-c escapes the ASCII controls, but not the others that a terminal obeys.
void document_print(json_object *document)
{
	int flags =
		JSON_C_TO_STRING_NOSLASHESCAPE | JSON_C_TO_STRING_SPACED | JSON_C_TO_STRING_PRETTY;
	for (const char *at = json_object_to_json_string_ext(document, flags); *at;) {
		uint32_t point;
		size_t length = (unsigned char)*at >= 0x7f ? text_control_length(at, &point) : 0;
		if (length)
			printf("\\u%04x", point);
		else
			putchar_unlocked(*at);
		at += length ? length : 1;
	}
	putchar('\n');
}
