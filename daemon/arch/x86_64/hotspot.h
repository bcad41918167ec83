// What HotSpot's generated code is like on x86-64.
#pragma once

enum {
	STACK_ALIGNMENT = 8, // At any instruction.
	EPILOGUE_BYTES = 32, // How far ahead it is worth looking for one.

	// In a reference of generational ZGC, the address begins just above the remapped bit that
	// is set.
	ZGC_ADDRESS_SHIFT = 0,
	ZGC_INVERTED_BITS = 0,

	// The rest is the interpreter's. These are in bytes from the frame pointer.
	SLOT_LOCALS = -56, // But not in JDK 8.
	SLOT_BYTECODE_IN_8 = -56,
	SLOT_BYTECODE = -64,

	REGISTER_BYTECODE = 13,
	REGISTER_ENTRY_SP = 13, // The caller's SP, until the frame has been built.
	REGISTER_ENTRY_SP_BEFORE_20 = 13,
	REGISTER_ENTRY_RETURN = 0, // The return address, while room is made for the locals.
	REGISTER_EXIT_SP = 3, // The same two, once the frame has been taken down.
	REGISTER_EXIT_RETURN = 13,
};
