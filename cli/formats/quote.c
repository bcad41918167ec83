#include "cli/formats/quote.h"
#include "common/text.h"

void quote_json(FILE *file, const char *text)
{
	AUTO(free) char *printable = text_printable(text ? text : "");
	putc('"', file);
	for (const char *c = printable; *c; c++)
		if (strchr("\"\\<", *c))
			fprintf(file, *c == '<' ? "\\u%04x" : "\\%c", *c);
		else
			putc(*c, file);
	putc('"', file);
}

void quote_xml(FILE *file, const char *text)
{
	AUTO(free) char *printable = text_printable(text);
	for (const char *c = printable; *c; c++) {
		// U+FFFE and U+FFFF are valid UTF-8, but XML forbids them.
		if (text_starts_with(c, "\xef\xbf\xbe") || text_starts_with(c, "\xef\xbf\xbf")) {
			fputs("&#xfffd;", file);
			c += 2;
		} else if (strchr("<>&\"'", *c)) {
			fprintf(file, "&#%d;", *c);
		} else {
			putc(*c, file);
		}
	}
}
