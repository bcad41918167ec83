#include "daemon/arch/syscalls.h"
#include <limits.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#define CALL(name, flags) [SYS_##name] = { #name, flags }

// The calls that a thread can be found waiting in.
static const struct call {
	const char *name;
	unsigned flags;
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
	CALL(splice, SYSCALL_ON_FD | SYSCALL_SENDS),
	CALL(vmsplice, SYSCALL_ON_FD | SYSCALL_SENDS),
	CALL(tee, SYSCALL_ON_FD | SYSCALL_SENDS),
	CALL(copy_file_range, SYSCALL_ON_FD | SYSCALL_SENDS),
	CALL(accept, SYSCALL_ON_FD),
	CALL(accept4, SYSCALL_ON_FD),
	CALL(connect, SYSCALL_ON_FD),
	CALL(flock, SYSCALL_ON_FD),
	CALL(fcntl, SYSCALL_ON_FD),
	CALL(fsync, SYSCALL_ON_FD),
	CALL(fdatasync, SYSCALL_ON_FD),
	CALL(sync_file_range, SYSCALL_ON_FD),
	CALL(syncfs, SYSCALL_ON_FD),
	CALL(fallocate, SYSCALL_ON_FD),
	CALL(ftruncate, SYSCALL_ON_FD),
	CALL(ioctl, SYSCALL_ON_FD),
	CALL(getdents64, SYSCALL_ON_FD),
	CALL(fstat, SYSCALL_ON_FD),
	CALL(poll, SYSCALL_POLLS),
	CALL(ppoll, SYSCALL_POLLS),
	CALL(select, SYSCALL_POLLS),
	CALL(pselect6, SYSCALL_POLLS),
	CALL(epoll_wait, SYSCALL_POLLS),
	CALL(epoll_pwait, SYSCALL_POLLS),
	CALL(epoll_pwait2, SYSCALL_POLLS),
	CALL(futex, 0),
	CALL(nanosleep, 0),
	CALL(clock_nanosleep, 0),
	CALL(pause, 0),
	CALL(rt_sigsuspend, 0),
	CALL(rt_sigtimedwait, 0),
	CALL(wait4, 0),
	CALL(waitid, 0),
	CALL(semop, 0),
	CALL(semtimedop, 0),
	CALL(msgrcv, 0),
	CALL(msgsnd, 0),
	CALL(mq_timedreceive, 0),
	CALL(mq_timedsend, 0),
	CALL(io_getevents, SYSCALL_POLLS),
	CALL(io_pgetevents, SYSCALL_POLLS),
	CALL(io_submit, 0),
	CALL(io_uring_enter, 0),
	CALL(restart_syscall, 0),
	CALL(open, 0),
	CALL(openat, 0),
	CALL(openat2, 0),
	CALL(stat, 0),
	CALL(lstat, 0),
	CALL(newfstatat, 0),
	CALL(statx, 0),
	CALL(statfs, 0),
	CALL(access, 0),
	CALL(faccessat, 0),
	CALL(readlink, 0),
	CALL(readlinkat, 0),
	CALL(mkdir, 0),
	CALL(mkdirat, 0),
	CALL(rmdir, 0),
	CALL(unlink, 0),
	CALL(unlinkat, 0),
	CALL(rename, 0),
	CALL(renameat, 0),
	CALL(renameat2, 0),
	CALL(truncate, 0),
	CALL(chdir, 0),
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

static struct call find(long number)
{
	return (size_t)number < ARRAY_SIZE(calls) ? calls[number] : (struct call){ 0 };
}

const char *syscall_name(long number)
{
	return find(number).name;
}

bool syscall_is(long number, unsigned flags)
{
	return find(number).flags & flags;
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
