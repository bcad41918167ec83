// What the user says about the files to import.
#pragma once
#include "common/macros.h"

#define IMPORT_FORMATS "auto|gdb|eu-stack|jstack|py-spy|perf|pt-pmp|folded"
enum import_format {
	IMPORT_AUTO,
	IMPORT_GDB,
	IMPORT_EU_STACK,
	IMPORT_JSTACK,
	IMPORT_PY_SPY,
	IMPORT_PERF,
	IMPORT_PT_PMP,
	IMPORT_FOLDED,
	IMPORT_FORMAT_COUNT,
};

struct import_options {
	enum import_format format;
	int64_t interval_us; // The time that a dump or a count stands for. 0 is the format's usual.
	bool full_names;
};
