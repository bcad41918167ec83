#include "common/inifile.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO(free) char *text = fuzz_text(data, size);
	char *user, *password;
	if (ini_first_pair(text, &user, &password) && (strchr(user, ':') || strchr(password, '\n')))
		abort();
	return 0;
}
