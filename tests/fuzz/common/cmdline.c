// A target's command line. Whatever comes before it, the value of an option is dropped.
#include "common/cmdline.h"
#include "common/alloc.h"
#include "tests/fuzz/fuzz.h"
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const char last[] = "\0--key=Zq7Xw";
	AUTO(free) char *line = xmalloc(size + sizeof last);
	memcpy(mempcpy(line, data, size), last, sizeof last);
	AUTO(free) char *once = cmdline_reduce(line, size + sizeof last);
	AUTO(free) char *twice = cmdline_reduce(once, strlen(once));
	if (strpbrk(once, "\033\r\n'\"") ||
	    (strstr(once, "Zq7Xw") && !memmem(data, size, "Zq7Xw", 5)))
		abort();
	return 0;
}
