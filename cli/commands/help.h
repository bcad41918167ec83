// --help, on standard output.
#pragma once
#include "cli/commands/command.h"

void help_print_overview(const struct command *const *commands, size_t count);
void help_print_command(const struct command *command, const struct bound_flags *flags);
