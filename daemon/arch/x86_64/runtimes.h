// What Go, PHP, Ruby and the C libraries under them do differently on x86-64.
#pragma once

enum {
	GLIBC_MUTEX_SIZE = 40,
	MUSL_THREAD_TID = 48, // In what a pthread_t points to, from 1.2.2.

	GO_REGISTER_G = 14,

	PHP_REGISTER_OP = 15,
	PHP_JIT_MOST_FRAME = 0, // How far the JIT's code may lower the evaluator's SP.

	YJIT_KEEPS_FP = 0,
};

#define YJIT_VARIABLE_REGISTERS 4, 5, 8, 9, 10
