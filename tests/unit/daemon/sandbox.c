// The real filter and launcher, tried against a child process and a loopback socket of our own.
#include "common/alloc.h"
#include "common/file.h"
#include "daemon/arch/syscalls.h"
#include "daemon/sandbox/filter.h"
#include "daemon/sandbox/launcher.h"
#include "tests/unit/unit.h"
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/io_uring.h>
#include <linux/openat2.h>
#include <netinet/in.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>

static pid_t victim;
static char folder[] = "/tmp/pmp-sandbox-XXXXXX";

// In a confined child, where cmocka cannot report.
#define EXPECT(condition)                                                                          \
	do {                                                                                       \
		if (!(condition)) {                                                                \
			fprintf(stderr, "line %d: not %s (%m)\n", __LINE__, #condition);           \
			_exit(1);                                                                  \
		}                                                                                  \
	} while (0)
#define REFUSED(call) EXPECT((call) == -1 && errno == EPERM)

static pid_t start_sleeper(void)
{
	pid_t pid = fork();
	if (pid)
		return pid;
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	for (;;)
		pause();
}

static void need_seccomp(void)
{
	if (prctl(PR_GET_SECCOMP) < 0) // As under qemu-user.
		skip();
}

static void run_in_child(void (*run)(void))
{
	need_seccomp();
	pid_t child = fork();
	if (child == 0) {
		run();
		_exit(0);
	}
	int status;
	assert_int_equal(waitpid(child, &status, 0), child);
	assert_int_equal(status, 0);
}

static void try_to_write(void)
{
	static long word;
	pid_t pid = start_sleeper();
	struct iovec piece = { &word, sizeof word };
	char mem[32];
	snprintf(mem, sizeof mem, "/proc/%d/mem", pid);
	int pidfd = (int)syscall(SYS_pidfd_open, pid, 0);
	EXPECT(process_vm_writev(pid, &piece, 1, &piece, 1, 0) == sizeof word);
	EXPECT(open(mem, O_RDWR) >= 0);
	EXPECT(!filter_recorder(0));

	EXPECT(process_vm_readv(pid, &piece, 1, &piece, 1, 0) == sizeof word);
	EXPECT(open(mem, O_RDONLY) >= 0);
	REFUSED(process_vm_writev(pid, &piece, 1, &piece, 1, 0));
	REFUSED(open(mem, O_RDWR));
	REFUSED(open(mem, O_WRONLY));
	REFUSED(open(mem, O_RDONLY | O_TRUNC));
	REFUSED(syscall(SYS_openat2, AT_FDCWD, mem, &(struct open_how){ O_RDWR },
			sizeof(struct open_how)));
	REFUSED(syscall(SYS_io_uring_setup, 1, &(struct io_uring_params){ 0 }));
	REFUSED(syscall(SYS_pidfd_getfd, pidfd, STDOUT_FILENO, 0));
	REFUSED(prlimit(pid, RLIMIT_CORE, &(struct rlimit){ 0 }, NULL));

	EXPECT(kill(pid, 0) == 0);
	REFUSED(kill(pid, SIGCONT));
	REFUSED(tgkill(pid, pid, SIGCONT));
	REFUSED(sigqueue(pid, SIGCONT, (union sigval){ 0 }));
	REFUSED(syscall(SYS_pidfd_send_signal, pidfd, SIGCONT, NULL, 0));
	REFUSED(fcntl(pidfd, F_SETOWN, pid));

	REFUSED(ptrace(PTRACE_SEIZE, pid, NULL, PTRACE_O_EXITKILL));
	EXPECT(!ptrace(PTRACE_SEIZE, pid, NULL, NULL) &&
	       !ptrace(PTRACE_INTERRUPT, pid, NULL, NULL));
	EXPECT(waitpid(pid, NULL, 0) == pid);
	long registers[64];
	struct iovec set = { registers, sizeof registers };
	EXPECT(!ptrace(PTRACE_GETREGSET, pid, NT_PRSTATUS, &set));
	REFUSED(ptrace(PTRACE_SETREGSET, pid, NT_PRSTATUS, &set));
	REFUSED(ptrace(PTRACE_POKEDATA, pid, &word, 0L));
	REFUSED(ptrace(PTRACE_POKEUSER, pid, (long)KERNEL_RESULT_OFFSET, 1L));
	REFUSED(ptrace(PTRACE_POKEUSER, pid, 8L, (long)KERNEL_RESTART_CODE));
	REFUSED(ptrace(PTRACE_KILL, pid, NULL, NULL));
	long restart =
		ptrace(PTRACE_POKEUSER, pid, (long)KERNEL_RESULT_OFFSET, (long)KERNEL_RESTART_CODE);
	EXPECT(KERNEL_RESTARTS_CALLS ? restart == 0 : restart == -1 && errno == EPERM);
	EXPECT(!ptrace(PTRACE_DETACH, pid, NULL, NULL));
}

static void a_process_can_be_read_but_not_written_or_signalled(void **state)
{
	run_in_child(try_to_write);
}

static void try_to_run_and_connect(void)
{
	struct sockaddr_in address = { AF_INET, 0, { htonl(INADDR_LOOPBACK) } };
	int listener = socket(AF_INET, SOCK_STREAM, 0);
	EXPECT(!bind(listener, &address, sizeof address) && !listen(listener, 1));
	EXPECT(!filter_recorder(0));
	REFUSED(socket(AF_INET, SOCK_STREAM, 0));
	REFUSED(socket(AF_INET, SOCK_DGRAM, 0));
	REFUSED(socket(AF_INET6, SOCK_STREAM, 0));
	REFUSED(socket(AF_UNIX, SOCK_STREAM, 0));
	REFUSED(socket(AF_NETLINK, SOCK_DGRAM, 0));
	REFUSED(accept4(listener, NULL, NULL, SOCK_NONBLOCK));
	REFUSED(fork());
	char *arguments[] = { "/bin/false", NULL };
	REFUSED(execv(*arguments, arguments));
	REFUSED(execveat(AT_FDCWD, *arguments, arguments, environ, 0));
}

static void no_program_can_be_run_and_no_connection_made(void **state)
{
	run_in_child(try_to_run_and_connect);
}

static void try_as_worker(void)
{
	EXPECT(!filter_worker());
	REFUSED(open("/dev/null", O_RDONLY));
	REFUSED(kill(victim, 0));
	REFUSED(socket(AF_UNIX, SOCK_DGRAM, 0));
}

static void the_worker_cannot_even_read(void **state)
{
	if (SANITIZED) // The worker has no filter then.
		skip();
	run_in_child(try_as_worker);
}

static void ask_the_launcher(void)
{
	EXPECT(!chdir(folder));
	pid_t own = start_sleeper();
	int precious = open("precious", O_RDONLY | O_CREAT, 0600);
	launcher_start(&(struct launcher_options){ "pmp.db" });
	launcher_confine();
	REFUSED(open("pmp.db", O_RDWR | O_CREAT, 0600));
	EXPECT(file_open("pmp.db", O_RDWR | O_CREAT, 0600) >= 0 && !file_remove("pmp.db"));
	EXPECT(file_open("pmp.db-wal", O_RDWR | O_CREAT, 0600) >= 0 && !file_remove("pmp.db-wal"));
	int database = file_open("pmp.db", O_RDWR | O_CREAT, 0600);
	struct stat status;
	EXPECT(!file_set_owner(database, geteuid(), getegid()) && !file_set_mode(database, 04640));
	EXPECT(!fstat(database, &status) && (status.st_mode & 07777) == 0640);
	EXPECT(!file_remove("pmp.db"));
	REFUSED(unlink("precious"));
	REFUSED(file_remove("precious"));
	REFUSED(fchmod(precious, 0666));
	REFUSED(file_set_mode(precious, 0666));
	REFUSED(fchown(precious, geteuid(), getegid()));
	REFUSED(file_set_owner(precious, geteuid(), getegid()));
	REFUSED(file_open("other", O_RDWR | O_CREAT, 0600));
	REFUSED(file_open("pmp.db-x/../other", O_RDWR | O_CREAT, 0600));
	REFUSED(file_open(xasprintf("/proc/%d/mem", own), O_RDWR, 0));
	EXPECT(file_open("etilqs_1", O_RDWR | O_CREAT | O_EXCL, 0600) >= 0 &&
	       access("etilqs_1", F_OK));

	EXPECT(!launcher_signal(victim, SIGCONT) && launcher_signal(own, SIGCONT));
	EXPECT(!helper_end(&(struct helper){ victim, -1 }) && !kill(victim, 0));
	struct helper helper;
	EXPECT(helper_start(&helper, "abcd")->code == EPERM);
	launcher_stop();
}

static void the_launcher_grants_only_the_database_and_our_own_descendants(void **state)
{
	need_seccomp();
	assert_non_null(mkdtemp(folder));
	run_in_child(ask_the_launcher);
	AUTO(free) char *precious = xasprintf("%s/precious", folder);
	assert_int_equal(unlink(precious), 0);
	assert_int_equal(rmdir(folder), 0);
	assert_int_equal(waitpid(victim, NULL, WNOHANG), 0);
}

int main(void)
{
	victim = start_sleeper();
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_process_can_be_read_but_not_written_or_signalled),
		cmocka_unit_test(no_program_can_be_run_and_no_connection_made),
		cmocka_unit_test(the_worker_cannot_even_read),
		cmocka_unit_test(the_launcher_grants_only_the_database_and_our_own_descendants),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
