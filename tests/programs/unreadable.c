// After a line on stdin, reading one thread's stack blocks, as if it were on a dead server. After
// another it no longer does. It says "refused" if it may not use userfaultfd.
#include "program.h"
#include <linux/userfaultfd.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>

enum {
	STACK = 256 * 1024,
	BEYOND = 64 * 1024,
};

static void *doze(void *unused)
{
	for (;;)
		usleep(10000);
	return NULL;
}

int main(void)
{
	int faults = (int)syscall(SYS_userfaultfd, 0);
	if (faults < 0 || ioctl(faults, UFFDIO_API, &(struct uffdio_api){ UFFD_API })) {
		say("refused");
		return 0;
	}
	char *stack = mmap(NULL, STACK + BEYOND, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	pthread_t thread;
	pthread_attr_t attributes;
	pthread_attr_init(&attributes);
	pthread_attr_setstack(&attributes, stack, STACK);
	CHECK(!pthread_create(&thread, &attributes, doze, NULL));
	ready();

	// The thread never touches what lies past its stack, but a copy of the stack runs into it.
	await_line();
	struct uffdio_register missing = { { (uintptr_t)stack + STACK, BEYOND },
					   UFFDIO_REGISTER_MODE_MISSING };
	CHECK(!ioctl(faults, UFFDIO_REGISTER, &missing));
	CHECK(!madvise(stack + STACK, BEYOND, MADV_DONTNEED));
	await_line();
	close(faults);
	await_line();
	return 0;
}
