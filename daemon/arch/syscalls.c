#include "daemon/arch/syscalls.h"
#include <limits.h>
#include <sys/socket.h>

#define CALL(name, ...) [SYS_##name] = { #name, __VA_ARGS__ }

// The calls that a thread can be found waiting in, or retrying.
static const struct call {
	const char *name;
	unsigned flags;
	enum syscall_wait wait;
} calls[] = {
	CALL(read, SYSCALL_ON_FD | SYSCALL_RECEIVES),
	CALL(readv, SYSCALL_ON_FD | SYSCALL_RECEIVES),
	CALL(pread64, SYSCALL_ON_FD | SYSCALL_RECEIVES),
	CALL(preadv, SYSCALL_ON_FD | SYSCALL_RECEIVES),
	CALL(preadv2, SYSCALL_ON_FD | SYSCALL_RECEIVES),
	CALL(recvfrom, SYSCALL_ON_FD | SYSCALL_RECEIVES),
	CALL(recvmsg, SYSCALL_ON_FD | SYSCALL_RECEIVES),
	CALL(recvmmsg, SYSCALL_ON_FD | SYSCALL_RECEIVES),
	CALL(write, SYSCALL_ON_FD | SYSCALL_SENDS),
	CALL(writev, SYSCALL_ON_FD | SYSCALL_SENDS),
	CALL(pwrite64, SYSCALL_ON_FD | SYSCALL_SENDS),
	CALL(pwritev, SYSCALL_ON_FD | SYSCALL_SENDS),
	CALL(pwritev2, SYSCALL_ON_FD | SYSCALL_SENDS),
	CALL(sendto, SYSCALL_ON_FD | SYSCALL_SENDS),
	CALL(sendmsg, SYSCALL_ON_FD | SYSCALL_SENDS),
	CALL(sendmmsg, SYSCALL_ON_FD | SYSCALL_SENDS),
	CALL(sendfile, SYSCALL_ON_FD | SYSCALL_SENDS),
	CALL(splice, SYSCALL_ON_FD | SYSCALL_SENDS, WAIT_SPLICE),
	CALL(vmsplice, SYSCALL_ON_FD | SYSCALL_SENDS),
	CALL(tee, SYSCALL_ON_FD | SYSCALL_SENDS, WAIT_SPLICE),
	CALL(copy_file_range, SYSCALL_ON_FD | SYSCALL_SENDS),
	CALL(accept, SYSCALL_ON_FD, WAIT_ACCEPT),
	CALL(accept4, SYSCALL_ON_FD, WAIT_ACCEPT),
	CALL(connect, SYSCALL_ON_FD, WAIT_CONNECT),
	CALL(flock, SYSCALL_ON_FD, WAIT_FLOCK),
	CALL(fcntl, SYSCALL_ON_FD, WAIT_FCNTL),
	CALL(fsync, SYSCALL_ON_FD),
	CALL(fdatasync, SYSCALL_ON_FD),
	CALL(sync_file_range, SYSCALL_ON_FD),
	CALL(syncfs, SYSCALL_ON_FD),
	CALL(fallocate, SYSCALL_ON_FD),
	CALL(ftruncate, SYSCALL_ON_FD),
	CALL(ioctl, SYSCALL_ON_FD),
	CALL(getdents64, SYSCALL_ON_FD),
	CALL(fstat, SYSCALL_ON_FD),
	CALL(poll, SYSCALL_POLLS, WAIT_POLL),
	CALL(ppoll, SYSCALL_POLLS, WAIT_POLL),
	CALL(select, SYSCALL_POLLS, WAIT_SELECT),
	CALL(pselect6, SYSCALL_POLLS, WAIT_SELECT),
	CALL(epoll_wait, SYSCALL_POLLS | SYSCALL_FAILS_ON_STOP, WAIT_EPOLL),
	CALL(epoll_pwait, SYSCALL_POLLS | SYSCALL_FAILS_ON_STOP, WAIT_EPOLL),
	CALL(epoll_pwait2, SYSCALL_POLLS | SYSCALL_FAILS_ON_STOP, WAIT_EPOLL),
	CALL(futex, 0, WAIT_FUTEX),
	CALL(nanosleep, 0),
	CALL(clock_nanosleep, 0),
	CALL(pause, 0),
	CALL(rt_sigsuspend, 0, WAIT_SIGNAL),
	CALL(rt_sigtimedwait, SYSCALL_FAILS_ON_STOP),
	CALL(wait4, 0, WAIT_WAIT4),
	CALL(waitid, 0, WAIT_WAITID),
	CALL(semop, SYSCALL_FAILS_ON_STOP),
	CALL(semtimedop, SYSCALL_FAILS_ON_STOP),
	CALL(msgrcv, 0),
	CALL(msgsnd, 0),
	CALL(mq_timedreceive, 0),
	CALL(mq_timedsend, 0),
	CALL(io_getevents, SYSCALL_POLLS | SYSCALL_FAILS_ON_STOP),
	CALL(io_pgetevents, SYSCALL_POLLS),
	CALL(io_submit, 0),
	CALL(io_uring_enter, SYSCALL_FAILS_ON_STOP),
	CALL(restart_syscall, 0, WAIT_RESTARTED),
	CALL(open, 0, WAIT_PATH),
	CALL(openat, 0, WAIT_PATH_AT),
	CALL(openat2, 0, WAIT_PATH_AT),
	CALL(stat, 0, WAIT_PATH),
	CALL(lstat, 0, WAIT_PATH),
	CALL(newfstatat, 0, WAIT_PATH_AT),
	CALL(statx, 0, WAIT_PATH_AT),
	CALL(statfs, 0, WAIT_PATH),
	CALL(access, 0, WAIT_PATH),
	CALL(faccessat, 0, WAIT_PATH_AT),
	CALL(faccessat2, 0, WAIT_PATH_AT),
	CALL(link, 0),
	CALL(linkat, 0),
	CALL(symlink, 0),
	CALL(symlinkat, 0),
	CALL(socket, 0),
	CALL(bind, 0),
	CALL(getsockopt, 0),
	CALL(readlink, 0, WAIT_PATH),
	CALL(readlinkat, 0, WAIT_PATH_AT),
	CALL(mkdir, 0, WAIT_PATH),
	CALL(mkdirat, 0, WAIT_PATH_AT),
	CALL(rmdir, 0, WAIT_PATH),
	CALL(unlink, 0, WAIT_PATH),
	CALL(unlinkat, 0, WAIT_PATH_AT),
	CALL(rename, 0, WAIT_PATH),
	CALL(renameat, 0, WAIT_PATH_AT),
	CALL(renameat2, 0, WAIT_PATH_AT),
	CALL(truncate, 0, WAIT_PATH),
	CALL(chdir, 0, WAIT_PATH),
	CALL(sync, 0),
	CALL(msync, 0),
	CALL(mmap, 0),
	CALL(munmap, 0),
	CALL(mprotect, 0),
	CALL(mremap, 0),
	CALL(madvise, 0),
	CALL(mlock, 0),
	CALL(brk, 0),
	CALL(mount, 0),
	CALL(umount2, 0),
	CALL(getrandom, 0),
	CALL(sched_yield, 0),
	CALL(kill, 0),
	CALL(tkill, 0),
	CALL(tgkill, 0),
	CALL(rt_sigprocmask, 0),
	CALL(membarrier, 0),
	CALL(close, SYSCALL_NO_RESTART),
	CALL(clone, SYSCALL_NO_RESTART),
	CALL(clone3, SYSCALL_NO_RESTART),
	CALL(fork, SYSCALL_NO_RESTART),
	CALL(vfork, SYSCALL_NO_RESTART),
	CALL(execve, SYSCALL_NO_RESTART),
	CALL(execveat, SYSCALL_NO_RESTART),
	CALL(exit, SYSCALL_NO_RESTART),
	CALL(exit_group, SYSCALL_NO_RESTART),
	CALL(rt_sigreturn, SYSCALL_NO_RESTART),
};

