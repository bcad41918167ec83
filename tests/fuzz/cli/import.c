// The dumps and profiles of other tools.
#include "cli/formats/import/import.h"
#include "tests/fuzz/fuzz.h"

enum {
	FILES_PER_DATABASE = 100 // Making one costs far more than reading a file.
};

static void import(const struct input *input, enum import_format format)
{
	static struct builder *builder;
	static unsigned files;
	if (!builder && builder_new(&builder))
		abort();
	if (!import_read(input, &(struct import_options){ format }, builder).format)
		import_diagnose(input);
	if (++files % FILES_PER_DATABASE)
		return;
	// Whatever the dumps say, the facts that are made of them have to fit the schema.
	if (builder_finish(builder, &(sqlite3 *){ NULL }))
		abort();
	builder_free(TAKE(builder));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO(fuzz_remove) char *path = fuzz_path(data, size);
	AUTO(input_free) struct input *input = NULL;
	error_free(input_load(path, &input));
	// The size picks the format, so that a plain dump is a seed. Half the time it is detected.
	size_t format = size % (2 * (size_t)IMPORT_FORMAT_COUNT);
	if (input)
		import(input, format < IMPORT_FORMAT_COUNT ? format : IMPORT_AUTO);
	return 0;
}
