// Keeps pmpd within --max-cpu, and on a host keeps any one process from taking most of that.
#pragma once
#include <stdbool.h>
#include <stdint.h>

struct cpu_budget {
	double max_cpu; // Share of a core, or 0 for no limit.
	double throttle; // What that leaves of each rate, from 0 to 1.
	// The rest is private.
	int64_t start_us, start_cpu_us; // Of the present window.
	bool warned;
};

// Adjusts the throttle every few seconds. `rate_hz` is the highest that was asked for.
void cpu_budget_keep(struct cpu_budget *budget, double rate_hz, int64_t now_us);
// Moves `paid_us`, the time until which a process has to go without ticks.
void cpu_budget_charge(const struct cpu_budget *budget, int64_t *paid_us, int64_t cpu_us,
		       bool blocked, int64_t now_us);
