// Layouts of versions of glibc that this machine does not have, in the memory of a made-up target.
#include "daemon/waits/futex.h"
#include "daemon/arch/registers.h"
#include "tests/unit/unit.h"
#include <linux/futex.h>
#include <sys/syscall.h>

enum {
	BASE = 0x10000,
	PC = BASE + 16,
	DATA = BASE + 1024,
	OWNER = 4711,
};

static uint32_t memory[1024];

static size_t read_memory(struct target *target, const struct iovec *pieces, size_t count,
			  void *buffer)
{
	uintptr_t offset = (uintptr_t)pieces->iov_base - BASE;
	if (offset > sizeof memory - pieces->iov_len)
		return 0;
	memcpy(buffer, (char *)memory + offset, pieces->iov_len);
	return pieces->iov_len;
}

static uint32_t *clear_data(void)
{
	memset(memory, 0, sizeof memory);
	return memory + (DATA - BASE) / 4;
}

static bool read_wait(const char *library, uint64_t address, int operation, uint32_t expected,
		      struct futex_wait *out)
{
	static const struct target_ops ops = { .read = read_memory };
	struct mapping code = { BASE, DATA, .module = &(struct module){ 0 },
				.path = (char *)library };
	struct space space = { &(struct target){ &ops }, { &code, 1, 1 } };
	struct proc_syscall call = { SYS_futex, { address, operation, expected }, .pc = PC };
	return futex_read(&call, &space, out);
}

static void a_join_names_its_thread_whichever_word_it_waits_on(void **state)
{
	uint32_t *descriptor = clear_data();
	descriptor[GLIBC_THREAD_SELF / 4] = DATA + GLIBC_THREAD_SELF_TARGET;
	descriptor[GLIBC_THREAD_TID / 4] = OWNER;
	// The id until 2.42; then the state, where 2.43 has it and where it might move.
	const uint32_t words[][2] = {
		{ GLIBC_THREAD_TID, OWNER }, { 0x624, 2 }, { 0x624, 1 }, { 0x630, 2 }
	};
	for (size_t i = 0; i < ARRAY_SIZE(words); i++) {
		struct futex_wait wait;
		assert_true(read_wait("/lib/libc.so.6", DATA + words[i][0], FUTEX_WAIT_BITSET,
				      words[i][1], &wait));
		assert_int_equal(wait.kind, END_THREAD);
		assert_int_equal(wait.owner, OWNER);
	}
	struct futex_wait wait;
	assert_false(read_wait("/lib/libc.so.6", DATA + 0x624, FUTEX_WAIT_BITSET, 7, &wait));
	assert_false(read_wait("/lib/libc.so.6", DATA + 0x900, FUTEX_WAIT_BITSET, 2, &wait));
}

static void a_rwlock_from_before_2_25_names_its_writer(void **state)
{
	const uint32_t written[] = { 0, 0, 17, 0, 1, 1, OWNER };
	memcpy(clear_data(), written, sizeof written);
	for (int word = 2; word <= 3; word++) {
		struct futex_wait wait;
		assert_true(read_wait("/lib64/libpthread-2.17.so", DATA + 4 * word,
				      FUTEX_WAIT_PRIVATE, written[word], &wait));
		assert_int_equal(wait.kind, END_RWLOCK);
		assert_int_equal(wait.address, DATA);
		assert_int_equal(wait.owner, OWNER);
		assert_false(read_wait("/lib64/libpthread-2.28.so", DATA + 4 * word,
				       FUTEX_WAIT_PRIVATE, written[word], &wait));
	}
}

static void an_old_condition_variable_or_semaphore_is_no_rwlock(void **state)
{
	struct futex_wait wait;
	// Each follows two small numbers.
	const uint32_t condition[] = { 0, 1, 0, 5, 3, 0, 2, 0, 2 };
	memcpy(clear_data(), condition, sizeof condition);
	assert_false(
		read_wait("/lib64/libpthread-2.17.so", DATA + 12, FUTEX_WAIT_PRIVATE, 5, &wait));
	const uint32_t semaphore[] = { 0, 1, 0, FUTEX_PRIVATE_FLAG, 1 };
	memcpy(clear_data(), semaphore, sizeof semaphore);
	assert_false(
		read_wait("/lib64/libpthread-2.17.so", DATA + 8, FUTEX_WAIT_PRIVATE, 0, &wait));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_join_names_its_thread_whichever_word_it_waits_on),
		cmocka_unit_test(a_rwlock_from_before_2_25_names_its_writer),
		cmocka_unit_test(an_old_condition_variable_or_semaphore_is_no_rwlock),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
