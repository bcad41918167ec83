// A thread's registers and a copy of its stack, taken at one instant.
#pragma once
#include "daemon/arch/registers.h"
#include "daemon/target/target.h"

enum {
	CAPTURE_USUAL_BYTES = 16 << 10,
	CAPTURE_MOST_BYTES = 16 << 20,
};

struct range {
	uint64_t start;
	size_t size;
	bool reaches_end; // Nothing more is mapped after it.
	size_t capacity;
	uint8_t *bytes;
};

void range_resize(struct range *range, size_t size); // Keeps the bytes that it has.
void range_read(struct range *range, struct target *target, uint64_t start, size_t size);

// All zero is empty. Its buffers are reused from one capture to the next.
struct capture {
	struct registers registers;
	// From SP up, and the interrupted stack if a signal handler is running on another.
	struct range ranges[2];
	uint64_t hidden_hash; // Of the vector registers and the red zone. Only ptrace gives it.
};

// How much to copy. A thread keeps its plan, which grows with what its stacks turn out to need.
struct capture_plan {
	size_t bytes;
	uint64_t second_start; // Or 0.
};

// Copies the stack that the registers point to.
void capture_copy(struct capture *capture, struct target *target, const struct capture_plan *plan);
// Touches the memory on both sides that such a copy from `sp` would, and leaves junk.
void capture_rehearse(struct capture *capture, struct target *target,
		      const struct capture_plan *plan, uint64_t sp);
// Takes the stack from bytes that the kernel copied. The caller fills in the returned buffer.
uint8_t *capture_reserve(struct capture *capture, size_t size);
void capture_clear(struct capture *capture);

// The copy of `size` bytes at `address`, or NULL if they are not all there.
const uint8_t *capture_bytes(const struct capture *capture, uint64_t address, size_t size);
bool capture_word(const struct capture *capture, uint64_t address, uint64_t *out);
