#include "daemon/symbols/downloads.h"
#include "common/alloc.h"
#include "common/clock.h"
#include "common/log.h"
#include "common/text.h"
#include "daemon/sandbox/launcher.h"
#include <limits.h>
#include <sys/socket.h>

#define TIME_LIMIT_US (2 * MINUTE_US)

enum {
	MOST_AT_ONCE = 16,
	MOST_DOWNLOADS = 4096,
	LONGEST_BUILD_ID = 128
};

struct download {
	char *build_id;
	char *path; // NULL unless it has succeeded.
	bool was_started;
	struct helper helper;
	int64_t deadline_us;
};

struct downloads {
	VEC(struct download) all;
	int running;
	bool is_impossible;
};

struct downloads *downloads_new(void)
{
	struct downloads *downloads = NEW(struct downloads);
	const char *servers = getenv("DEBUGINFOD_URLS");
	downloads->is_impossible = !servers || !*servers;
	if (downloads->is_impossible)
		log_notice("--debuginfod has no server to ask: set $DEBUGINFOD_URLS");
	return downloads;
}

void downloads_free(struct downloads *downloads)
{
	if (!downloads)
		return;
	FOR_EACH(download, &downloads->all) {
		helper_end(&download->helper);
		free(download->build_id);
		free(download->path);
	}
	free(downloads->all.items);
	free(downloads);
}

// Collects those that have ended or run out of time, and starts the next.
static void advance(struct downloads *downloads)
{
	int64_t now_us = clock_us(CLOCK_MONOTONIC);
	FOR_EACH(download, &downloads->all) {
		struct helper *helper = &download->helper;
		if (helper->pid && (helper_has_ended(helper) || now_us > download->deadline_us)) {
			// It prints where the file is in its cache.
			char output[PATH_MAX] = "";
			recv(helper->socket, output, sizeof output - 1, MSG_DONTWAIT);
			if (helper_end(helper))
				download->path = xstrndup(output, strcspn(output, "\n"));
			downloads->running--;
		}
		if (download->was_started || downloads->running == MOST_AT_ONCE)
			continue;
		download->was_started = true;
		download->deadline_us = now_us + TIME_LIMIT_US;
		struct error *err =
			downloads->is_impossible ? NULL : helper_start(helper, download->build_id);
		if (err) {
			log_error(error_remedy(
				err, "--debuginfod needs it: install the debuginfod package."));
			downloads->is_impossible = true;
		}
		downloads->running += !downloads->is_impossible;
	}
}

bool downloads_get(struct downloads *downloads, const char *build_id, const char **path)
{
	size_t i = 0, digits = strspn(build_id, "0123456789abcdef");
	while (i < downloads->all.count && !text_equal(downloads->all.items[i].build_id, build_id))
		i++;
	// debuginfod-find would take anything but hex for the name of a file.
	if (build_id[digits] || digits > LONGEST_BUILD_ID || i == MOST_DOWNLOADS)
		return true;
	if (i == downloads->all.count)
		PUSH(&downloads->all, { xstrdup(build_id) });
	advance(downloads);
	const struct download *download = &downloads->all.items[i];
	*path = download->path;
	return download->was_started && !download->helper.pid;
}
