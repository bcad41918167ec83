#include "daemon/target/procfs.h"
#include "daemon/target/maps.h"
#include "tests/unit/unit.h"
#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/wait.h>

#define STAT_TAIL " 7 1 1 0 -1 4194304 0 0 0 0 0 0 0 0 20 0 1 0 555 1000 10 99 "

static void thread_name_may_contain_parentheses(void **state)
{
	struct proc_stat stat;
	assert_true(proc_parse_stat("42 (io) (\n2)) D" STAT_TAIL "4096 8192 140000", &stat));
	assert_string_equal(stat.name, "io) (\n2)");
	assert_int_equal(stat.state, 'D');
	assert_int_equal(stat.parent_pid, 7);
	assert_int_equal(stat.start_ticks, 555);
}

static void image_differs_after_exec_and_is_hidden_without_permission(void **state)
{
	struct proc_stat before, after, hidden;
	assert_true(proc_parse_stat("1 (a) S" STAT_TAIL "4096 8192 140000", &before));
	assert_true(proc_parse_stat("1 (a) S" STAT_TAIL "4096 8192 150000", &after));
	assert_true(proc_parse_stat("1 (a) S" STAT_TAIL "1 1 0", &hidden));
	assert_int_not_equal(before.image, after.image);
	assert_int_equal(hidden.image, 0);
	assert_true(hidden.denied);
}

static void syscall_file_has_three_forms(void **state)
{
	struct proc_syscall call;
	assert_false(proc_parse_syscall("running\n", &call));
	assert_true(proc_parse_syscall("-1 0x7f00 0x4010\n", &call));
	assert_int_equal(call.sp, 0x7f00);
	assert_true(proc_parse_syscall("202 0x10 0x80 0x2 0x0 0x0 0x0 0x7f00 0x4010\n", &call));
	assert_int_equal(call.number, 202);
	assert_int_equal(call.arguments[2], 2);
	assert_int_equal(call.pc, 0x4010);
}

static void field_is_found_only_at_the_start_of_a_line(void **state)
{
	const char *status = "nonvoluntary_ctxt_switches:\t9\nvoluntary_ctxt_switches:\t4\n";
	assert_int_equal(proc_parse_field(status, "voluntary_ctxt_switches"), 4);
	assert_int_equal(proc_parse_field(status, "Uid"), -1);
}

static void mapped_path_may_contain_spaces(void **state)
{
	char text[] = "junk\n1000-3000 r-xp 00002000 08:01 77      /opt/my app (deleted)\n"
		      "4000-5000 rw-p 00000000 00:00 0 \n";
	char *cursor = text;
	struct map_line line;
	assert_true(maps_next(&cursor, &line));
	assert_string_equal(line.path, "/opt/my app (deleted)");
	assert_true(line.executable);
	assert_int_equal(line.offset, 0x2000);
	assert_true(maps_next(&cursor, &line));
	assert_string_equal(line.path, "");
	assert_false(maps_next(&cursor, &line));
}

static ino_t inode_at(pid_t pid, const char *path, int flags)
{
	AUTO(close) int fd = proc_locate(pid, path, flags);
	struct stat st;
	return fd >= 0 && !fstat(fd, &st) ? st.st_ino : 0;
}

static void links_stay_inside_a_process_root(void **state)
{
	static const char *const links[][2] = { { "absolute", "/in" },
						{ "up", "../../.." },
						{ "etc", "/../etc" },
						{ "in/self", "." } };
	if (geteuid())
		skip();
	char root[] = "/tmp/pmp-root-XXXXXX";
	AUTO(close) int folder = open(mkdtemp(root), O_PATH);
	assert_int_equal(mkdirat(folder, "in", 0700), 0);
	for (size_t i = 0; i < ARRAY_SIZE(links); i++)
		assert_int_equal(symlinkat(links[i][1], folder, links[i][0]), 0);
	pid_t pid = fork();
	if (pid == 0)
		_exit(chroot(root) || raise(SIGSTOP));
	waitpid(pid, NULL, WUNTRACED);
	ino_t in = inode_at(pid, "/in", 0), link = inode_at(pid, "/absolute", O_NOFOLLOW);
	ino_t winding = inode_at(pid, "/../up/absolute/self/../absolute", 0);
	ino_t outside = inode_at(pid, "/etc/passwd", 0) | inode_at(pid, "up/proc", 0);
	kill(pid, SIGKILL);
	waitpid(pid, NULL, 0);
	for (size_t i = 0; i < ARRAY_SIZE(links); i++)
		unlinkat(folder, links[i][0], 0);
	unlinkat(folder, "in", AT_REMOVEDIR);
	rmdir(root);
	assert_true(in && link && link != in);
	assert_int_equal(winding, in);
	assert_int_equal(outside, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(links_stay_inside_a_process_root),
		cmocka_unit_test(thread_name_may_contain_parentheses),
		cmocka_unit_test(image_differs_after_exec_and_is_hidden_without_permission),
		cmocka_unit_test(syscall_file_has_three_forms),
		cmocka_unit_test(field_is_found_only_at_the_start_of_a_line),
		cmocka_unit_test(mapped_path_may_contain_spaces),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
