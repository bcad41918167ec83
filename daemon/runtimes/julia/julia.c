// Julia describes its compiled code through the GDB JIT interface, if it is asked to.
#include "daemon/runtimes/provider.h"

static void *detect(struct host *host)
{
	if (host_find_module(host, "libjulia*"))
		host->advice =
			"Julia's compiled code has no names: start it with ENABLE_GDBLISTENER=1.";
	return NULL;
}

static void prepare(const char *program)
{
	setenv("ENABLE_GDBLISTENER", "1", false);
}

const struct provider julia_provider = {
	.detect = detect,
	.prepare = prepare,
};
