#include "cli/formats/import/dumps.h"
#include "cli/formats/import/import.h"
#include "cli/formats/import/scan.h"
#include "cli/query/local.h"
#include "common/sizes.h"
#include <errno.h>
#include <sys/stat.h>

static bool is_database(const char *path)
{
	AUTO(source_close) struct source *source = NULL;
	AUTO(error_free) struct error *err = local_open(path, &source);
	return !err;
}

static bool has_stacks(const char *path)
{
	AUTO(input_free) struct input *input = NULL;
	AUTO(builder_free) struct builder *builder = NULL;
	AUTO(error_free) struct error *err = input_load(path, &input) ?: builder_new(&builder);
	return !err && import_read(input, &(struct import_options){ 0 }, builder).dumps;
}

static bool is_named_like_dump(const char *word)
{
	return scan_matches("*.@(txt|log|out|json|dump|tdump|eml|folded)?(.gz)", word);
}

bool dumps_is_meant(const char *word)
{
	struct stat file;
	if (text_equal(word, "-"))
		return true;
	// With no such file, "math.log" is a function. If it can be run, "a.out" is a program.
	if (is_named_like_dump(word) &&
	    (stat(word, &file) ? errno != ENOENT : !(file.st_mode & S_IXUSR)))
		return true;
	if (!word[strspn(word, "0123456789")] || scan_suffix(word, ".db") || stat(word, &file))
		return false;
	if (strchr(word, '/') && (S_ISFIFO(file.st_mode) || S_ISCHR(file.st_mode)))
		return true;
	// A process may have the name of some file in this folder, such as its own script.
	return S_ISREG(file.st_mode) && !is_database(word) &&
	       ((strchr(word, '/') && !(file.st_mode & S_IXUSR)) ||
		(file.st_size < 16 * MIB && has_stacks(word)));
}

struct error *dumps_explain_miss(struct error *err, const struct selectors *targets)
{
	FOR_EACH(target, targets)
		if (err && target->kind == SELECT_NAME && is_named_like_dump(target->text) &&
		    access(target->text, F_OK))
			return error_wrap(err, "there is no file %s; as a process", target->text);
	return err;
}

struct error *dumps_open(const struct texts *paths, bool full_names, struct source **out)
{
	AUTO(builder_free) struct builder *builder = NULL;
	struct import_options options = { .full_names = full_names };
	struct error *err = builder_new(&builder);
	for (size_t i = 0; i < paths->count && !err; i++) {
		AUTO(input_free) struct input *input = NULL;
		err = input_load(paths->items[i], &input);
		if (!err && !import_read(input, &options, builder).format)
			err = error_remedy(error_new("found no stacks in %s", input->name), "%s",
					   import_diagnose(input));
	}
	sqlite3 *db = NULL;
	err = err ?: builder_finish(builder, &db);
	if (err)
		return err;
	const char *first = text_equal(paths->items[0], "-") ? "standard input" : paths->items[0];
	AUTO(free) char *several = xasprintf("%s and %zu more", first, paths->count - 1);
	*out = local_adopt(builder_take(builder), paths->count > 1 ? several : first);
	return NULL;
}
