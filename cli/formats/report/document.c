#include "cli/formats/report/document.h"
#include "cli/formats/quote.h"

extern const char palette_css[], report_css[];

// The flame page inherits this policy, and is all that has a script.
static const char opening[] =
	"<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
	"<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
	"style-src 'unsafe-inline'; script-src 'unsafe-inline'\">\n"
	"<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n";

static void put_line(FILE *file, const struct line *line)
{
	static const char *const classes[STYLE_COUNT] = {
		[STYLE_PLAIN] = "",    [STYLE_BOLD] = "bold",       [STYLE_DIM] = "dim",
		[STYLE_RED] = "red",   [STYLE_GREEN] = "green",     [STYLE_YELLOW] = "yellow",
		[STYLE_BLUE] = "blue", [STYLE_MAGENTA] = "magenta", [STYLE_CYAN] = "cyan",
		[STYLE_ALERT] = "red",
	};
	FOR_EACH(piece, &line->pieces) {
		if (piece->style)
			fprintf(file, "<span class=\"%s\">", classes[piece->style]);
		quote_xml(file, piece->text);
		fputs(piece->style ? "</span>" : "", file);
	}
}

static void put_prose(FILE *file, const struct page *page)
{
	FOR_EACH(line, &page->lines) {
		fputs("<p>", file);
		put_line(file, line);
		fputs("</p>\n", file);
	}
}

static void put_text(FILE *file, const struct page *page)
{
	fputs("<pre tabindex=\"0\">", file);
	FOR_EACH(line, &page->lines) {
		put_line(file, line);
		putc('\n', file);
	}
	fputs("</pre>\n", file);
}

static void put_diagram(FILE *file, const struct diagram *diagram)
{
	const struct box *last = &diagram->boxes.items[diagram->boxes.count - 1];
	fputs("<div class=\"chain\">\n", file);
	FOR_EACH(box, &diagram->boxes) {
		if (last->arrow && box == diagram->boxes.items + diagram->cycle)
			fputs("<div class=\"cycle\">\n", file);
		fprintf(file, "<div class=\"box%s\">\n", box->is_stuck ? " stuck" : "");
		put_prose(file, box->text);
		fputs("</div>\n", file);
		if (!box->arrow)
			continue;
		fprintf(file, "<div class=\"%s\">waits for ", box == last ? "back" : "arrow");
		fputs(box == last ? "" : "<br>", file);
		quote_xml(file, box->arrow);
		fputs("</div>\n", file);
	}
	fputs(last->arrow ? "</div></div>\n" : "</div>\n", file);
}

static void put_graph(FILE *file, const struct graph *graph)
{
	AUTO(free) char *page = NULL;
	FILE *memory = open_memstream(&page, &(size_t){ 0 });
	if (!memory)
		abort();
	graph_write_html(graph, memory);
	fclose(memory);
	// quote_xml() is for names, and would not keep the page's newlines.
	fputs("<iframe title=\"Flame graph\" sandbox=\"allow-scripts\" srcdoc=\"", file);
	for (const char *c = page; *c; c++)
		if (strchr("&\"<", *c))
			fprintf(file, "&#%d;", *c);
		else
			putc(*c, file);
	fputs("\"></iframe>\n", file);
}

static bool has_lines(const struct page *page)
{
	return page && page->lines.count;
}

static bool is_shown(const struct report_section *section)
{
	return has_lines(section->prose) || has_lines(section->text) || section->graph;
}

static void put_section(FILE *file, const struct report_section *section)
{
	fprintf(file, "<section id=\"%s\">\n<h2>%s</h2>\n", section->id, section->title);
	if (section->prose)
		put_prose(file, section->prose);
	if (section->diagrams) {
		FOR_EACH(diagram, section->diagrams)
			put_diagram(file, diagram);
		if (section->diagrams->left_out)
			fprintf(file, "<p class=\"dim\">%zu more are only in the text.</p>\n",
				section->diagrams->left_out);
	}
	if (has_lines(section->text))
		put_text(file, section->text);
	if (section->graph)
		put_graph(file, section->graph);
	fputs("</section>\n", file);
}

void report_write_html(FILE *file, const char *title, const struct page *head,
		       const struct report_section *sections, size_t count)
{
	fprintf(file, "%s<title>", opening);
	quote_xml(file, title);
	fprintf(file, "</title>\n<style>\n%s%s</style>\n</head>\n<body>\n<header>\n<h1>",
		palette_css, report_css);
	quote_xml(file, title);
	fputs("</h1>\n", file);
	put_prose(file, head);
	fputs("</header>\n<nav>\n", file);
	for (size_t i = 0; i < count; i++)
		if (is_shown(&sections[i]))
			fprintf(file, "<a href=\"#%s\">%s</a>\n", sections[i].id,
				sections[i].title);
	fputs("</nav>\n<main>\n", file);
	for (size_t i = 0; i < count; i++)
		if (is_shown(&sections[i]))
			put_section(file, &sections[i]);
	fputs("</main>\n</body>\n</html>\n", file);
}
