// What pmpd knows about system calls, by number.
#pragma once
#include "common/macros.h"

#define FIRST_SPARE_SYSCALL 1024 // No machine has so many.
// In place of a number, where one instruction serves many calls. musl makes all those that can be
// cancelled in that way, and so does glibc from 2.41.
#define SYSCALL_GIVEN 4096
#include <kernel.h> // From the folder of the machine. It has every SYS_ name.

enum {
	SYSCALL_ON_FD = 1, // Its first argument is a descriptor.
	SYSCALL_RECEIVES = 2, // For these two, a positive result means that data moved.
	SYSCALL_SENDS = 4,
	SYSCALL_NO_RESTART = 8, // It must not be repeated after EINTR.
	SYSCALL_POLLS = 16, // A result of 0 means that nothing happened.
	SYSCALL_FAILS_ON_STOP = 32, // With EINTR, though no signal handler has run.
};

// How a call's arguments say what it waits for.
enum syscall_wait {
	WAIT_OTHER,
	WAIT_DESCRIPTOR, // Any SYSCALL_ON_FD that is not one of the next five.
	WAIT_ACCEPT,
	WAIT_CONNECT,
	WAIT_SPLICE,
	WAIT_FLOCK,
	WAIT_FCNTL,
	WAIT_POLL,
	WAIT_SELECT,
	WAIT_EPOLL,
	WAIT_FUTEX,
	WAIT_RESTARTED, // The arguments are those of the call that it continues.
	WAIT_WAIT4,
	WAIT_WAITID,
	WAIT_SIGNAL,
	WAIT_PATH, // The first argument.
	WAIT_PATH_AT, // The second.
};

// Those that show what a loop achieves, with the likeliest to be retried first. It ends with -1.
extern const long syscalls_attempted[];

// `number`, unless the C library makes that call in place of an older one that says more.
long syscall_meant(long number, const uint64_t arguments[6]);
enum syscall_wait syscall_wait(long number);
const char *syscall_name(long number); // NULL if unknown.
bool syscall_is(long number, unsigned flags); // True if it has any of them.
bool syscall_may_restart(long number);
// Whether the call may sleep with only a part of its data moved.
bool syscall_is_large_transfer(long number, const uint64_t arguments[6]);
