// What pmpd was asked to do, by its command line and its configuration file.
#pragma once
#include "daemon/capture/route.h"
#include "daemon/core/core.h"
#include "daemon/record/retention.h"
#include "daemon/select/choice.h"

#define DEFAULT_RATE_HZ 19
#define UNSET (-1)

// Where an option can be used.
enum place_of_use {
	IN_WATCH = 1 << 0,
	IN_SAMPLE = 1 << 1,
	IN_STOP = 1 << 2,
	IN_PRUNE = 1 << 3,
	IN_SYMBOLIZE = 1 << 4,
	IN_PROBE = 1 << 5,
	IN_CORE = 1 << 6,
	IN_CONFIG = 1 << 7, // Among the general settings.
	IN_SECTION = 1 << 8, // In a target's section.
};

struct settings {
	char *database, *config;
	struct choices choices;
	char **command; // In argv, or NULL.
	struct error
		*failure; // Why the configuration or database is unknown. The COMMAND still runs.
	enum route route;
	double rate_hz; // Or 0.
	double max_cpu; // A share of one core, 0 for no limit, or UNSET.
	int64_t for_us, timeout_us; // Or UNSET.
	struct retention retention;
	struct core_options core; // In argv.
	VEC(char *) debug_dirs; // Ends in NULL unless it is empty.
	bool children_given; // On the command line, which overrides every section.
	bool locals, no_idle_names;
	bool all, all_given; // The former ends up among the choices.
	bool children, follow_waits, no_titles, whole_commands, debuginfod, detach, check, quiet,
		help;
};

struct settings *settings_new(void);
void settings_free(struct settings *settings); // Accepts NULL.
DEFINE_AUTO(struct settings *, settings_free)

// Reads the command line, whose first word is the verb, on top of the configuration that it names.
// With --help it reads no further.
MUST_USE struct error *settings_read(enum place_of_use verb, int argc, char **argv,
				     struct settings **out);
// Adds what a pmpd.conf(5) says. An error names the file and the line.
MUST_USE struct error *settings_read_config(const char *path, struct settings *settings);
void options_print_help(enum place_of_use verb);