// The call that the C library's older function makes.
#define OLD_OR(old, new) (SYS_##old < FIRST_SPARE_SYSCALL ? SYS_##old : SYS_##new)

// clang-format off
const long syscalls_attempted[] = {
	SYSCALL_GIVEN,
	SYS_connect, SYS_newfstatat, OLD_OR(access, faccessat), SYS_openat, SYS_flock, SYS_statx,
	OLD_OR(mkdir, mkdirat), SYS_bind, SYS_write, SYS_sendto, SYS_recvfrom, SYS_accept4,
	SYS_accept, SYS_fcntl, SYS_writev, SYS_sendmsg, OLD_OR(link, linkat),
	OLD_OR(symlink, symlinkat), SYS_read, SYS_readv, SYS_recvmsg, SYS_sendfile, SYS_pread64,
	SYS_pwrite64, SYS_open, SYS_stat, SYS_lstat, SYS_mkdirat, SYS_faccessat, SYS_faccessat2,
	SYS_socket, SYS_getsockopt, -1
};
// clang-format on

static struct call find(long number)
{
	return (size_t)number < ARRAY_SIZE(calls) ? calls[number] : (struct call){ 0 };
}

long syscall_meant(long number, const uint64_t arguments[6])
{
	return number == SYS_ppoll && !arguments[1] && !arguments[2] ? SYS_pause : number;
}

const char *syscall_name(long number)
{
	return find(number).name;
}

bool syscall_is(long number, unsigned flags)
{
	return find(number).flags & flags;
}

enum syscall_wait syscall_wait(long number)
{
	struct call call = find(number);
	return !call.wait && call.flags & SYSCALL_ON_FD ? WAIT_DESCRIPTOR : call.wait;
}

bool syscall_may_restart(long number)
{
	return syscall_name(number) && !syscall_is(number, SYSCALL_NO_RESTART);
}

bool syscall_is_large_transfer(long number, const uint64_t arguments[6])
{
	if (number == SYS_write || number == SYS_sendto)
		return arguments[2] > PIPE_BUF;
	return syscall_is(number, SYSCALL_SENDS) ||
	       (number == SYS_recvfrom && (arguments[3] & MSG_WAITALL)) ||
	       (number == SYS_recvmsg && (arguments[2] & MSG_WAITALL));
}
