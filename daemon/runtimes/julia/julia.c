// Julia's compiled code keeps frame pointers, so the unwinder needs no help with it. What it lacks
// is names, which registry.c finds. The system image and package images are ordinary libraries.
#include "daemon/runtimes/julia/registry.h"
#include "daemon/runtimes/julia/scheduler.h"
#include "daemon/runtimes/provider.h"
#include "daemon/runtimes/variables.h"

#define CODEGEN "libjulia-codegen*"

struct julia {
	uint64_t registry; // 0 until it has been found.
	unsigned generation; // Of the space, when it was last looked for.
	struct jit_loaded loaded;
	struct julia_scheduler scheduler;
};

static void *detect(struct host *host)
{
	if (!host_find_module(host, "libjulia*"))
		return NULL;
	struct julia *julia = NEW(struct julia);
	julia->generation = host->space->generation - 1;
	return julia;
}

static void close_julia(void *self)
{
	struct julia *julia = self;
	jit_loaded_clear(&julia->loaded);
	free(julia);
}

// The registry is made as its library is loaded, before there is any code to look up.
static void find_registry(struct julia *julia, struct host *host)
{
	julia->generation = host->space->generation;
	struct variables used = variables_of(host, CODEGEN, "jl_getUnwindInfo_impl");
	for (size_t i = 0; i < used.count && !julia->registry; i++) {
		uint64_t pointer = remote_word(host->remote, used.addresses[i]);
		if (julia_registry_is_valid(host->remote, pointer))
			julia->registry = pointer;
	}
	if (!julia->registry && host_find_module(host, CODEGEN))
		host_notice(host, "Compiled Julia code has no names in this build of Julia. It has "
				  "them if it is started with ENABLE_GDBLISTENER=1.");
}

static enum expansion expand(void *self, struct host *host, const struct frame *frame,
			     struct frames *out)
{
	struct julia *julia = self;
	if (jit_loaded_expand(&julia->loaded, host, frame, out))
		return EXPANSION_DONE;
	if (!julia->registry && julia->generation != host->space->generation)
		find_registry(julia, host);
	if (!julia->registry)
		return EXPANSION_UNKNOWN;
	struct jit_section section;
	remote_forget(host->remote);
	bool found = julia_registry_find(host->remote, julia->registry,
					 frame->pc - !frame->interrupted, &section) &&
		     jit_loaded_add(&julia->loaded, host, &section) &&
		     jit_loaded_expand(&julia->loaded, host, frame, out);
	return found ? EXPANSION_DONE : EXPANSION_UNKNOWN;
}

static bool tasks(void *self, struct host *host, struct task_sink *sink)
{
	struct julia *julia = self;
	return julia_scheduler_list(&julia->scheduler, host, sink);
}

const struct provider julia_provider = {
	.detect = detect,
	.close = close_julia,
	.expand = expand,
	.task_noun = "task",
	.tasks = tasks,
};
