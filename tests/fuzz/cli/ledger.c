// The file of `pmp stuck --state`.
#include "cli/commands/ledger.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO(fuzz_remove) char *path = fuzz_path(data, size);
	AUTO(ledger_free) struct ledger *ledger = NULL;
	error_free(ledger_load(path, &(struct selectors){ 0 }, &ledger));
	return 0;
}
