// What the unwinder knows about a module's code. Addresses are the module's own.
#pragma once
#include "daemon/arch/way_out.h"
#include <libelf.h>

enum {
	SIZE_UNKNOWN = -1
};

// What the unwind tables say about one address, and what has been worked out since.
struct site {
	uint64_t address;
	bool has_rule;
	bool is_signal_frame;
	bool is_outermost;
	bool needs_fp; // Its caller cannot be found without the frame pointer.
	bool prologue_read;
	// How far SP is below the frame pointer, by the prologue and by a full capture.
	long prologue_size, seen_size;
	struct way_out way_out; // If it has no rule, once code_way_out has been called.
	uint64_t way_out_pc;
};

// Borrows `fd`. NULL if it is not an ELF file for this machine.
struct code *code_open(int fd, size_t size);
void code_free(struct code *code); // Accepts NULL.
char *code_identify(const struct code *code);
Elf *code_elf(struct code *code); // For libdw. It belongs to `code`, and may be NULL.

// What to add to the module's addresses, given that file offset `offset` is executable at `start`.
bool code_bias(const struct code *code, uint64_t start, uint64_t offset, uint64_t *out);
// The addresses that the module spans, as libdw counts them.
void code_extent(const struct code *code, uint64_t *start, uint64_t *end);

// The result is valid until the next call for this module.
struct site *code_site(struct code *code, uint64_t address);
// The same for a site that has no rule, with `way_out` and `is_outermost` read from the code.
struct site *code_way_out(struct code *code, uint64_t address, bool interrupted);
bool code_read(const struct code *code, uint64_t address, void *buffer, size_t size);
// The unwind-table entry that covers `address`.
bool code_function(struct code *code, uint64_t address, uint64_t *start, uint64_t *end);
// A copy of that function's code from its start up to `address`, or NULL.
uint8_t *code_read_function(struct code *code, uint64_t address, size_t *size);
