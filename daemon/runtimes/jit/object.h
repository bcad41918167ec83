// An ELF object that a JIT keeps in memory to describe its code. Its sections have the addresses
// that they were loaded at, and its debug information has yet to be relocated.
#pragma once
#include "common/macros.h"
#include <elf.h>

// Whether it starts an object for this machine whose section headers lie within `size` bytes.
bool jit_object_is_valid(const Elf64_Ehdr *header, uint64_t size);
// Links it in place, so that it can be read like a shared library in which each section of code
// has its offset for an address. Equal functions then give equal bytes in every process.
bool jit_object_link(uint8_t *bytes, size_t size);
// Where section `index` is in the object, if it is `code_size` bytes of code. Otherwise 0.
uint64_t jit_object_find_code(const uint8_t *bytes, size_t size, uint64_t index,
			      uint64_t code_size);
