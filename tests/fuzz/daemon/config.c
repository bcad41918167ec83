#include "daemon/commands/options.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO(fuzz_remove) char *path = fuzz_path(data, size);
	AUTO(settings_free) struct settings *settings = settings_new();
	error_free(settings_read_config(path, settings));
	return 0;
}
