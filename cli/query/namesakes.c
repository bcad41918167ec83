#include "cli/query/namesakes.h"
#include "common/map.h"
#include "common/text.h"

enum {
	MOST_CATALOGS = 2,
	MOST_FOLDERS = 32,
};

// What has one text, be that the ending of a path or a name.
struct bearers {
	const void *first[MOST_CATALOGS];
	bool is_shared;
};

static struct bearers *find(struct map *map, const char *text)
{
	return map_get(map, text, strlen(text), sizeof(struct bearers));
}

static void add(struct map *map, const char *text, size_t side, const void *bearer)
{
	struct bearers *bearers = find(map, text);
	bearers->is_shared |= bearers->first[side] && bearers->first[side] != bearer;
	bearers->first[side] = bearers->first[side] ?: bearer;
}

// The ending with one more folder in it. The whole path is the last, and then NULL.
static const char *lengthen(const char *path, const char *ending)
{
	const char *slash = ending > path ? memrchr(path, '/', ending - 1 - path) : NULL;
	return slash ? slash + 1 : ending > path ? path : NULL;
}

static void add_endings(struct map *endings, const char *path, size_t side)
{
	const char *ending = basename(path);
	for (int i = 0; ending && i < MOST_FOLDERS; i++, ending = lengthen(path, ending))
		add(endings, ending, side, path);
}

static const char *shortest_ending(struct map *endings, const char *path)
{
	const char *ending = path ? basename(path) : NULL;
	for (int i = 1; ending && ending > path && find(endings, ending)->is_shared; i++)
		ending = i < MOST_FOLDERS ? lengthen(path, ending) : path;
	return ending;
}

// With one on each side they are the same function, unless both have files and those differ.
static bool has_namesake(struct map *names, struct map *endings, const struct function *function)
{
	const struct bearers *bearers = find(names, function->name);
	const struct function *a = bearers->first[0], *b = bearers->first[1];
	return bearers->is_shared ||
	       (a && b && a->file && b->file &&
		!text_equal(shortest_ending(endings, a->file), shortest_ending(endings, b->file)));
}

void namesakes_label(struct catalog *catalog, struct catalog *other)
{
	struct catalog *sides[MOST_CATALOGS] = { catalog, other };
	AUTO(map_clear) struct map names = { 0 }, endings = { 0 }, files = { 0 };
	for (size_t side = 0; side < MOST_CATALOGS && sides[side]; side++) {
		for (size_t i = 0; i < catalog_function_count(sides[side]); i++) {
			const struct function *function = catalog_function_at(sides[side], i);
			add(&names, function->name, side, function);
			if (function->file && MAP_INSERT(&files, function->file))
				add_endings(&endings, function->file, side);
		}
	}
	for (size_t side = 0; side < MOST_CATALOGS && sides[side]; side++) {
		for (size_t i = 0; i < catalog_function_count(sides[side]); i++) {
			const struct function *function = catalog_function_at(sides[side], i);
			const char *file = shortest_ending(&endings, function->file);
			const char *place = file ?: function->module;
			AUTO(free) char *label = NULL;
			if (place && has_namesake(&names, &endings, function))
				label = xasprintf("%s (%s)", function->name, place);
			catalog_label(sides[side], i, label, file);
		}
	}
}
