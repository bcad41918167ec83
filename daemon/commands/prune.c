#include "common/log.h"
#include "common/times.h"
#include "daemon/commands/commands.h"
#include <errno.h>
#include <stdio.h>

struct error *cmd_prune(struct invocation *invocation)
{
	const struct settings *settings = invocation->settings;
	if (access(settings->database, F_OK))
		return error_remedy(error_errno(errno, "%s", settings->database),
				    "Give the database with --db.");
	AUTO(writer_close) struct writer *writer = NULL;
	struct error *err = writer_open(settings->database, &writer);
	if (err)
		return err;
	int64_t before = writer_disk_bytes(writer);
	struct upkeep upkeep = { .writer = writer };
	struct retention limits;
	if (!retention_settle(&upkeep, &settings->retention, false, &limits))
		return upkeep.err;
	retention_apply(&upkeep, &limits, true);
	writer_checkpoint(writer);
	if (upkeep.err)
		return upkeep.err;
	int64_t after = writer_disk_bytes(writer);
	if (!settings->quiet)
		printf("%s: %s before, %s now (keeping at most %s and %s)\n", settings->database,
		       size_format(before).text, size_format(after).text,
		       duration_format(limits.keep_us).text, size_format(limits.max_bytes).text);
	if (after > limits.max_bytes)
		log_notice("a reader is holding on to old data; the file shrinks once it has "
			   "finished");
	return NULL;
}
