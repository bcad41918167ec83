// A core file, plain or compressed, and the stacks of its threads.
#include "daemon/core/core.h"
#include "daemon/snapshot/snapshot.h"
#include "daemon/waits/futex.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO(fuzz_remove) char *path = fuzz_path(data, size);
	AUTO(core_close) struct core *core = NULL;
	AUTO(error_free) struct error *err = core_open(path, &core);
	err = err ? err : core_load(core, &(struct core_options){ path });
	if (err)
		return 0;
	AUTO(program_free) struct program *program = program_new(core_target(core));
	FOR_EACH(thread, &core->threads) {
		struct capture capture = { thread->saved.general };
		struct snapshot snapshot = { thread->tid };
		capture_copy(&capture, program->target,
			     &(struct capture_plan){ CAPTURE_USUAL_BYTES });
		snapshot_take(program, &snapshot, &(struct moment){ &capture, .still = true }, NULL,
			      1);
		futex_object(&thread->call, &program->space);
		snapshot_clear(&snapshot);
		capture_clear(&capture);
	}
	return 0;
}
