// What the unwinder knows about a module's code. Addresses are the module's own.
//
// Any thread may call these. None holds a lock while it reads the file, so a file that hangs stalls
// only those who need it.
#pragma once
#include "daemon/arch/rule.h"
#include "daemon/elf/image.h"

enum {
	SIZE_UNKNOWN = -1
};

// What the unwind tables say about one address, and what has been worked out since.
struct site {
	uint64_t address;
	bool in_table;
	bool has_rule; // From the table, or failing that from the code at `way_out_pc`.
	bool is_signal_frame;
	bool is_outermost;
	bool needs_fp; // Its caller cannot be found without the frame pointer.
	bool prologue_read;
	bool tail_call_found; // Whether the function here jumps to `tail_call`.
	bool call_checked; // Then `call_length` is that of the call which ends here, or 0.
	uint8_t call_length;
	// How far SP is below the frame pointer, by the prologue and by a full capture.
	long prologue_size, seen_size;
	uint64_t way_out_pc, tail_call;
	struct rule rule;
};

// Borrows `fd`. NULL if it is not an ELF file for this machine.
struct code *code_open(int fd);
void code_free(struct code *code); // Accepts NULL.
const struct image *code_image(const struct code *code);
bool code_read(const struct code *code, uint64_t address, void *buffer, size_t size);
// What to add to the module's addresses, given that file offset `offset` is executable at `start`.
bool code_bias(const struct code *code, uint64_t start, uint64_t offset, uint64_t *out);

struct site code_site(struct code *code, uint64_t address);
// The same, but where the table has no entry, or a wrong one, the rule is read from the code.
struct site code_way_out(struct code *code, uint64_t address, bool interrupted);
// Keeps what the caller has added to a site, for as long as there is room.
void code_remember(struct code *code, const struct site *site);
// What the expressions of a rule are offsets in.
struct cursor code_expressions(struct code *code);

// The unwind-table entry that covers `address`.
bool code_function(struct code *code, uint64_t address, uint64_t *start, uint64_t *end);
// A copy of that function's code from its start up to `address`, or NULL.
uint8_t *code_read_function(struct code *code, uint64_t address, size_t *size);
// The longest stretch between two entries of the unwind table.
void code_widest_gap(struct code *code, uint64_t *start, uint64_t *end);
