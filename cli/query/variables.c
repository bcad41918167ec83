#include "cli/query/variables.h"
#include "cli/query/local.h"
#include "cli/query/lookup.h"
#include "cli/query/names.h"
#include "common/text.h"
#include <ctype.h>

// The longest in the window first. A task has no thread of its own, and a tid below 0.
static const char select_calls[] =
	"SELECT stack, start_us, end_us, variables FROM variable_fact"
	" WHERE process = ?1 AND end_us > ?2 AND start_us < ?3 AND depth = ?4 AND (tid = ?5 OR ?5 "
	"< 0)"
	" AND json_valid(variables) ORDER BY min(end_us, ?3) - max(start_us, ?2) DESC LIMIT 64";

static const char select_variables[] =
	"SELECT json_extract(value, '$[0]'), ?2 + json_extract(value, '$[2]'),"
	" json_extract(value, '$[3]') AND ifnull(?2 + json_extract(value, '$[4]'), 0) < ?4,"
	" json_extract(value, '$[1]') = '*' FROM json_each(?1)"
	" WHERE type = 'array' AND json_extract(value, '$[1]') IN (?3, '*') LIMIT 256";

char *variables_inlined_at(const struct stack *stack, size_t index)
{
	char *lines = xstrdup("");
	for (; stack->frames[index]->inlined && index + 1 < stack->depth; index++) {
		AUTO(free) char *inner = lines;
		lines = xasprintf("%d/%s", stack->frames[index + 1]->line, inner);
	}
	return lines;
}

// Whether both have the same function at `depth`, called from the same place.
static bool is_same_call(const struct stack *a, const struct stack *b, size_t depth)
{
	size_t in_a = stack_index_at_depth(a, depth), in_b = stack_index_at_depth(b, depth);
	if (a->frames[in_a]->function != b->frames[in_b]->function ||
	    a->depth - in_a != b->depth - in_b)
		return false;
	while (++in_a < a->depth)
		if (a->frames[in_a] != b->frames[++in_b])
			return false;
	return true;
}

// What the source calls it, and DWARF too if it is a function's own: "calls" for calls.0,
// calls.lto_priv.0, main.calls and _ZZ4workvE5calls.
static char *name_of_global(const char *symbol)
{
	AUTO(free) char *whole = name_short(symbol);
	const char *name = whole;
	for (char *rest = whole, *part; (part = strsep(&rest, ".:"));)
		if (*part && !isdigit((unsigned char)*part) &&
		    text_position(part, "lto_priv|llvm") < 0)
			name = part;
	return xstrdup(name);
}

// Of several with one name, in different blocks, it is enough that one changes.
static void add_variable(struct variables *out, struct variable variable)
{
	FOR_EACH(known, out) {
		if (known->name == variable.name) {
			known->changes |= variable.changes;
			return;
		}
	}
	if (variable.name)
		PUSH(out, variable);
}

struct error *variables_load(const struct source *local, struct catalog *catalog,
			     const struct subject *subject, const struct stack *stack, size_t index,
			     struct window window, struct variables *out)
{
	sqlite3 *db = local_db(local);
	size_t depth = stack_depth_of(stack, index);
	AUTO(free) char *inlined_at = variables_inlined_at(stack, index);
	AUTO(lookup_free) struct lookup *lookup = NULL;
	AUTO(sqlite3_finalize) sqlite3_stmt *call = NULL;
	AUTO(sqlite3_finalize) sqlite3_stmt *row = NULL;
	struct error *err = lookup_new(db, catalog, &lookup);
	err = err ? err
		  : sql_query(db, &call, select_calls, "iiiid", subject->thread->process->id,
			      window.since_us, window.until_us, (int64_t)depth,
			      subject->thread->tid);
	while (!err && !row && sql_next(call, &err))
		if (is_same_call(lookup_stack(lookup, sqlite3_column_int64(call, 0)), stack, depth))
			err = sql_query(db, &row, select_variables, "sisi", sql_text(call, 3),
					column_bounded(call, 1), inlined_at, window.since_us);
	while (!err && row && sql_next(row, &err)) {
		int64_t changed_us = column_bounded(row, 1);
		bool changes = changed_us >= window.since_us;
		const char *name = sql_text(row, 0);
		AUTO(free)
		char *global = name && column_bounded(row, 3) ? name_of_global(name) : NULL;
		// What it did after an episode says nothing of what it did during it.
		if (changes ? !subject->ended_us || changed_us < window.until_us
			    : column_bounded(row, 2))
			add_variable(out, (struct variable){ catalog_text(catalog, global ?: name),
							     changes });
	}
	return lookup ? lookup_finish(lookup, err) : err;
}
