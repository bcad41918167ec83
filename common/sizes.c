#include "common/sizes.h"
#include "common/text.h"
#include <ctype.h>
#include <math.h>
#include <stdio.h>

static const char prefixes[] = "KMGT";

// 0 if there is no such unit.
static double unit_bytes(const char *unit)
{
	if (!*unit || strcasecmp(unit, "B") == 0)
		return 1;
	const char *prefix = strchr(prefixes, toupper((unsigned char)*unit));
	if (!prefix)
		return 0;
	double power = (double)(prefix - prefixes + 1);
	if (!unit[1] || strcasecmp(unit + 1, "i") == 0 || strcasecmp(unit + 1, "iB") == 0)
		return pow(1024, power);
	return strcasecmp(unit + 1, "B") == 0 ? pow(1000, power) : 0;
}

struct error *size_parse(const char *text, int64_t *out_bytes)
{
	double number;
	const char *rest = text_skip_number(text + strspn(text, " \t"), &number);
	double unit = rest ? unit_bytes(rest) : 0;
	if (unit == 0 || number * unit >= 0x1p62)
		return error_remedy(error_usage("bad size '%s'", text),
				    "Write it like 500M, 2G or 1.5GiB.");
	*out_bytes = (int64_t)(number * unit);
	return NULL;
}

struct size_text size_format(int64_t bytes)
{
	struct size_text out;
	double number = (double)bytes / KIB;
	const char *prefix = prefixes;
	for (; number >= KIB && prefix[1]; prefix++)
		number /= KIB;
	if (bytes < KIB)
		snprintf(out.text, sizeof out.text, "%d B", (int)bytes);
	else
		snprintf(out.text, sizeof out.text, "%.1f %ciB", number, *prefix);
	return out;
}

struct size_text count_format(int64_t count)
{
	struct size_text digits, out = { "" };
	char *end = out.text;
	int length = snprintf(digits.text, sizeof digits.text, "%lld", (long long)count);
	for (int i = 0; i < length; i++) {
		if (i && (length - i) % 3 == 0)
			*end++ = ',';
		*end++ = digits.text[i];
	}
	return out;
}
