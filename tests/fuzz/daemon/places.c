// Where a process is: its cgroups and its mounts, both of which it can name itself.
#include "common/cgroups.h"
#include "daemon/waits/question.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO(free) char *text = fuzz_text(data, size);
	AUTO(free) char *copy = fuzz_text(data, size);
	const struct cgroups_part parts[] = { cgroups_unit(text), cgroups_container_id(text),
					      cgroups_container(text) };
	for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
		if (strcspn(parts[i].start, "\n") < (size_t)parts[i].length)
			abort();
	free(mounts_describe(text, copy, "/srv/my data/file"));
	return 0;
}
