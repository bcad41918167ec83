// Prints the identity under which pmpd stores a file: its build-id, or a hash if it has none.
#include "daemon/elf/image.h"
#include <fcntl.h>
#include <stdio.h>

int main(int argc, char **argv)
{
	AUTO(free) char *id = argc == 2 ? image_identify_file(open(argv[1], O_RDONLY)) : NULL;
	return !id || puts(id) < 0;
}
