#include "daemon/runtimes/readings.h"
#include <float.h>
#include <string.h>

void readings_clear(struct readings *readings)
{
	FOR_EACH(reading, readings) {
		free(reading->name);
		free(reading->inlined_at);
		free(reading->text);
	}
	free(readings->items);
	*readings = (struct readings){ 0 };
}

void readings_print_string(FILE *out, const void *bytes, size_t size, bool is_cut)
{
	static const char special[] = "\"\\\n\t\r", letters[] = "\"\\ntr";
	putc('"', out);
	for (const uint8_t *at = bytes; size--; at++) {
		const char *escaped = *at ? strchr(special, *at) : NULL;
		if (escaped)
			fprintf(out, "\\%c", letters[escaped - special]);
		else
			fprintf(out, *at < ' ' || *at == 0x7f ? "\\x%02x" : "%c", *at);
	}
	fputs(is_cut ? "\"..." : "\"", out);
}

void readings_print_real(FILE *out, double value, bool is_float)
{
	char text[40];
	for (int digits = is_float ? FLT_DIG : DBL_DIG; digits <= DBL_DECIMAL_DIG; digits++) {
		snprintf(text, sizeof text, "%.*g", digits, value);
		if ((is_float ? strtof(text, NULL) : strtod(text, NULL)) == value)
			break;
	}
	fprintf(out, text[strspn(text, "-0123456789")] ? "%s" : "%s.0", text);
}
