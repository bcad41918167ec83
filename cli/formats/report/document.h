// One HTML file that needs no network, made of what the other reports draw.
#pragma once
#include "cli/formats/flame/flame_graph.h"
#include "cli/views/stuck/diagram.h"

// Of these parts, it shows those that are not NULL. One with nothing to show is left out.
struct report_section {
	const char *id, *title;
	const struct page *prose;
	const struct diagrams *diagrams;
	const struct page *text; // In columns, as on a terminal.
	const struct graph *graph;
};

void report_write_html(FILE *file, const char *title, const struct page *head,
		       const struct report_section *sections, size_t count);
