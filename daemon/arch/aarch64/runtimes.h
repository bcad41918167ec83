// What Go, PHP, Ruby and the C libraries under them do differently on aarch64.
#pragma once

enum {
	GLIBC_MUTEX_SIZE = 48,
	MUSL_THREAD_TID = 32, // In what a pthread_t points to, from 1.2.2.

	GO_REGISTER_G = 28,

	PHP_REGISTER_OP = 28,
	PHP_JIT_MOST_FRAME = 48, // How far the JIT's code may lower the evaluator's SP.

	YJIT_KEEPS_FP = 1,
};

#define YJIT_VARIABLE_REGISTERS 1, 9, 10, 14, 15
