// Spins in code that it has generated, and says where that is. Tests describe it to pmpd.
// It maps the file that it is given, as a JIT does its jitdump.
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

int main(int argc, char **argv)
{
#ifdef __aarch64__
	// Two functions that leave the frame pointer as main has it, as LLVM's may.
	static const unsigned spin[] = {
		0x14000003, // b 2f
		0xb400001f, // 1: cbz xzr, 1b
		0xd65f03c0, // ret
		0xf81f0ffe, // 2: str x30, [sp, #-16]!
		0x97fffffd, // bl 1b
		0xf84107fe, // ldr x30, [sp], #16
		0xd65f03c0, // ret
	};
#else
	// push %rbp; mov %rsp,%rbp; 1: jmp 1b
	static const unsigned char spin[] = { 0x55, 0x48, 0x89, 0xe5, 0xeb, 0xfe };
#endif
	void *code = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (code == MAP_FAILED || (argc > 1 && mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE,
						    open(argv[1], O_RDONLY), 0) == MAP_FAILED))
		return 1;
	memcpy(code, spin, sizeof spin);
	__builtin___clear_cache(code, (char *)code + sizeof spin);
	printf("%p ready\n", code);
	fflush(stdout);
	((void (*)(void))code)();
	return 0;
}
