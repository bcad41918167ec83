#include "daemon/runtimes/julia/context.h"
#include "tests/unit/unit.h"
#include <pthread.h>
#include <unistd.h>

// qemu-user has no process_vm_readv(). Whole pages are read, with the gaps that ASan leaves in
// them.
__attribute__((no_sanitize_address)) static size_t
read_own(struct target *target, const struct iovec *pieces, size_t count, void *buffer)
{
	size_t size = 0;
	for (size_t i = 0; i < count; i++)
		for (size_t at = 0; at < pieces[i].iov_len; at++)
			((char *)buffer)[size++] = ((const volatile char *)pieces[i].iov_base)[at];
	return size;
}

static void what_setjmp_saved_is_unscrambled(void **state)
{
	static sigjmp_buf saved;
	sigsetjmp(saved, 0);
	pid_t pid = getpid();
	struct identity *identity = identity_read(pid, 0, pid, &(struct proc_stat){ 0 }, false);
	AUTO(target_close) struct target *target = target_open_live(identity, pid);
	identity_unref(identity);
	struct target_ops ops = *target->ops;
	ops.read = read_own;
	target->ops = &ops;
	struct space space = { target };
	space_refresh(&space);
	struct host host = { target, &space, remote_begin(target) };

	uint64_t guard = julia_context_guard(&host, pthread_self());
	struct registers found = julia_context_read(host.remote, (uintptr_t)saved, guard);
	uintptr_t code = (uintptr_t)what_setjmp_saved_is_unscrambled;
	uintptr_t frame = (uintptr_t)__builtin_frame_address(0);
	assert_in_range(found.value[REGISTER_PC], code + 1, code + 1024);
	assert_in_range(found.value[REGISTER_SP], frame - 4096, frame);
	assert_int_equal(found.value[REGISTER_FP], frame);
	space_clear(&space);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(what_setjmp_saved_is_unscrambled),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
