#include "daemon/record/naming.h"
#include "common/clock.h"
#include "common/log.h"
#include "common/map.h"

#define RETRY_DELAY_US (400 * MILLISECOND_US)

enum {
	ADDRESSES_PER_LOOKUP = 2048,
	MAX_KNOWN_MODULES = 8192,
};

struct known_module {
	// A reference, only while there is work: it keeps the file open, and its disk space in use.
	struct module *module;
	int quality; // Of the latest answer, or -1 before the first.
	bool wanted, asked, uncommitted;
	bool may_improve; // Its debug file is being downloaded.
};

struct naming {
	struct writer *writer;
	struct lookups *lookups;
	struct map known; // By their hash.
	VEC(struct known_module *) working; // Those that have a `module`.
	struct map held; // Hashes too.
	bool warned;
};

struct naming *naming_new(struct writer *writer, struct lookups *lookups)
{
	struct naming *naming = NEW(struct naming);
	naming->writer = writer;
	naming->lookups = lookups;
	return naming;
}

void naming_free(struct naming *naming)
{
	if (!naming)
		return;
	FOR_EACH(known, &naming->working)
		module_unref((*known)->module);
	free(naming->working.items);
	map_clear(&naming->known);
	map_clear(&naming->held);
	free(naming);
}

static void want(struct naming *naming, struct module *module)
{
	if (MAP_FIND(&naming->held, module->hash))
		return;
	struct known_module *known = MAP_FIND(&naming->known, module->hash);
	if (!known) {
		known = MAP_ADD(&naming->known, module->hash, struct known_module);
		known->quality = -1;
	}
	if (!known->module) {
		known->module = module_ref(module);
		PUSH(&naming->working, known);
	}
	known->wanted = true;
}

void naming_meet(struct naming *naming, struct module *module)
{
	if (module && module->is_elf && !MAP_FIND(&naming->known, module->hash))
		want(naming, module);
}

static void store_symbol(struct writer *writer, int64_t module, int64_t location,
			 const struct symbol *symbol)
{
	int64_t function = writer_insert(
		writer,
		"SELECT id FROM function"
		" WHERE module = ? AND raw_name = ? AND file = ? AND start = ?",
		"INSERT INTO function(module, raw_name, file, start) VALUES(?, ?, ?, ?)", "issi",
		module, symbol->raw_name, symbol->defined_in, symbol->start);
	writer_run(writer,
		   "INSERT OR REPLACE INTO symbol(location, inline_depth, function, file, line)"
		   " VALUES(?, ?, ?, ?, ?)",
		   "idisn", location, symbol->inline_depth, function, symbol->file,
		   (int64_t)symbol->line);
}

static void set_quality(struct writer *writer, int64_t location, enum symbol_quality quality)
{
	writer_run(writer, "UPDATE location SET symbol_quality = ? WHERE id = ?", "di", quality,
		   location);
}

void naming_add(struct naming *naming, const struct place *place, int64_t module_id,
		int64_t location_id)
{
	const struct label *label = place->label;
	if (!label && place->module->is_elf) {
		want(naming, place->module);
		if (MAP_FIND(&naming->held, place->module->hash))
			writer_run(naming->writer,
				   "UPDATE location SET symbol_quality = -2 WHERE id = ?", "i",
				   location_id);
		return;
	}
	struct symbol symbol = { .raw_name = "", .defined_in = "" };
	if (label) {
		symbol.raw_name = label->function;
		symbol.defined_in = label->file ? label->file : "";
		symbol.file = label->file;
		symbol.line = label->line;
	}
	store_symbol(naming->writer, module_id, location_id, &symbol);
	// No lookup could do better.
	set_quality(naming->writer, location_id, SYMBOLS_LINES);
}

static int64_t find_module(struct writer *writer, const struct module *module)
{
	return writer_run(writer, "SELECT id FROM module WHERE build_id = ? AND owner_uid = ?",
			  "si", module->build_id, (int64_t)module->owner);
}

void naming_hold(struct naming *naming, struct module *module)
{
	if (module && module->is_elf && !MAP_FIND(&naming->known, module->hash))
		MAP_INSERT(&naming->held, module->hash);
}

void naming_release(struct naming *naming, struct module *module)
{
	void *held = module ? MAP_FIND(&naming->held, module->hash) : NULL;
	if (!held)
		return;
	map_remove(&naming->held, held);
	writer_run(
		naming->writer,
		"UPDATE location SET symbol_quality = -1 WHERE module = ? AND symbol_quality = -2",
		"i", find_module(naming->writer, module));
	want(naming, module);
}

