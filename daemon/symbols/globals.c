#include "daemon/symbols/globals.h"
#include "common/map.h"
#include "daemon/arch/instructions.h"
#include "daemon/symbols/scope.h"
#include <dwarf.h>
#include <fnmatch.h>
#include <sys/param.h>

enum {
	LONGEST_FUNCTION = 32 << 10, // It is decoded again for each address.
	MOST_GLOBALS = 16,
};

struct decoded {
	struct intervals loops; // Each runs from the target of a backward jump to the jump's end.
	struct intervals uses; // Instructions. The value is the fixed address that each uses.
};

static void decode(const struct image *image, const struct interval *function, struct decoded *out)
{
	uint8_t code[LONGEST_FUNCTION];
	uint64_t start = function->start, size = function->end - start;
	if (size > sizeof code || !image_read(image, start, code, size))
		return;
	struct decoder decoder = { 0 };
	for (uint64_t at = start, end; at < function->end; at = end) {
		struct instruction next = instructions_decode_next(&decoder, code + (at - start),
								   function->end - at, at);
		end = at + MAX(next.length, 1);
		if (next.flow != FLOW_CALL && next.target >= start && next.target <= at)
			intervals_add(&out->loops, next.target, end, 0);
		if (next.accessed)
			intervals_add(&out->uses, at, end, next.accessed);
	}
}

// Loops that overlap count as one, since a compiler moves a loop's rarer paths to behind it.
static struct interval loop_around(struct intervals *loops, uint64_t address)
{
	struct interval whole = { 0 };
	intervals_sort(loops);
	FOR_EACH(loop, loops) {
		if (loop->start < whole.end)
			whole.end = MAX(whole.end, loop->end);
		else if (loop->start <= address)
			whole = *loop;
	}
	return address < whole.end ? whole : (struct interval){ 0 };
}

// The others belong to the standard library, the compiler or Go's runtime.
static bool is_programmers(const char *symbol)
{
	static const char *const others[] = { "_[!ZR]*", "*@*",   "stdin",     "stdout",
					      "stderr",  "_ZSt*", "runtime.*", "*..*" };
	for (size_t i = 0; i < ARRAY_SIZE(others); i++)
		if (fnmatch(others[i], symbol, 0) == 0)
			return false;
	return true;
}

static void put_global(const char *name, const struct interval *variable, struct message *out)
{
	message_put_number(out, RECORD_GLOBAL);
	message_put_text(out, name);
	message_put_number(out, variable->end - variable->start);
	message_put_number(out, 1 + sizeof variable->start);
	message_put_bytes(out, &(uint8_t){ DW_OP_addr }, 1);
	message_put_number(out, variable->start);
}

void globals_put(struct symtab *symtab, const struct elf_file *module, uint64_t address,
		 struct message *out)
{
	const struct interval *function = symtab_function(symtab, address);
	struct image image;
	if (!function || !image_open(&image, module->fd))
		return;
	struct decoded decoded = { 0 };
	decode(&image, function, &decoded);
	image_close(&image);
	struct interval loop = loop_around(&decoded.loops, address);
	AUTO(map_clear) struct map listed = { 0 };
	FOR_EACH(use, &decoded.uses) {
		const char *name;
		const struct interval *variable = symtab_variable(symtab, use->value, &name);
		if (variable && use->start >= loop.start && use->end <= loop.end &&
		    listed.count < MOST_GLOBALS && is_programmers(name) &&
		    MAP_INSERT(&listed, variable->start))
			put_global(name, variable, out);
	}
	free(decoded.loops.items);
	free(decoded.uses.items);
}
