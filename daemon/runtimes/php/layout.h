// Where PHP keeps what pmpd reads: see zend_compile.h, zend_globals.h, zend_types.h and SAPI.h.
#pragma once
#include <runtimes.h> // From the folder of the machine that is built for.
#include <stdint.h>
#include <sys/stat.h>

// What has been the same since 8.0.
enum {
	GLOBALS_BAILOUT = 416,
	SAPI_REQUEST_TIME = 296 + sizeof(struct stat),

	ARRAY_BUCKETS = 16,
	ARRAY_COUNT = 28,
	MODULE_API = 4,
	MODULE_IS_DEBUG = 8,
	STRING_LENGTH = 16,
	STRING_TEXT = 24,
	REFERENCE_VALUE = 8,
	OBJECT_PROPERTIES = 40,
	CLASS_NAME = 8,
	GENERATOR_FRAME = 56,
	GENERATOR_DELEGATE = 152, // node.parent

	FUNCTION_FLAGS = 4,
	FUNCTION_NAME = 8,
	FUNCTION_SCOPE = 16,
	FUNCTION_ARGUMENT_COUNT = 32,
	FUNCTION_COMMON_SIZE = 40,
	FUNCTION_LARGEST_SIZE = 184,

	OP_EXTENDED_VALUE = 20,
	OP_LINE = 24,
	OP_CODE = 28,
	OP_SIZE = 32,
};

enum {
	FUNCTION_INTERNAL = 1,
	FUNCTION_EVAL = 4,
	FUNCTION_IS_IMMUTABLE = 1 << 7, // It is in opcache's shared memory.
	CALL_IS_TOP = 1 << 17, // It was called from C.
	OP_INCLUDE_OR_EVAL = 73,
};

enum zval_type {
	ZVAL_LONG = 4,
	ZVAL_DOUBLE,
	ZVAL_STRING,
	ZVAL_ARRAY,
	ZVAL_OBJECT,
	ZVAL_RESOURCE,
	ZVAL_REFERENCE,
};

struct zval {
	uint64_t value;
	uint32_t info, extra; // The low byte of `info` is the type.
};

// zend_execute_data. The function's variables follow it.
struct php_frame {
	uint64_t op, call, result, function;
	struct zval this; // Its `info` has the call's flags.
	uint64_t previous, symbols, cache, named_arguments;
};

struct php_layout {
	uint32_t api; // ZEND_MODULE_API_NO
	uint16_t current_frame; // In executor_globals.
	// In zend_op_array.
	uint16_t variable_count, op_count, ops;
	uint16_t file; // The first and last lines follow it.
};
