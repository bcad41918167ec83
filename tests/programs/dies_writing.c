// Preloaded, it kills the process halfway through its $FATAL_WRITE'th write to a database.
#include <signal.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
ssize_t pwrite64(int fd, const void *data, size_t size, off_t offset)
{
	static long count;
	const char *fatal = getenv("FATAL_WRITE");
	if (fatal && ++count == strtol(fatal, NULL, 10)) {
		syscall(SYS_pwrite64, fd, data, size / 2, offset);
		raise(SIGKILL);
	}
	return syscall(SYS_pwrite64, fd, data, size, offset);
}
