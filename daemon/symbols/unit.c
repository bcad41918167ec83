// dwarf_getscopes walks the whole unit for every address, and never enters a namespace. Here the
// unit is walked once to list its functions, and a lookup walks one function.
#include "daemon/symbols/unit.h"
#include "common/text.h"
#include <dwarf.h>

enum {
	MAX_NESTING = 256,
	MAX_REFERENCES = 8,
	MAX_LOCAL_SCOPES = 8,
};

struct unit {
	Dwarf_Die root;
	struct split_unit *split;
	const struct intervals *code;
	bool is_cplusplus, has_scopes;
	struct intervals functions; // The values are offsets of DIEs from the root.
	struct intervals outer_scopes; // Over the offsets of the DIEs inside them.
	struct intervals scratch;
};

bool die_add_ranges(Dwarf_Die *die, const struct intervals *code, uint64_t value,
		    struct intervals *out)
{
	size_t before = out->count;
	Dwarf_Addr base = 0, start = 0, end = 0;
	for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;)
		if (intervals_find(code, start))
			intervals_add(out, start, end, value);
	return out->count > before;
}

// The result lasts until the next call.
static const struct intervals *ranges_of(struct unit *unit, Dwarf_Die *die)
{
	unit->scratch.count = 0;
	if (unit->split)
		split_unit_add_ranges(unit->split, die, &unit->scratch);
	else
		die_add_ranges(die, unit->code, 0, &unit->scratch);
	return &unit->scratch;
}

static uint64_t offset_of(const struct unit *unit, const void *entry)
{
	return (uint64_t)((const char *)entry - (const char *)unit->root.addr);
}

static Dwarf_Die die_at(const struct unit *unit, uint64_t offset)
{
	return (Dwarf_Die){ .addr = (char *)unit->root.addr + offset, .cu = unit->root.cu };
}

static bool is_type(int tag)
{
	return tag == DW_TAG_class_type || tag == DW_TAG_structure_type || tag == DW_TAG_union_type;
}

static bool is_scope(int tag)
{
	return tag == DW_TAG_namespace || tag == DW_TAG_subprogram || is_type(tag);
}

// Types are most of a C++ unit, and compilers define their methods outside them, unless the type is
// local to a function as a lambda's is.
static bool may_hold_function(const struct unit *unit, int tag, bool in_function)
{
	switch (tag) {
	case DW_TAG_inlined_subroutine:
	case DW_TAG_call_site:
	case DW_TAG_GNU_call_site:
	case DW_TAG_subroutine_type:
		return false;
	default:
		return in_function || !unit->is_cplusplus || !is_type(tag);
	}
}

// Returns the entry that follows `die` and its children, or NULL. Asking dwarf_siblingof for it
// would read the children again, at each level, where the compiler leaves out DW_AT_sibling.
static void *walk(struct unit *unit, Dwarf_Die *die, int depth, bool in_function)
{
	int tag = dwarf_tag(die);
	if (tag == DW_TAG_subprogram &&
	    (dwarf_hasattr(die, DW_AT_low_pc) || dwarf_hasattr(die, DW_AT_ranges))) {
		const struct intervals *ranges = ranges_of(unit, die);
		FOR_EACH(range, ranges)
			if (intervals_find(unit->code, range->start))
				intervals_add(&unit->functions, range->start, range->end,
					      offset_of(unit, die->addr));
	}
	Dwarf_Die next = { 0 };
	if (depth < MAX_NESTING && may_hold_function(unit, tag, in_function) &&
	    dwarf_child(die, &next) == 0) {
		while (next.addr && dwarf_tag(&next) != DW_TAG_invalid) {
			void *entry = walk(unit, &next, depth + 1,
					   in_function || tag == DW_TAG_subprogram);
			next = (Dwarf_Die){ .addr = entry, .cu = die->cu };
		}
		next.addr = next.addr ? (char *)next.addr + 1 : NULL;
	} else if (dwarf_siblingof(die, &next) < 0) {
		return NULL;
	}
	if (unit->has_scopes && !in_function && next.addr && is_scope(tag) &&
	    dwarf_haschildren(die))
		intervals_add(&unit->outer_scopes, offset_of(unit, die->addr),
			      offset_of(unit, next.addr), 0);
	return next.addr;
}

struct unit *unit_read(Dwarf_Die *root, struct split_unit *split, const struct intervals *code)
{
	struct unit *unit = NEW(struct unit);
	*unit = (struct unit){ split ? split->root : *root, split, code };
	int language = dwarf_srclang(&unit->root);
	unit->is_cplusplus = language == DW_LANG_C_plus_plus ||
			     language == DW_LANG_C_plus_plus_11 ||
			     language == DW_LANG_C_plus_plus_14;
	unit->has_scopes = unit->is_cplusplus || language == DW_LANG_Rust;
	walk(unit, &unit->root, 0, false);
	intervals_sort(&unit->functions);
	intervals_sort(&unit->outer_scopes);
	return unit;
}

void unit_free(struct unit *unit)
{
	if (!unit)
		return;
	split_unit_close(unit->split);
	free(unit->functions.items);
	free(unit->outer_scopes.items);
	free(unit->scratch.items);
	free(unit);
}

const struct split_unit *unit_split(const struct unit *unit)
{
	return unit->split;
}

bool unit_holds(struct unit *unit, Dwarf_Die *die, uint64_t address)
{
	const struct intervals *ranges = ranges_of(unit, die);
	FOR_EACH(range, ranges)
		if (range->start <= address && address < range->end)
			return true;
	return false;
}

