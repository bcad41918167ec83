// Look-ups that really hang: they read a page of this process that userfaultfd never supplies.
#include "daemon/waits/resolver.h"
#include "common/clock.h"
#include "tests/unit/unit.h"
#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>

enum {
	HUNG_PID = 101,
	OTHER_PID = 102,
	PAGE_BYTES = 1 << 16,
};

static struct query *ask_about_open(struct resolver *resolver, pid_t pid, const char *path)
{
	struct query *query = query_new(
		&(struct question){ pid, getpid(), { SYS_openat, { 0, (uintptr_t)path } } });
	resolver_ask(resolver, query);
	return query;
}

static void await_answer(struct resolver *resolver, const struct query *query, int64_t now_us)
{
	for (; query->state == QUERY_PENDING; usleep(1000))
		resolver_run(resolver, now_us);
	assert_int_equal(query->state, QUERY_ANSWERED);
}

static void hang_once(struct resolver *resolver, int64_t now_us)
{
	int faults = (int)syscall(SYS_userfaultfd, O_CLOEXEC | O_NONBLOCK);
	if (faults < 0)
		skip();
	char *page = mmap(NULL, PAGE_BYTES, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct uffdio_register range = { { (uintptr_t)page, PAGE_BYTES },
					 UFFDIO_REGISTER_MODE_MISSING };
	assert_int_equal(ioctl(faults, UFFDIO_API, &(struct uffdio_api){ UFFD_API }), 0);
	assert_int_equal(ioctl(faults, UFFDIO_REGISTER, &range), 0);
	struct query *hung = ask_about_open(resolver, HUNG_PID, page);
	struct query *behind = ask_about_open(resolver, OTHER_PID, "/behind");
	while (!poll(&(struct pollfd){ faults, POLLIN }, 1, 1))
		resolver_run(resolver, now_us);
	assert_int_equal(behind->state, QUERY_PENDING);

	now_us += MINUTE_US;
	assert_true(resolver_accepts(resolver, OTHER_PID, now_us));
	assert_false(resolver_accepts(resolver, HUNG_PID, now_us));
	assert_int_equal(behind->state, QUERY_DROPPED);
	struct query *again = ask_about_open(resolver, OTHER_PID, "/again");
	await_answer(resolver, again, now_us);
	assert_string_equal(again->answer->ends.items->name, "/again");

	close(faults);
	while (!resolver_accepts(resolver, HUNG_PID, now_us))
		usleep(1000);
	assert_int_equal(hung->state, QUERY_DROPPED);
	query_unref(hung);
	query_unref(behind);
	query_unref(again);
	munmap(page, PAGE_BYTES);
}

static void a_hung_look_up_holds_up_only_its_own_process_however_many_came_before(void **state)
{
	struct resolver *resolver = resolver_new();
	for (int i = 0; i < 100; i++)
		hang_once(resolver, 10 * MINUTE_US * i);
	resolver_free(resolver);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(
			a_hung_look_up_holds_up_only_its_own_process_however_many_came_before),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
