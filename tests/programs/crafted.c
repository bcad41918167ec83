// Sleeps with unwind tables, a stack or mappings that are made to cost their reader dearly.
#include "program.h"
#include <alloca.h>
#include <fcntl.h>
#include <sys/fanotify.h>
#include <sys/mman.h>

FRAME static void sleep_here(void)
{
	ready();
	for (;;)
		pause();
}

// Saves register 100,000,000, and then remembers that state eight times.
FRAME static void huge_register(void)
{
	__asm__(".cfi_escape 0x05, 0x80, 0xc2, 0xd7, 0x2f, 1, 10, 10, 10, 10, 10, 10, 10, 10");
	sleep_here();
}

// The CFA is an expression that skips back to its own start.
FRAME static void looping_expression(void)
{
	__asm__(".cfi_escape 0x0f, 3, 0x2f, 0xfd, 0xff");
	sleep_here();
}

// Each frame is a candidate for the innermost's frame pointer, and none leads to the stack's end.
FRAME static void recurse(long depth)
{
	*(volatile char *)alloca(depth % 2 + 1) = 0;
	if (depth)
		recurse(depth - 1);
	else
		sleep_here();
}

FRAME static void many_candidates(void)
{
	__asm__(".cfi_escape 0x0f, 1, 0xff");
	recurse(150000);
}

FRAME static void many_mappings(const char *path)
{
	int fd = open(path, O_RDWR | O_CREAT, 0600);
	CHECK(fd >= 0 && !ftruncate(fd, 200 << 20) && !unlink(path));
	for (int i = 0; i < 20000; i++)
		CHECK(mmap(NULL, 200 << 20, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0) !=
		      MAP_FAILED);
	sleep_here();
}

// Opening the file then waits for an answer that never comes.
FRAME static void hung_file(const char *path)
{
	int group = fanotify_init(FAN_CLASS_CONTENT, O_RDONLY);
	if (group < 0 || fanotify_mark(group, FAN_MARK_ADD, FAN_OPEN_PERM, AT_FDCWD, path))
		say("unsupported");
	sleep_here();
}

int main(int argc, char **argv)
{
	const char *kind = argc > 1 ? argv[1] : "";
	if (!strcmp(kind, "huge_register"))
		huge_register();
	if (!strcmp(kind, "looping_expression"))
		looping_expression();
	if (!strcmp(kind, "many_candidates"))
		many_candidates();
	if (!strcmp(kind, "many_mappings"))
		many_mappings("mapped");
	if (!strcmp(kind, "hung_file"))
		hung_file(argv[argc > 2 ? 2 : 0]);
	sleep_here();
}
