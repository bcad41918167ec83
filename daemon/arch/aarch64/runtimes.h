// What Go, PHP, Ruby and the C libraries under them do differently on aarch64.
#pragma once

enum {
	GLIBC_MUTEX_SIZE = 48,
	MUSL_THREAD_TID = 32, // In what a pthread_t points to, from 1.2.2.

	PHP_REGISTER_OP = 28,

	// All of YJIT's code runs in one frame, where the entry has saved FP and three registers.
	// Some calls save more. These are how far above SP the return address is.
	YJIT_LEAST_FRAME = 56,
	YJIT_MOST_FRAME = 264,
	YJIT_PUSH_SIZE = 16,
};

// How far below the evaluator's SP the JIT's code may have its own.
#define PHP_JIT_FRAMES 32, 0
#define YJIT_VARIABLE_REGISTERS 1, 9, 10, 14, 15
