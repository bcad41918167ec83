// The files of /proc, which quote names that a target chose.
#include "daemon/target/maps.h"
#include "daemon/target/procfs.h"
#include "daemon/target/sleep_age.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO(free) char *text = fuzz_text(data, size);
	proc_parse_stat(text, &(struct proc_stat){ 0 });
	proc_parse_schedstat(text, &(struct proc_schedstat){ 0 });
	proc_parse_syscall(text, &(struct proc_syscall){ 0 });
	sleep_age_parse_us(text);
	proc_parse_field(text, "Uid");
	struct map_line line;
	for (char *rest = text; maps_next(&rest, &line);)
		if (!line.path)
			abort();
	return 0;
}
