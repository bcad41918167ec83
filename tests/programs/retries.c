// retries CALL: makes a read that fails at once, or a short nanosleep, for ever.
#include "program.h"

int main(int argc, char **argv)
{
	CHECK(argc == 2);
	bool sleeps = !strcmp(argv[1], "nanosleep");
	ready();
	for (char byte;;)
		CHECK(sleeps ? !usleep(10) : read(STDOUT_FILENO, &byte, 1) < 0);
}
