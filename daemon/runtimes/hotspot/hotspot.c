// HotSpot lists its compiled code in a perf map, if it is asked to.
#include "daemon/runtimes/provider.h"
#include <string.h>

static void *detect(struct host *host)
{
	if (host_find_module(host, "libjvm.so"))
		host->advice =
			"Java methods have no names until `jcmd PID Compiler.perfmap` is run, "
			"and need -XX:+PreserveFramePointer for whole stacks.";
	return NULL;
}

// "long shop.Cart.total(int, boolean)"
static bool split_name(char *name, struct source_frame *out)
{
	char *space = strchr(name, ' '), *open = strchr(name, '(');
	if (!space || !open || open < space || name[strlen(name) - 1] != ')' ||
	    !memchr(space, '.', open - space) || memchr(space + 1, ' ', open - space - 1) ||
	    memchr(name, ':', open - name))
		return false;
	*open = '\0';
	out->name = space + 1;
	return true;
}

const struct provider hotspot_provider = {
	.detect = detect,
	.split_name = split_name,
};
