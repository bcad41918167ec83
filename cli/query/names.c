#include "cli/query/names.h"
#include "common/alloc.h"
#include "common/text.h"
#include <ctype.h>
#include <setjmp.h>

// The demangler needs nothing from libiberty.h, which declares basename and xmalloc over again.
#define LIBIBERTY_H
#include <libiberty/ansidecl.h>
#include <libiberty/demangle.h>

enum {
	LONGEST_SYMBOL = 16 << 10, // The demangler's stack grows with it.
	LONGEST_NAME = 256 << 10,
};

// Back-references let a short symbol stand for gigabytes, and the demangler has no way to stop.
struct output {
	char *text;
	size_t length;
	jmp_buf too_long;
};

static void append(const char *text, size_t length, void *argument)
{
	struct output *output = argument;
	if (!length)
		return;
	if (length > LONGEST_NAME - output->length)
		longjmp(output->too_long, 1);
	output->text = xreallocarray(output->text, output->length + length + 1, 1);
	*(char *)mempcpy(output->text + output->length, text, length) = '\0';
	output->length += length;
}

// Rust comes first, because its older scheme is also valid C++.
static bool demangle_into(struct output *output, const char *symbol, int options)
{
	if (setjmp(output->too_long))
		return false;
	if (rust_demangle_callback(symbol, options, append, output))
		return true;
	output->length = 0;
	// The usual limit refuses any symbol of more than 1,024 bytes.
	return cplus_demangle_v3_callback(symbol, options | DMGL_NO_RECURSE_LIMIT, append, output);
}

// NULL unless the symbol is mangled.
static char *demangle(const char *symbol, int options)
{
	if ((!text_starts_with(symbol, "_Z") && !text_starts_with(symbol, "_R")) ||
	    strlen(symbol) > LONGEST_SYMBOL)
		return NULL;
	struct output output = { 0 };
	bool is_valid = demangle_into(&output, symbol, options);
	AUTO(free) char *name = output.text;
	return is_valid ? TAKE(name) : NULL;
}

// What follows a name: "@plt", a version such as "@@GLIBC_2.34", or nothing.
static const char *suffix_of(const char *symbol)
{
	return *symbol ? strchrnul(symbol + 1, '@') : symbol;
}

static char *mark_stub(const char *name, const char *symbol)
{
	return xasprintf("%s%s", name, text_equal(suffix_of(symbol), "@plt") ? "@plt" : "");
}

char *name_full(const char *symbol)
{
	AUTO(free) char *bare = xstrndup(symbol, suffix_of(symbol) - symbol);
	AUTO(free) char *name = demangle(bare, DMGL_PARAMS | DMGL_ANSI);
	return name ? mark_stub(name, symbol) : xstrdup(symbol);
}

// The length of the operator's name that starts at `at`, or 0. Its brackets are not a group.
static size_t operator_length(const char *name, const char *at)
{
	static const char *const signs[] = { "()", "<=>", "<<=", ">>=", "->*", "<<",
					     ">>", "<=",  ">=",  "->",  "<",   ">" };
	if (!text_starts_with(at, "operator") ||
	    (at > name && (isalnum((unsigned char)at[-1]) || at[-1] == '_')))
		return 0;
	for (size_t i = 0; i < ARRAY_SIZE(signs); i++)
		if (text_starts_with(at + strlen("operator"), signs[i]))
			return strlen("operator") + strlen(signs[i]);
	return 0;
}

// Past the bracket that closes the "<" or "(" at `text`, or NULL if none does. Within parentheses,
// angle brackets may be comparisons.
static const char *skip_group(const char *text)
{
	int angles = 0, parentheses = 0;
	for (const char *at = text; *at; at++) {
		size_t length = operator_length(text, at);
		if (length)
			at += length - 1;
		else if (*at == '(' || *at == ')')
			parentheses += *at == '(' ? 1 : -1;
		else if (!parentheses)
			angles += (*at == '<') - (*at == '>' && at[-1] != '-');
		if (!angles && !parentheses)
			return at + 1;
	}
	return NULL;
}

// Past the clutter that starts at `at`, or NULL if there is none.
static const char *skip_clutter(const char *name, const char *at)
{
	static const char anonymous[] = "(anonymous namespace)::";
	if (text_starts_with(at, anonymous))
		return at + strlen(anonymous);
	if (text_starts_with(at, "[abi:") && strchr(at, ']'))
		return strchr(at, ']') + 1;
	if (text_starts_with(at, "::<") || text_starts_with(at, " <"))
		return skip_group(strchr(at, '<'));
	if (text_starts_with(at, " const::"))
		return strchr(at, ':');
	// With no name before it, a group is a type: Rust's "<(u8, u8) as Trait>::method".
	bool follows_name = at > name && !strchr("<&[(", at[-1]);
	return follows_name && (*at == '<' || *at == '(') ? skip_group(at) : NULL;
}

char *name_short(const char *symbol)
{
	// glibc's debug information knows its functions by their internal aliases.
	if (text_starts_with(symbol, "__GI_") && symbol[strlen("__GI_")])
		symbol += strlen("__GI_");
	AUTO(free) char *bare = xstrndup(symbol, suffix_of(symbol) - symbol);

	// Compilers split and specialise a function into copies: "parse.isra.0", "parse.cold".
	static const char *const clones[] = { ".isra.", ".part.",   ".constprop.", ".lto_priv.",
					      ".llvm.", ".__uniq.", ".cold",       ".localalias" };
	for (size_t i = 0; i < ARRAY_SIZE(clones); i++) {
		char *found = strstr(bare, clones[i]);
		if (found && found > bare && !isalpha((unsigned char)found[strlen(clones[i])]))
			*found = '\0';
	}
	AUTO(free) char *name = demangle(bare, DMGL_NO_OPTS);
	// An inlined function with no linkage name comes as it is written. Go's names stay whole.
	if (!name && (strstr(bare, "::") || bare[strcspn(bare, ".<")] == '<'))
		name = TAKE(bare);
	if (!name)
		return mark_stub(bare, symbol);

	AUTO(free) char *brief = xcalloc(strlen(name) + 1, 1);
	char *out = brief;
	for (const char *at = name, *after; *at; at = after) {
		after = skip_clutter(name, at);
		if (!after) {
			size_t length = operator_length(name, at);
			after = at + (length ? length : 1);
			out = mempcpy(out, at, after - at);
		}
	}
	// Rust's newer scheme says "<Type>::method" where the older one says "Type::method".
	char *end = strchr(brief, '>');
	if (*brief != '<' || !end || strpbrk(brief + 1, " <[(&"))
		return mark_stub(brief, symbol);
	memmove(end, end + 1, strlen(end));
	return mark_stub(brief + 1, symbol);
}
