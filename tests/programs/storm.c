// storm exec|threads|vfork|calls|busy: does that without end, and answers each line on stdin with
// "alive LINE" from the loop that does it.
#include "program.h"
#include <poll.h>
#include <sys/syscall.h>
#include <sys/wait.h>

static char **arguments;

static void answer(void)
{
	char line[64];
	if (poll(&(struct pollfd){ .fd = STDIN_FILENO, .events = POLLIN }, 1, 0) != 1)
		return;
	ssize_t length = read(STDIN_FILENO, line, sizeof line);
	if (length <= 0)
		_exit(0);
	printf("alive %.*s", (int)length, line);
	fflush(stdout);
}

FRAME static void *work_briefly(void *unused)
{
	burn(200000);
	return NULL;
}

FRAME static void *work_until_exec(void *unused)
{
	for (;;)
		burn(1000);
	return NULL;
}

static void *exec_again(void *unused)
{
	burn(2000000);
	execl(arguments[0], arguments[0], "exec", "again", NULL);
	CHECK(!"exec");
	return NULL;
}

// The hard case: the thread that execs is not the leader, and a sibling is there to be held.
static void exec_from_thread(void)
{
	start_thread("execer", exec_again, NULL);
	work_until_exec(NULL);
}

static void churn_threads(void)
{
	pthread_t threads[4];
	for (int i = 0; i < 4; i++)
		threads[i] = start_thread("brief", work_briefly, NULL);
	for (int i = 0; i < 4; i++)
		pthread_join(threads[i], NULL);
}

// The parent cannot be stopped until the child is done, and runs just before that wait.
FRAME static void wait_in_vfork(void)
{
	burn(1000000);
	// NOLINTBEGIN(clang-analyzer-*): a slow child of vfork is the point.
	pid_t child = vfork();
	if (child == 0) {
		usleep(5000);
		_exit(0);
	}
	// NOLINTEND(clang-analyzer-*)
	CHECK(waitpid(child, NULL, 0) == child);
}

// A sample that finds it in the kernel has a PC at which the next system call is made.
FRAME static void call_back_to_back(void)
{
	for (int i = 0; i < 1000; i++) {
#ifdef __aarch64__
		__asm__ volatile("mov x8, %0; .rept 16; svc #0; .endr" ::"i"(SYS_getppid)
				 : "x0", "x8");
#else
		getppid();
#endif
	}
}

int main(int argc, char **argv)
{
	arguments = argv;
	CHECK(argc > 1);
	if (argc == 2)
		ready();
	for (;;) {
		answer();
		if (strcmp(argv[1], "exec") == 0)
			exec_from_thread();
		else if (strcmp(argv[1], "threads") == 0)
			churn_threads();
		else if (strcmp(argv[1], "vfork") == 0)
			wait_in_vfork();
		else if (strcmp(argv[1], "calls") == 0)
			call_back_to_back();
		else
			work_briefly(NULL);
	}
}
