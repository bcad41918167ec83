// Where Perl keeps what pmpd reads: see cop.h, op.h, sv.h and hv.h. These have been the same since
// 5.32. The fields of the interpreter itself move, and perl.c finds them.
#pragma once
#include <stdint.h>

enum {
	INTERPRETER_OP = 8,
	CURCOP_TO_CURSTACK = 8,
	CURCOP_TO_STACKINFO = 16,
	CURCOP_TO_COMPPAD = 80,

	COP_LINE = 36,
	COP_FILE = 48, // A string if there are threads, and else the glob "_<FILE".
	OP_FIRST_CHILD = 40,
	OP_TYPE_MASK = 0x1ff,
	OP_HAS_SIBLING = 1 << 14,
	OP_HAS_CHILDREN = 4,

	// In the bodies of values.
	BODY_LENGTH = 16, // A string's length, an array's last index, or a hash's count of keys.
	BODY_INTEGER = 32,
	BODY_REAL = 40,
	CV_STASH = 32,
	CV_GLOB_OR_NAME = 56,
	CV_FLAGS = 92,
	GV_NAME = 32,
	GV_STASH = 40,
	HV_LAST_BUCKET = 24,
	HV_AUX = 32, // From 5.36. Before, it follows the buckets.
	AUX_NAME_COUNT = 28,
	HEK_TEXT = 8,
};

enum {
	SV_TYPE_MASK = 0xff,
	SV_ARRAY = 11,
	SV_HASH = 12,
	SV_CODE = 13,
	SV_IS_INTEGER = 0x100,
	SV_IS_REAL = 0x200,
	SV_IS_STRING = 0x400,
	SV_IS_REFERENCE = 0x800,
	SV_IS_TEMPORARY = 0x20000,
	HV_HAS_AUX = 0x2000000,
	CV_IS_NAMED = 0x8000, // It has no glob.
	CV_IS_LEXICAL = 0x10000,

	CONTEXT_TYPE_MASK = 0xf,
	CONTEXT_FIRST_FOREACH = 4,
	CONTEXT_LAST_FOREACH = 7,
	CONTEXT_SUB = 9,
	CONTEXT_FORMAT = 10,
	CONTEXT_EVAL = 11,
	SUB_IS_IN_REGEX = 0x40,
	EVAL_IS_BLOCK = 0x40,
	CONTEXT_IS_HIDDEN = 0x80, // A try block, or a stand-in for the sub around a regex's code.
	STACKINFO_SORT = 3,
};

struct perl_sv {
	uint64_t body;
	uint32_t references, flags;
	uint64_t value;
};

struct perl_op {
	uint64_t next, sibling, function, target;
	uint16_t bits;
	uint8_t flags;
};

struct perl_stackinfo {
	uint64_t stack, contexts, previous, next;
	int32_t last, capacity, last_sub, type;
};

struct perl_context {
	uint8_t type, unused[15];
	uint64_t caller_cop, unused_too[3];
	uint64_t return_op; // 0 if it returns to C.
	uint64_t arguments, caller_pad;
	union {
		uint64_t cv;
		uint64_t position[2]; // Of a foreach loop.
	};
	uint64_t rest[2];
};
