// Go's frames are left by the runtime's own table. Unlike DWARF, that survives stripping, and it
// needs no frame pointer, which a sleeping thread does not show.
#include "daemon/runtimes/go/frames.h"
#include "daemon/runtimes/go/names.h"
#include "daemon/runtimes/provider.h"

static void *read_frames(struct module *module)
{
	return go_frames_read(module->fd);
}

// Go runs its own runtime, C and the vdso on the thread's stack. The frame pointer leads back to
// the goroutine's.
static enum step step_to_goroutine(struct walk *walk, struct registers *caller)
{
	uint64_t fp = walk_last(walk)->fp, pc, saved_fp;
	if (!fp)
		return STEP_FAILED;
	walk_note_stack(walk, fp);
	if (!walk_read(walk, fp, &saved_fp) || !walk_read(walk, fp + sizeof fp, &pc))
		return STEP_FAILED;
	registers_set(caller, REGISTER_FP, saved_fp);
	registers_set(caller, REGISTER_PC, pc);
	registers_set(caller, REGISTER_SP, fp + 2 * sizeof fp);
	return STEP_SWITCHED;
}

// A function that has a frame keeps its caller's frame pointer just below the return address.
static enum step step_to_caller(struct walk *walk, struct go_frame frame, struct registers *caller)
{
	uint64_t slot = walk_last(walk)->sp + frame.size, fp = walk_last(walk)->fp, pc;
	if (!walk_read(walk, slot, &pc) || (frame.size && !walk_read(walk, slot - sizeof fp, &fp)))
		return STEP_FAILED;
	if (fp)
		registers_set(caller, REGISTER_FP, fp);
	registers_set(caller, REGISTER_PC, pc);
	registers_set(caller, REGISTER_SP, slot + sizeof pc);
	return frame.kind == GO_INJECTED ? STEP_INTERRUPTED : STEP_CALLER;
}

static enum step step(void *self, struct host *host, struct walk *walk, struct registers *caller)
{
	static const struct derivation table = { read_frames, go_frames_free };
	const struct place *place = &walk_last(walk)->place;
	const struct go_frames *frames =
		place->module->is_elf ? module_derive(place->module, &table) : NULL;
	if (!frames)
		return STEP_DECLINED;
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
		return step_to_goroutine(walk, caller);
	default:
		return step_to_caller(walk, frame, caller);
	}
}

static struct name_table open_names(Elf *elf)
{
	return (struct name_table){ go_table_open(elf), go_names_find };
}

const struct provider go_provider = {
	.step = step,
	.open_names = open_names,
};
