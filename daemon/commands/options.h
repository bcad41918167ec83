// The tables behind the command line, --help and the keys of the configuration file.
#pragma once
#include "common/flags.h"
#include "daemon/commands/settings.h"

// The options of one place. Targets go to `choice`, and in a section so do rate and children.
struct bound_flags options_bind(enum place_of_use place, struct settings *settings,
				struct choice *choice);
void options_print_help(enum place_of_use verb);
