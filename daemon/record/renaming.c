#include "daemon/record/renaming.h"
#include "daemon/record/naming.h"
#include "daemon/target/target.h"
#include <fcntl.h>
#include <semaphore.h>
#include <sys/param.h>
#include <sys/stat.h>

enum {
	MODULES_AT_ONCE = 128
}; // Each holds a descriptor.

void renamed_modules_clear(struct renamed_modules *modules)
{
	FOR_EACH(module, modules) {
		free(module->path);
		free(module->build_id);
		free(module->note);
	}
	free(modules->items);
}

static int64_t count_at_least(struct writer *writer, int64_t module, int quality)
{
	return writer_run(writer,
			  "SELECT count(*) FROM location WHERE module = ? AND symbol_quality >= ?",
			  "id", module, quality);
}

static struct error *list_modules(struct writer *writer, struct renamed_modules *out)
{
	writer_begin(writer);
	sqlite3_stmt *rows = writer_query(
		writer,
		"SELECT id, path, build_id, owner_uid FROM module WHERE is_elf AND EXISTS"
		" (SELECT 1 FROM location l WHERE l.module = module.id AND l.symbol_quality < ?)"
		" ORDER BY path",
		"d", SYMBOLS_LINES);
	while (writer_next(writer, rows))
		PUSH(out, { sqlite3_column_int64(rows, 0), xstrdup(sql_text(rows, 1)),
			    xstrdup(sql_text(rows, 2)), (uid_t)sqlite3_column_int64(rows, 3) });
	FOR_EACH(module, out)
		for (int quality = SYMBOLS_NONE; quality <= SYMBOLS_LINES; quality++)
			module->addresses_at[quality] = count_at_least(writer, module->id, quality);
	return writer_commit(writer);
}

static struct error *read_outcomes(struct writer *writer, struct renamed_modules *modules)
{
	writer_begin(writer);
	FOR_EACH(module, modules) {
		sqlite3_stmt *rows =
			writer_query(writer, "SELECT symbol_quality, note FROM module WHERE id = ?",
				     "i", module->id);
		while (writer_next(writer, rows)) {
			module->quality = MIN(MAX(sqlite3_column_int(rows, 0), 0), SYMBOLS_LINES);
			module->note = xstrdup(sql_text(rows, 1));
		}
		module->improved = count_at_least(writer, module->id, module->quality) -
				   module->addresses_at[module->quality];
	}
	return writer_commit(writer);
}

// The path comes from a database, perhaps another machine's, and anyone can forge a build-id. The
// worker checks that this is the same build.
static int open_if_trusted(const char *path, uid_t owner)
{
	AUTO(close) int handle = *path == '/' ? open(path, O_PATH | O_CLOEXEC) : -1;
	struct stat file;
	if (handle < 0 || fstat(handle, &file) < 0 || !S_ISREG(file.st_mode))
		return -1;
	if (file.st_uid != owner && file.st_uid != 0 && file.st_uid != geteuid())
		return -1;
	return target_reopen(handle);
}

static void wake(void *answered)
{
	sem_post(answered);
}

static struct error *name_some(struct writer *writer, struct naming *naming, sem_t *answered,
			       const struct renamed_module *first, size_t count)
{
	for (const struct renamed_module *old = first; old < first + count; old++) {
		AUTO(module_unref)
		struct module *module = module_recalled(old->build_id, old->owner, old->path,
							open_if_trusted(old->path, old->owner));
		naming_meet(naming, module);
	}
	for (;; sem_wait(answered)) {
		writer_begin(writer);
		naming_advance(naming);
		struct error *err = writer_commit(writer);
		if (err)
			return err;
		naming_committed(naming);
		if (!naming_is_waiting(naming))
			return NULL;
	}
}

struct error *renaming_run(const char *database, const struct symbolizer_options *options,
			   struct renamed_modules *out)
{
	AUTO(writer_close) struct writer *writer = NULL;
	struct lookups *lookups = NULL;
	sem_t answered;
	sem_init(&answered, 0, 0);
	struct error *err = writer_open(database, &writer);
	err = err ? err : list_modules(writer, out);
	err = err ? err : lookups_start(options, wake, &answered, &lookups);
	struct naming *naming = naming_new(writer, lookups);
	for (size_t done = 0; !err && done < out->count; done += MODULES_AT_ONCE)
		err = name_some(writer, naming, &answered, out->items + done,
				MIN(out->count - done, MODULES_AT_ONCE));
	lookups_stop(lookups);
	naming_free(naming);
	sem_destroy(&answered);
	return err ? err : read_outcomes(writer, out);
}
