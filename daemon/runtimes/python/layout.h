// Where CPython keeps things, by version. The numbers are byte offsets on a 64-bit machine, and 0
// where a comment says that a version may lack the field.
#pragma once
#include "daemon/runtimes/remote.h"

enum {
	PYTHON_OLDEST = 9,
	PYTHON_NEWEST = 15,

	// These have never moved, but for `extra_header`: read them with object_field().
	OBJECT_TYPE = 8,
	OBJECT_BODY = 16, // Its first field: what a cell, a weak reference or a wrapper leads to.
	OBJECT_SIZE = 16, // Also a string's length, and a float's value.
	LONG_DIGITS = 24,
	BYTES_DATA = 32,
	STRING_STATE = 32,
	MODULE_DICT = 16,
	METHOD_SELF = 24, // Of a built-in one too.
	LIST_ITEMS = 24,
	SET_MASK = 32,
	SET_TABLE = 40,
	DEQUE_LEFT_BLOCK = 24,
	DEQUE_LEFT_INDEX = 40,
	MEMORYVIEW_START = 56,
	DICT_KEYS = 32,
	DICT_VALUES = 40,
	TYPE_NAME = 24,
	TYPE_BASIC_SIZE = 32,
	TYPE_FLAGS = 168,
	TYPE_BASE = 256,
	TYPE_DICT_OFFSET = 288,
	RLOCK_OWNER = 24,
	FUTURE_LOOP = 16,
	FUTURE_CALLBACK = 24,

	// Of a code object: its tuples of names up to 3.10, and two distances between its fields.
	OLD_CODE_NAMES = 64,
	OLD_CODE_LOCALS = 72,
	OLD_CODE_FREE = 80,
	OLD_CODE_CELLS = 88,
	CODE_LOCALS_BEFORE_FILE = 16,
	CODE_KEYWORD_ONLY = 8, // Their count, from that of the other arguments.

	// These are not of objects. A free-threaded build has one more word before those of the
	// GIL.
	GIL_HOLDER = 8,
	GIL_LOCKED = 16,
	GIL_SWITCHES = 24,
	GIL_SIZE = 208, // With two mutexes of 40 bytes.
	THREAD_STATUS = 32,
	FRAME_STACK = 64, // Where its values begin up to 3.10, and where they end after that.
};

struct python_layout {
	int minor;
	size_t extra_header; // Of every object. It is 0 unless the build is free-threaded.
	struct {
		size_t interpreters;
		size_t gil; // Or 0, if each interpreter points to its own.
	} runtime;
	struct {
		size_t next, threads, modules, gil;
	} interpreter;
	struct {
		size_t next, interpreter, pthread;
		size_t tid; // Or 0.
		size_t c_frame; // Or 0. If there is one, `frame` is within it.
		size_t frame;
	} thread;
	struct {
		size_t previous, code, instruction, locals, globals;
		size_t is_entry; // Or 0.
		size_t owner; // Or 0. With it, a frame of its own marks each entry from C.
		size_t copy_index; // Or 0. Which thread's copy of the bytecode it runs.
		size_t block_count, blocks; // Or 0, if its code has a table of handlers.
	} frame;
	struct {
		size_t file, name, lines, first_line, argument_count, local_count;
		size_t bytecode; // Or 0, if a frame has an index and not a pointer.
		size_t copies; // Of the bytecode, if frames have a `copy_index`.
		size_t stack_size;
		size_t slot_count, handlers; // Or 0. The slots are the locals and the cells.
	} code;
	// Also a coroutine. Up to 3.10 it points to its frame, and `state` is in that.
	struct {
		size_t frame, state;
		int running; // Lower states are suspended, and higher ones finished.
	} generator;
	// Those of _asyncio. A task is a future, and has its coroutine and name after `waiter`.
	struct {
		size_t state, waiter;
		size_t node; // Or 0. It links the tasks of a thread.
	} task;
	size_t function_code;
	size_t ascii_data, compact_data; // Of a string.
	size_t shared_keys; // Of a class; or 0.
};

// False for a version that is not known. `runtime` is the address of _PyRuntime, where
// newer versions describe themselves.
bool python_layout_find(int minor, struct remote *remote, uint64_t runtime,
			struct python_layout *out);
