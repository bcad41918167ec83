#include "common/store/syscalls.h"
#include "common/file.h"
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <sqlite3.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <sys/mman.h>

// The latest mappings. Each indexes 16 MB of log, and sqlite maps nothing else.
static struct {
	char *start;
	size_t size;
} mappings[64];
static atomic_uint mapping_count, lost_pages;
static struct sigaction usual_action;
static _Thread_local bool ignores_readers;

static int careful_open(const char *path, int flags, int mode)
{
	if ((flags & O_ACCMODE) == O_RDONLY)
		return open(path, flags | O_NONBLOCK);
	return file_open(path, flags, mode);
}

static int insistent_fcntl(int fd, int command, ...)
{
	va_list args;
	va_start(args, command);
	struct flock *lock = va_arg(args, void *);
	va_end(args);
	int result = fcntl(fd, command, lock);
	if (result >= 0 || command != F_SETLK || errno != EAGAIN)
		return result;
	off_t end = SHM_READERS_LOCKS + (ignores_readers ? SHM_READERS : 0);
	if (lock->l_start < SHM_WRITERS_LOCKS || lock->l_start + lock->l_len > end)
		return result;
	// This fails only if a writer has the lock. Among pmpd, the lock file does the rest.
	struct flock shared = *lock;
	shared.l_type = F_RDLCK;
	return fcntl(fd, F_SETLK, &shared);
}

static void *noted_mmap(void *address, size_t size, int protection, int flags, int fd, off_t offset)
{
	size_t index = mapping_count++ % ARRAY_SIZE(mappings);
	mappings[index].size = size;
	return mappings[index].start = mmap(address, size, protection, flags, fd, offset);
}

// The access that faulted is tried again when this returns.
static void replace_lost_pages(int number, siginfo_t *info, void *context)
{
	for (size_t i = 0; i < ARRAY_SIZE(mappings) && info->si_code == BUS_ADRERR; i++) {
		if ((uintptr_t)info->si_addr - (uintptr_t)mappings[i].start < mappings[i].size &&
		    mmap(mappings[i].start, mappings[i].size, PROT_READ | PROT_WRITE,
			 MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED) {
			lost_pages++;
			return;
		}
	}
	sigaction(SIGBUS, &usual_action, NULL);
}

static void install(void)
{
	sqlite3_vfs *vfs = sqlite3_vfs_find(NULL);
	vfs->xSetSystemCall(vfs, "open", (sqlite3_syscall_ptr)careful_open);
	vfs->xSetSystemCall(vfs, "fcntl", (sqlite3_syscall_ptr)insistent_fcntl);
	vfs->xSetSystemCall(vfs, "mmap", (sqlite3_syscall_ptr)noted_mmap);
	vfs->xSetSystemCall(vfs, "unlink", (sqlite3_syscall_ptr)file_remove);
	vfs->xSetSystemCall(vfs, "fchown", (sqlite3_syscall_ptr)file_set_owner);
	vfs->xSetSystemCall(vfs, "fchmod", (sqlite3_syscall_ptr)file_set_mode);
	struct sigaction action = { .sa_sigaction = replace_lost_pages, .sa_flags = SA_SIGINFO };
	sigaction(SIGBUS, &action, &usual_action);
}

void syscalls_install(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	pthread_once(&once, install);
}

void syscalls_ignore_readers(bool ignore)
{
	ignores_readers = ignore;
}

unsigned syscalls_lost_pages(void)
{
	return lost_pages;
}
