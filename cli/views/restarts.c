#include "cli/views/restarts.h"
#include "common/times.h"

enum {
	MOST_LISTED = 10
};

bool restarts_any_in(const struct restarts *restarts, struct window window)
{
	FOR_EACH(restart, restarts)
		if (restart->down.until_us >= window.since_us &&
		    restart->down.until_us < window.until_us)
			return true;
	return false;
}

void restarts_draw(const struct restarts *restarts, struct page *page)
{
	if (!restarts->count)
		return;
	size_t first = restarts->count - MIN(restarts->count, MOST_LISTED);
	page_skip_line(page);
	page_add_wrapped(page, STYLE_BOLD,
			 first ? "Restarts (the last %d of %zu):" : "Restarts:", MOST_LISTED,
			 restarts->count);
	for (size_t i = first; i < restarts->count; i++) {
		const struct restart *restart = &restarts->items[i];
		int64_t down_us = window_length_us(restart->down);
		page_add(page, STYLE_MAGENTA, "* ");
		page_add_wrapped(page, STYLE_PLAIN, "%s  %s restarted as %d; %d %s%s%s",
				 time_format_local(restart->down.until_us).text,
				 restart->after->name, restart->after->pid, restart->before->pid,
				 down_us ? "was last seen " : "was still running",
				 down_us ? duration_format(down_us).text : "",
				 down_us ? " before" : "");
	}
}

json_object *restarts_json(const struct restarts *restarts)
{
	json_object *array = json_object_new_array();
	FOR_EACH(restart, restarts) {
		json_object *object = json_object_new_object();
		document_set(object, "at", document_time(restart->down.until_us));
		document_set(object, "process", document_text(restart->after->name));
		document_set(object, "pid", document_id(restart->after->pid));
		document_set(object, "previous_pid", document_id(restart->before->pid));
		document_set(object, "down_seconds",
			     document_seconds((double)window_length_us(restart->down)));
		document_append(array, object);
	}
	return array;
}
