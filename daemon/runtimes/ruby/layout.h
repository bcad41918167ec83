// Where CRuby keeps things, from its vm_core.h and its public headers. It has no table of its own.
//
// The structures that hold a pthread mutex or the scheduler's state change size even between patch
// releases. So their fields are given from a neighbour, which threads.c finds in the process. Where
// a mutex lies between the two, it is taken to have 40 bytes, and readers add `mutex_extra`.
#pragma once
#include "common/macros.h"
#include <runtimes.h> // From the folder of the machine that is built for.

// The same in every version.
enum {
	OBJECT_TYPE_MASK = 0x1f,
	OBJECT_CLASS = 0x02,
	OBJECT_MODULE = 0x03,
	OBJECT_STRING = 0x05,
	OBJECT_ARRAY = 0x07,
	OBJECT_FILE = 0x0b,
	OBJECT_DATA = 0x0c,
	MEMO_MASK = 0xf01f, // The interpreter's own objects have a type within a type.
	MEMO_SPECIAL_VARIABLES = 0x201a,
	MEMO_METHOD = 0x601a,
	MEMO_ISEQ = 0x701a,

	VM_RACTORS = 8,
	VM_MAIN_THREAD = 40,
	RACTOR_SIZE = 672, // At least as far as its last list.
	THREAD_RACTOR = 24,
	THREAD_VM = 32,
	// From a thread's group. A mutex comes before these, and before its joiners and name.
	THREAD_LOCKING = 88,
	THREAD_KEEPING = 96,
	JOINER_THREAD = 8,

	CONTEXT_STACK = 0,
	CONTEXT_STACK_WORDS = 8,
	CONTEXT_FRAME = 16,
	CONTEXT_INTERRUPTS = 32,
	CONTEXT_THREAD = 48,

	ISEQ_BODY = 16,
	BODY_TYPE = 0,
	BODY_SIZE = 4,
	BODY_CODE = 8,
	BODY_ARGUMENT_COUNT = 20,
	BODY_PATH = 64,
	BODY_BASE_LABEL = 72,
	BODY_LABEL = 80,
	METHOD_DEFINITION = 16,
	METHOD_OWNER = 32,
	DEFINITION_ISEQ = 8,
	DEFINITION_NAME = 32,
};

// All of YJIT's code runs in one frame. With no frame pointer, its entry has saved three registers,
// and some calls save more.
enum {
	YJIT_LEAST_FRAME = 24,
	YJIT_MOST_FRAME = 128,
};

struct ruby_layout {
	int major, minor;
	bool has_wide_slots; // Strings and arrays of many sizes lie inside their objects.
	uint16_t data_type, mutex_next, frame_size;
	uint16_t data_is_inside; // The bit of an object's fourth word that says so.
	uint16_t forks; // Of the VM, after a mutex. 0 if a forked thread has its own id.
	uint16_t fiber_name; // Of a context: what a mutex knows it by. 0 if fibers are in no list.
	uint16_t gvl_owner; // From a ractor's list of threads.
	bool gvl_owner_follows_mutex;
	struct {
		uint16_t native, tid; // If `native` is 0, the id is in the thread itself.
		uint16_t context, queue_link;
		int16_t status, joiners, name; // From its group.
	} thread;
	struct {
		uint16_t lines, parent, local_count;
	} body;
	struct {
		uint16_t path, attached; // 0 if backtraces do not name classes.
	} class;
	bool jit_hides_locals; // YJIT keeps some in registers.
};

enum {
	RUBY_LAYOUTS = 5
};
extern const struct ruby_layout ruby_layouts[RUBY_LAYOUTS]; // Oldest first.
