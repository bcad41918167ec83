// without_seccomp COMMAND...: runs it as on a kernel that has no seccomp.
#include "program.h"
#include <seccomp.h>
#include <sys/prctl.h>

int main(int argc, char **argv)
{
	scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
	CHECK(seccomp_rule_add(filter, SCMP_ACT_ERRNO(ENOSYS), SCMP_SYS(seccomp), 0) == 0);
	CHECK(seccomp_rule_add(filter, SCMP_ACT_ERRNO(EINVAL), SCMP_SYS(prctl), 1,
			       SCMP_A0(SCMP_CMP_EQ, PR_SET_SECCOMP)) == 0);
	CHECK(argc > 1 && seccomp_load(filter) == 0);
	CHECK(execvp(argv[1], argv + 1) == 0);
}
