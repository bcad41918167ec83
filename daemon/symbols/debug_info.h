// A module's DWARF. Only the units that hold an address asked about are read.
#pragma once
#include "daemon/symbols/file_source.h"
#include "daemon/symbols/scope_reader.h"
#include "daemon/symbols/symbols.h"
#include <gelf.h>

// Borrows all three. Never fails: see debug_info_problem.
struct debug_info *debug_info_open(Elf *elf, const char *module_path, struct file_source *files);
void debug_info_close(struct debug_info *info); // Accepts NULL.

bool debug_info_has_lines(const struct debug_info *info); // This and the next accept NULL.
// What could not be read so far, in words that follow the module's name; or NULL.
const char *debug_info_problem(const struct debug_info *info);
// Appends the frames at `address`, if it knows any. Their text lasts until the next call.
void debug_info_find(struct debug_info *info, uint64_t address, struct source_frames *frames);
// Appends the scope at an address, if it knows any.
void debug_info_describe(struct debug_info *info, struct scope_question question,
			 struct message *out);
