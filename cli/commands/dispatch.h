// From a command's arguments to its invocation: the options that commands share.
#pragma once
#include "cli/commands/command.h"

// Parses the arguments, of which the first is the command's name, and returns the exit status.
int dispatch_command(const struct command *command, int argc, char **argv);
