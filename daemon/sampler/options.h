// How the sampler is to work.
#pragma once
#include "daemon/capture/route.h"

struct sampler_options {
	enum route route;
	double rate_hz; // For processes that do not have their own.
	bool burst; // A short run from cron.
	bool is_host; // Then no process may take more than a part of the sampler's time.
	bool titles; // Store command lines.
	double max_cpu; // Share of a core above which the rate is lowered, or 0.
};