static void store_answer(struct writer *writer, const struct lookup *lookup)
{
	const struct symbols *symbols = lookup->symbols;
	int64_t module = find_module(writer, lookup->module), location = 0;
	FOR_EACH(symbol, symbols) {
		// The first symbol of an address decides whether it keeps the names that it has.
		if (symbol == symbols->items || symbol->address_index != symbol[-1].address_index) {
			uint64_t address = lookup->addresses.items[symbol->address_index];
			location = writer_run(
				writer,
				"SELECT id FROM location"
				" WHERE module = ? AND address = ? AND symbol_quality < ?",
				"iid", module, address, symbols->quality);
			set_quality(writer, location, symbols->quality);
			// A debug file alone knows less than its module about stubs and assembly.
			if (symbol->start == address && !symbol->file &&
			    writer_run(writer, "SELECT 1 FROM symbol WHERE location = ?", "i",
				       location))
				location = 0;
			writer_run(writer, "DELETE FROM symbol WHERE location = ?", "i", location);
		}
		if (location)
			store_symbol(writer, module, location, symbol);
	}
	writer_run(writer,
		   "UPDATE module SET symbol_quality = ?1, note = ?2"
		   " WHERE id = ?3 AND symbol_quality <= ?1",
		   "dsi", symbols->quality, symbols->note, module);
}

static void receive(struct naming *naming, struct lookup *lookup)
{
	struct known_module *known = MAP_FIND(&naming->known, lookup->module->hash);
	known->asked = known->may_improve = false;
	if (lookup->err) {
		if (!naming->warned)
			log_error(error_wrap(TAKE(lookup->err), "functions will lack names"));
		naming->warned = true;
		return;
	}
	store_answer(naming->writer, lookup);
	int quality = lookup->symbols->quality;
	known->wanted |=
		quality > known->quality || lookup->addresses.count == ADDRESSES_PER_LOOKUP;
	known->may_improve = lookup->symbols->may_improve;
	known->wanted |= known->may_improve;
	known->quality = quality;
	known->uncommitted = true;
}

static void add_addresses(struct writer *writer, struct lookup *lookup, int below_quality,
			  int limit)
{
	sqlite3_stmt *rows = writer_query(
		writer,
		"SELECT address FROM location WHERE module = ? AND symbol_quality < ? LIMIT ?",
		"idd", find_module(writer, lookup->module), below_quality, limit);
	while (writer_next(writer, rows))
		PUSH(&lookup->addresses, sqlite3_column_int64(rows, 0));
}

static void ask(struct naming *naming, struct known_module *known)
{
	AUTO(lookup_free) struct lookup *lookup = NEW(struct lookup);
	lookup->module = module_ref(known->module);
	bool first = known->quality < 0;
	add_addresses(naming->writer, lookup, first ? SYMBOLS_NONE : known->quality,
		      ADDRESSES_PER_LOOKUP);
	// One address is enough to learn whether there are better names now.
	if ((first || known->may_improve) && !lookup->addresses.count) {
		add_addresses(naming->writer, lookup, SYMBOLS_LINES, 1);
		lookup->not_before_us = first ? 0 : clock_us(CLOCK_MONOTONIC) + RETRY_DELAY_US;
	}
	known->wanted = false;
	known->uncommitted = true;
	known->asked = lookup->addresses.count;
	if (known->asked)
		lookups_ask(naming->lookups, TAKE(lookup));
}

void naming_advance(struct naming *naming)
{
	for (struct lookup *lookup; (lookup = lookups_take(naming->lookups)); lookup_free(lookup))
		receive(naming, lookup);
	FOR_EACH(known, &naming->working)
		if ((*known)->wanted && !(*known)->asked)
			ask(naming, *known);
}

void naming_rolled_back(struct naming *naming)
{
	FOR_EACH(known, &naming->working)
		(*known)->wanted |= (*known)->uncommitted;
}

void naming_committed(struct naming *naming)
{
	size_t kept = 0;
	FOR_EACH(known, &naming->working) {
		(*known)->uncommitted = false;
		if ((*known)->wanted || (*known)->asked)
			naming->working.items[kept++] = *known;
		else
			module_unref(TAKE((*known)->module));
	}
	naming->working.count = kept;
	if (!kept && naming->known.count > MAX_KNOWN_MODULES)
		map_clear(&naming->known);
}

bool naming_is_waiting(const struct naming *naming)
{
	return naming->working.count;
}
