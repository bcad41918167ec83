// What pmp knows about a language that its rules file cannot say: how its symbols are read.
#pragma once

// The name that the programmer wrote, or NULL if the symbol is of no runtime here. `file`, where
// the function is defined, may be NULL. The caller frees the result.
char *runtimes_demangle(const char *symbol, const char *file);

// The same for one runtime each.
char *julia_demangle(const char *symbol, const char *file);
