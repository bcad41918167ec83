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
	char *build_id, *path;
	enum download_state state;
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

static void start(struct downloads *downloads, struct download *download)
{
	download->state = DOWNLOAD_FAILED;
	if (downloads->is_impossible)
		return;
	struct error *err = helper_start(&download->helper, download->build_id);
	if (err) {
		log_error(error_remedy(err,
				       "--debuginfod needs it: install the debuginfod package."));
		downloads->is_impossible = true;
		return;
	}
	download->state = DOWNLOAD_RUNNING;
	download->deadline_us = clock_us(CLOCK_MONOTONIC) + TIME_LIMIT_US;
	downloads->running++;
}

// It prints where the file is in its cache.
static void finish(struct downloads *downloads, struct download *download)
{
	char output[PATH_MAX] = "";
	recv(download->helper.socket, output, sizeof output - 1, MSG_DONTWAIT);
	download->path = xstrndup(output, strcspn(output, "\n"));
	download->state = helper_end(&download->helper) ? DOWNLOAD_DONE : DOWNLOAD_FAILED;
	downloads->running--;
}

void downloads_advance(struct downloads *downloads)
{
	int64_t now_us = clock_us(CLOCK_MONOTONIC);
	FOR_EACH(download, &downloads->all) {
		if (download->state == DOWNLOAD_RUNNING &&
		    (helper_has_ended(&download->helper) || now_us > download->deadline_us))
			finish(downloads, download);
		if (download->state == DOWNLOAD_WAITING && downloads->running < MOST_AT_ONCE)
			start(downloads, download);
	}
}

static struct download *find_or_add(struct downloads *downloads, const char *build_id)
{
	FOR_EACH(download, &downloads->all)
		if (text_equal(download->build_id, build_id))
			return download;
	// debuginfod-find would take anything but hex for the name of a file.
	size_t digits = strspn(build_id, "0123456789abcdef");
	if (build_id[digits] || digits > LONGEST_BUILD_ID || downloads->all.count == MOST_DOWNLOADS)
		return NULL;
	PUSH(&downloads->all, { xstrdup(build_id) });
	return &downloads->all.items[downloads->all.count - 1];
}

enum download_state downloads_get(struct downloads *downloads, const char *build_id,
				  const char **path)
{
	const struct download *download = find_or_add(downloads, build_id);
	if (!download)
		return DOWNLOAD_FAILED;
	downloads_advance(downloads);
	*path = download->path;
	return download->state;
}
