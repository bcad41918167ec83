// The byte code that generates a line table's rows (DWARF 5, section 6.2.5).
#pragma once
#include "daemon/elf/cursor.h"
#include "daemon/elf/intervals.h"

struct line_program {
	struct cursor opcodes;
	const uint8_t *operand_counts; // Of opcodes 1 to opcode_base - 1.
	uint8_t instruction_size, opcode_base, line_range;
	int8_t line_base;
};

struct line_row {
	uint64_t address;
	uint32_t file, line;
	bool ends_sequence;
};

// Runs the program once and keeps only places to resume it from. It borrows `program`.
struct line_index *line_index_new(const struct line_program *program, const struct intervals *code);
void line_index_free(struct line_index *index); // Accepts NULL.
bool line_index_find(const struct line_index *index, uint64_t address, struct line_row *out);