// A block's own ranges are not asked: gcc leaves them out, or makes them too small.
static bool find_inlined(struct unit *unit, Dwarf_Die scope, uint64_t address, int depth,
			 struct dies *chain)
{
	Dwarf_Die die;
	if (depth > MAX_NESTING || dwarf_child(&scope, &die) != 0)
		return false;
	do {
		int tag = dwarf_tag(&die);
		if (tag == DW_TAG_inlined_subroutine && unit_holds(unit, &die, address)) {
			PUSH(chain, die);
			find_inlined(unit, die, address, depth + 1, chain);
			return true;
		}
		if (tag == DW_TAG_lexical_block &&
		    find_inlined(unit, die, address, depth + 1, chain))
			return true;
	} while (dwarf_siblingof(&die, &die) == 0);
	return false;
}

void unit_find(struct unit *unit, uint64_t address, struct dies *chain)
{
	const struct interval *range = intervals_find(&unit->functions, address);
	if (!range)
		return;
	PUSH(chain, die_at(unit, range->value));
	find_inlined(unit, die_at(unit, range->value), address, 0, chain);
}

static void add_outer_scopes(const struct unit *unit, const struct interval *range, uint64_t offset,
			     struct dies *scopes)
{
	if (!range)
		return;
	add_outer_scopes(unit, intervals_find_next(&unit->outer_scopes, range, offset), offset,
			 scopes);
	if (range->start != offset)
		PUSH(scopes, die_at(unit, range->start));
}

static void add_inner_scopes(Dwarf_Die scope, const Dwarf_Die *declaration, struct dies *scopes)
{
	while (dwarf_child(&scope, &scope) == 0) {
		// Move on to the child that is or contains the declaration.
		for (Dwarf_Die next;
		     dwarf_siblingof(&scope, &next) == 0 && next.addr <= declaration->addr;)
			scope = next;
		if (scope.addr >= declaration->addr)
			return;
		if (is_scope(dwarf_tag(&scope)))
			PUSH(scopes, scope);
	}
}

// Appends the namespaces, types and functions that a declaration is in, outermost first.
static void find_scopes(struct unit *unit, Dwarf_Die *declaration, struct dies *scopes)
{
	Dwarf_Die root;
	// After LTO or dwz it may be in another unit, which has not been walked.
	if (declaration->cu != unit->root.cu) {
		if (unit->has_scopes && dwarf_diecu(declaration, &root, NULL, NULL))
			add_inner_scopes(root, declaration, scopes);
		return;
	}
	uint64_t offset = offset_of(unit, declaration->addr);
	const struct interval *innermost = intervals_find(&unit->outer_scopes, offset);
	add_outer_scopes(unit, innermost, offset, scopes);
	if (!innermost || innermost->start == offset)
		return;
	Dwarf_Die scope = die_at(unit, innermost->start);
	if (dwarf_tag(&scope) != DW_TAG_namespace)
		add_inner_scopes(scope, declaration, scopes);
}

static const char *integrated_text(Dwarf_Die *die, unsigned kind)
{
	Dwarf_Attribute attribute;
	return dwarf_formstring(dwarf_attr_integrate(die, kind, &attribute));
}

static Dwarf_Die declaration_of(Dwarf_Die die)
{
	Dwarf_Attribute link;
	for (int i = 0; i < MAX_REFERENCES; i++) {
		Dwarf_Die target;
		bool has_link = dwarf_attr(&die, DW_AT_abstract_origin, &link) ||
				dwarf_attr(&die, DW_AT_specification, &link);
		if (!has_link || !dwarf_formref_die(&link, &target))
			break;
		die = target;
	}
	return die;
}

static char *qualified_name(struct unit *unit, Dwarf_Die die, const char *name, int depth);

// Spelled as the demangler would, so that a function has one name whether it was inlined or not.
static char *scope_name(struct unit *unit, Dwarf_Die *scope, const char *member, int depth)
{
	const char *name = integrated_text(scope, DW_AT_name);
	if (name && dwarf_tag(scope) == DW_TAG_subprogram &&
	    dwarf_hasattr_integrate(scope, DW_AT_specification))
		return qualified_name(unit, *scope, name, depth + 1);
	if (name)
		return xstrdup(name);
	if (dwarf_tag(scope) == DW_TAG_namespace)
		return xstrdup("(anonymous namespace)");
	// The demangler numbers lambdas, but DWARF does not have the numbers.
	int line = 0;
	if (!text_starts_with(member, "operator()"))
		return xstrdup("{unnamed type}");
	return dwarf_decl_line(scope, &line) ? xstrdup("{lambda}") : xasprintf("{lambda:%d}", line);
}

static char *qualified_name(struct unit *unit, Dwarf_Die die, const char *name, int depth)
{
	Dwarf_Die declaration = declaration_of(die);
	struct dies scopes = { 0 };
	if (depth < MAX_LOCAL_SCOPES)
		find_scopes(unit, &declaration, &scopes);
	char *whole = xstrdup(name);
	while (scopes.count) {
		AUTO(free) char *inner = whole;
		AUTO(free)
		char *outer = scope_name(unit, &scopes.items[--scopes.count], inner, depth);
		whole = xasprintf("%s::%s", outer, inner);
	}
	free(scopes.items);
	return whole;
}

char *unit_function_name(struct unit *unit, Dwarf_Die *die)
{
	const char *name = integrated_text(die, DW_AT_linkage_name);
	if (!name)
		name = integrated_text(die, DW_AT_MIPS_linkage_name);
	// glibc's prefix for calls that bypass the PLT.
	if (name)
		return xstrdup(text_starts_with(name, "__GI_") ? name + strlen("__GI_") : name);
	// gcc gives no linkage name to lambdas, nor to anything else that other units cannot call.
	name = integrated_text(die, DW_AT_name);
	return name ? qualified_name(unit, *die, name, 0) : NULL;
}
