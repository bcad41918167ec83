// Everything that can name one module's addresses: symbol tables, DWARF and unwind tables, from the
// module and its debug files. This runs in the worker, because a bad file can crash it.
#pragma once
#include "daemon/symbols/file_source.h"
#include "daemon/symbols/scope_reader.h"
#include "daemon/symbols/symbols.h"
#include <sys/types.h>

struct binary_identity {
	const char *build_id, *path; // As in struct module.
	uid_t owner;
	bool use_dwarf;
};

// Takes `fd`, which is -1 if only debug files are to be had. Never fails: it names what it can.
struct binary *binary_open(const struct binary_identity *identity, int fd, file_opener *opener);
void binary_close(struct binary *binary); // Accepts NULL.
DEFINE_AUTO(struct binary *, binary_close)

bool binary_is(const struct binary *binary, const struct binary_identity *identity);
// Whether opening it again might give other answers.
bool binary_is_stale(const struct binary *binary);
// Appends at least one symbol, and updates the quality and the note.
void binary_lookup(struct binary *binary, uint64_t address, size_t address_index,
		   struct symbols *symbols);
// Appends the scope at an address, which is nothing without DWARF.
void binary_describe(struct binary *binary, struct scope_question question, struct message *out);
