#include "cli/formats/flame/excerpts.h"
#include "cli/formats/quote.h"
#include "cli/query/listing.h"
#include "common/text.h"
#include <fnmatch.h>

enum {
	LONGEST_EXCERPT = 200,
	MOST_FILES = 500,
};

static const double least_percent = 0.05;

// A page gets passed around, and a path is only the target's word: it must not name /etc/shadow.
static bool is_source(const struct listing *listing)
{
	static const char names[] =
		"*.@([chCsS]|cc|hh|[chit]pp|[ch]xx|tcc|inl|rs|go|zig|d|f90|java|"
		"kt|scala|clj|groovy|py?(x)|rb|erb|rake|ru|php|p[lm]|lua|jl|"
		"?([mc])[jt]s?(x)|?(ba)sh)";
	return !fnmatch(names, listing->path, FNM_EXTMATCH) ||
	       text_starts_with(listing_line(listing, 1) ?: "", "#!");
}

// A file that has changed since would show the wrong lines. A checkout is the user's word.
static struct listing *find_listing(const struct graph *graph, const char *path)
{
	const struct texts *folders = &graph->source_folders;
	const struct coverage *recorded = &graph->profiles[AFTER]->coverage;
	AUTO(listing_free)
	struct listing *listing = listing_find(path, folders->items, folders->count);
	if (!listing || !is_source(listing) ||
	    (text_equal(listing->path, path) && recorded->count &&
	     listing->modified_us > coverage_extent(recorded).until_us))
		return NULL;
	return TAKE(listing);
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
