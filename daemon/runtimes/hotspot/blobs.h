// The code that HotSpot has generated. Each piece of it is a blob in one of a few code heaps.
#pragma once
#include "daemon/runtimes/hotspot/methods.h"

enum blob_kind {
	BLOB_STUB,
	BLOB_INTERPRETER,
	BLOB_COMPILED, // A method, and those that were inlined in it.
	BLOB_WRAPPER, // It calls a native method.
};

// One of the calls that an instruction of a compiled method is in.
struct scope {
	struct label *label;
	uint64_t token; // Tells an inlined call from the others in its method. 0 for the outermost.
};

// Innermost first.
struct scopes {
	struct scope *items;
	size_t count, capacity;
};

// As HotSpot has it: a place in the code, and where its innermost scope is recorded.
struct pc_desc {
	int32_t offset, scope, unused[2];
};

struct blob {
	enum blob_kind kind;
	uint64_t start, end, code;
	uint64_t stubs; // Where the jumps begin that a compiler adds to a method, or `end`.
	uint64_t frame_size; // In bytes, with the return address. A stub may have 0.
	struct label *label; // A stub's name.

	// The rest is for methods.
	uint64_t method;
	uint64_t entry, frame_complete; // Between these, it builds its frame.
	// To throw the code away, HotSpot makes the calls out of it return to a handler. It keeps
	// the true address so far above SP.
	uint64_t deopt_handlers[2], original_pc_offset;
	uint64_t scope_data, metadata;
	VEC(struct pc_desc) pcs; // In order.
	struct map scopes; // By `scope`.
	struct map followed; // The `scope` of each other address that has been sampled.

	uint64_t identity; // Changes if another blob takes its place.
	int64_t checked_us;
};

struct code_heap {
	uint64_t start, end, segment_map, segment_bits;
};

// All zero is empty.
struct blobs {
	VEC(struct code_heap) heaps;
	uint64_t call_stub_return; // Where a Java method that C++ called returns to.
	struct map starts; // Of blobs, by an address in them.
	struct map all; // By start.
	struct map methods;
	size_t bytes; // Roughly, of what has been kept.
};

bool blobs_are_known(const struct vm *vm); // Whether this JVM lays them out as expected.
// For a JVM that has made its interpreter. False if its code heaps cannot be read.
bool blobs_open(struct blobs *blobs, const struct vm *vm);
void blobs_clear(struct blobs *blobs);
// Forgets what it has read if that has grown large. To be called between ticks.
void blobs_trim(struct blobs *blobs);

// NULL if `pc` is in none. It lasts until the next tick.
struct blob *blobs_find(struct blobs *blobs, const struct vm *vm, uint64_t pc);
bool blob_is_deopt_handler(const struct blob *blob, uint64_t pc);
// Whether the compiler recorded a call or a safepoint at exactly this address.
bool blob_describes(const struct blob *blob, uint64_t pc);
// The calls at `pc` in a method's blob, or NULL if they cannot be read.
const struct scopes *blobs_scopes(struct blobs *blobs, const struct vm *vm, struct blob *blob,
				  uint64_t pc);
