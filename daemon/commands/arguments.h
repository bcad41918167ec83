// From the command line and the configuration file to settings.
#pragma once
#include "daemon/commands/settings.h"

// Reads the command line, whose first word is the verb, on top of the configuration that it names.
// With --help it reads no further.
MUST_USE struct error *arguments_read(enum place_of_use verb, int argc, char **argv,
				      struct settings **out);
