// The symbols of compiled Julia methods: "julia_climb_19" is "climb".
#include "cli/runtimes/runtimes.h"
#include "common/alloc.h"
#include "common/text.h"
#include <fnmatch.h>

// A method is numbered, and the system image has a copy of it for each kind of CPU.
static size_t length_before_number(const char *name)
{
	for (const char *at = name; *at; at++)
		if (at > name && *at == '_' && !fnmatch("_+([0-9u])?(.*)", at, FNM_EXTMATCH))
			return at - name;
	return 0;
}

// The character that an escape at `text` stands for, and its length. 0 if there is none.
static size_t read_escape(const char *text, char *out)
{
	static const char signs[] = "!\"#%&'()*+-./:<=>?@[\\]^`{|}~";
	static const char words[][5] = {
		"NOT.", "DQT.", "YY.",  "REM.", "AND.", "SQT.", "LPR.", "RPR.", "MUL.", "SUM.",
		"SUB.", "DOT.", "DIV.", "COL.", "LT.",  "EQ.",  "GT.",  "QQ.",  "AT.",  "LBR.",
		"RDV.", "RBR.", "POW.", "TIC.", "LCR.", "OR.",  "RCR.", "TLD.",
	};
	for (size_t i = 0; i < ARRAY_SIZE(words); i++) {
		if (text_starts_with(text, words[i])) {
			*out = signs[i];
			return strlen(words[i]);
		}
	}
	if (fnmatch("[89A-F][0-9A-F].*", text, 0))
		return 0;
	*out = (char)strtol(text, NULL, 16);
	return 3;
}

// In a precompiled image, push! is pushNOT. and bytes beyond ASCII are in hex.
static char *unescape(char *name)
{
	char *out = name;
	for (const char *at = name; *at; out++) {
		size_t length = read_escape(at, out);
		if (!length)
			*out = *at;
		at += length ? length : 1;
	}
	*out = '\0';
	return name;
}

// Code from `julia -e` is in "none". A system image has no file for some of its functions.
static bool may_be_julia(const char *file)
{
	return !file || !*file || !fnmatch("*.jl", file, 0) || strstr(file, "REPL[") ||
	       text_equal(basename(file), "none");
}

char *julia_demangle(const char *symbol, const char *file)
{
	// The last is a wrapper that unpacks arguments, and keeps its prefix to tell it apart.
	static const struct {
		const char *prefix, *shown;
	} kinds[] = {
		{ "julia_", "" }, { "japi1_", "" }, { "japi3_", "" }, { "jfptr_", "jfptr_" }
	};
	if (!may_be_julia(file))
		return NULL;
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
		if (!text_starts_with(symbol, kinds[i].prefix))
			continue;
		const char *name = symbol + strlen(kinds[i].prefix);
		size_t length = length_before_number(name);
		return length ? unescape(xasprintf("%s%.*s", kinds[i].shown, (int)length, name))
			      : NULL;
	}
	return NULL;
}
