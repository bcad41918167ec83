#include "cli/views/notices.h"
#include "cli/query/local.h"

void notices_want(struct map *processes, const struct process *process)
{
	MAP_GET(processes, process->id, bool);
}

static void draw_notice(void *page, const char *text)
{
	page_skip_line(page);
	page_add_wrapped(page, STYLE_YELLOW, "%s", text);
}

void notices_draw(struct page *page, struct source *source, struct map *processes)
{
	local_notices(source, processes, draw_notice, page);
}
