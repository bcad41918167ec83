// Go's frames are left by the runtime's own table. Unlike DWARF, that survives stripping, and it
// needs no frame pointer, which a sleeping thread does not show.
#include "daemon/runtimes/go/goroutines.h"
#include "daemon/runtimes/go/names.h"
#include "daemon/runtimes/go/steps.h"
#include "daemon/runtimes/provider.h"

enum {
	MOST_SEARCHES = 5
};

static void *read_frames(struct module *module)
{
	return go_frames_read(module->fd);
}

static const struct go_frames *frames_of(struct module *module)
{
	static const struct derivation table = { read_frames, go_frames_free };
	return module->is_elf ? module_derive(module, &table) : NULL;
}

struct go {
	uint64_t address; // In the Go code that a thread was first found in, or 0.
	enum g_search search;
	int searches;
	struct g_layout layout;
};

// Go may be in a library of any program, so it is known to be there only once a stack shows it.
static void *detect(struct host *host)
{
	return NEW(struct go);
}

static void find_layout(struct go *go, struct host *host, const struct go_frames *frames,
			uint64_t bias)
{
	if (go->search == G_NO_LIST)
		go->search = ++go->searches > MOST_SEARCHES
				     ? G_UNKNOWN
				     : g_layout_find(host->remote, frames, bias, &go->layout);
}

static enum step step(void *self, struct host *host, struct walk *walk, struct rule *rule)
{
	const struct place *place = &walk_last(walk)->place;
	const struct go_frames *frames = frames_of(place->module);
	if (!frames)
		return STEP_DECLINED;
	struct go *go = self;
	go->address = go->address ?: walk_last(walk)->pc;
	// Nothing called the trampoline, so the address before it is in some other function.
	if (go_frames_find(frames, place->address + 1).kind == GO_SIGNAL)
		return STEP_SIGNAL;
	struct go_frame frame = go_frames_find(frames, place->address);
	switch (frame.kind) {
	case GO_NONE:
		return STEP_DECLINED;
	case GO_OUTERMOST:
		return STEP_OUTERMOST;
	case GO_SWITCH:
		if (ARCH_HAS_LINK && !go->searches)
			find_layout(go, host, frames, go_bias(walk_last(walk)));
		return go_step_to_goroutine(host, walk, frames, frame,
					    go->search == G_UNKNOWN ? NULL : &go->layout, rule);
	default:
		return go_step_to_caller(walk, frames, frame, rule);
	}
}

static bool tasks(void *self, struct host *host, struct task_sink *sink)
{
	struct go *go = self;
	const struct mapping *code = go->address ? space_find(host->space, go->address) : NULL;
	const struct go_frames *frames = code ? frames_of(code->module) : NULL;
	if (!frames)
		return true;
	find_layout(go, host, frames, code->bias);
	if (go->search == G_UNKNOWN)
		host_notice(host, "pmpd cannot find the goroutines of this Go program, so only "
				  "threads are shown. It knows Go 1.18 and later.");
	return go->search != G_FOUND || goroutines_list(host, code, frames, &go->layout, sink);
}

static struct name_table open_names(Elf *elf)
{
	return (struct name_table){ go_table_open(elf), go_names_find };
}

const struct provider go_provider = {
	.detect = detect,
	.close = free,
	.step = step,
	.task_noun = "goroutine",
	.tasks = tasks,
	.open_names = open_names,
};
