#include "cli/formats/flame/excerpts.h"
#include "cli/formats/quote.h"
#include "cli/query/shared_listing.h"
#include "common/text.h"

enum {
	LONGEST_EXCERPT = 200,
	MOST_FILES = 500,
};

static const double least_percent = 0.05;

static struct listing *find_listing(const struct graph *graph, const char *path)
{
	return listing_find_to_share(path, graph->source_folders.items, graph->source_folders.count,
				     graph->profiles[AFTER]);
}

void excerpts_write(const struct graph *graph, FILE *file)
{
	AUTO(map_clear) struct map listings = { 0 };
	const char *comma = "";
	putc('{', file);
	MAP_EACH(struct graph_place, place, &graph->places) {
		const struct frame *frame = place->frame;
		if (graph->omits_source || !frame || !frame->file ||
		    profile_percent(graph->profiles[AFTER], place->weight_us) < least_percent)
			continue;
		struct listing **listing = MAP_FIND(&listings, frame->file);
		if (!listing && listings.count < MOST_FILES) {
			listing = MAP_ADD(&listings, frame->file, struct listing *);
			*listing = find_listing(graph, frame->file);
		}
		const char *line = listing ? listing_line(*listing, frame->line) : NULL;
		if (!line)
			continue;
		AUTO(free) char *text = text_cut(line + strspn(line, " "), LONGEST_EXCERPT);
		fprintf(file, "%s\"%u\":", comma, place->index);
		quote_json(file, text_trim(text));
		comma = ",\n";
	}
	putc('}', file);
	MAP_EACH(struct listing *, listing, &listings)
		listing_free(*listing);
}
