// What HotSpot's generated code is like on aarch64.
#pragma once

enum {
	STACK_ALIGNMENT = 16, // At any instruction.
	EPILOGUE_BYTES = 128, // How far ahead it is worth looking for one.

	// In a reference of generational ZGC, the address is above the four remapped bits.
	ZGC_ADDRESS_SHIFT = 16,
	ZGC_INVERTED_BITS = 0xf,

	// The rest is the interpreter's. These are in bytes from the frame pointer.
	SLOT_LOCALS = -64, // But not in JDK 8.
	SLOT_BYTECODE_IN_8 = -56,
	SLOT_BYTECODE = -72,

	REGISTER_BYTECODE = 22,
	REGISTER_ENTRY_SP = 19, // The caller's SP, until the frame has been built.
	REGISTER_ENTRY_SP_BEFORE_20 = 13,
	REGISTER_ENTRY_RETURN = 30, // The return address, while room is made for the locals.
	REGISTER_EXIT_SP = 20, // The same two, once the frame has been taken down.
	REGISTER_EXIT_RETURN = 30,
};
