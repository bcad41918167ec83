// --help, on standard output.
#pragma once
#include "cli/commands/command.h"

void help_print_overview(void);
void help_print_command(const struct command *command, const struct bound_flags *flags);
