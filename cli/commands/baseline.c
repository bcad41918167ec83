#include "cli/commands/baseline.h"
#include "cli/formats/import/dumps.h"
#include "cli/query/local.h"
#include "cli/query/past.h"
#include "common/times.h"
#include <string.h>

static struct error *parse_baseline(const struct flag *flag, const char *text, void *field)
{
	struct baseline *baseline = field;
	AUTO(error_free) struct error *not_duration = duration_parse(text, &baseline->shift_us);
	AUTO(error_free) struct error *not_time = flag_time.parse(flag, text, &(int64_t){ 0 });
	bool is_date = !not_time && !text[strspn(text, "0123456789")]; // As 20250131 is.
	if (!not_duration && !is_date)
		return baseline->shift_us ? NULL : error_usage("'%s' is the same window", text);
	if (!not_time)
		return flag_time.parse(flag, text, &baseline->since_us);
	if (access(text, F_OK) && !strchr(text, '/') && !strstr(text, ".db"))
		return error_usage("'%s' is not a duration, a time or a file", text);
	baseline->db = text;
	return NULL;
}

const struct flag_type flag_baseline = { parse_baseline };

static struct error *check_sampled(const struct profile *profile, const struct source *source,
				   const char *side)
{
	if (profile->coverage.count)
		return NULL;
	struct window window = profile->query.window;
	return error_remedy(error_new("%s has nothing in %s, %s to %s", source->name, side,
				      time_format_local(window.since_us).text,
				      time_format_local(window.until_us).text),
			    "`pmp status` shows what was recorded when.");
}

static struct error *load_before(const struct baseline *baseline, const struct invocation *call,
				 struct source *source, struct query query, struct profile **out)
{
	int64_t shift_us = baseline->since_us ? query.window.since_us - baseline->since_us
					      : baseline->shift_us;
	if (!shift_us && !invocation_has_time(call)) {
		struct window extent;
		struct error *err = source->extent(source, &query, &extent);
		if (err)
			return err;
		shift_us = extent.until_us ? query.window.until_us - extent.until_us : 0;
	}
	query.window.since_us -= shift_us;
	query.window.until_us -= shift_us;
	// An import or an export is about one window, however long the other side's is.
	struct window own = local_own_window(source);
	if (baseline->db && !baseline->since_us && !baseline->shift_us && own.until_us &&
	    own.until_us == query.window.until_us && !invocation_has_time(call))
		query.window = own;
	return profile_load(source, &query, out);
}

struct error *baseline_load(const struct baseline *baseline, const struct invocation *call,
			    const struct session *session, struct profile **before,
			    struct profile **after)
{
	AUTO(source_close) struct source *other = NULL;
	struct query query = session->query;
	if (!baseline->db && baseline->shift_us && !call->since_us)
		query.window.since_us =
			MAX(query.window.since_us, query.window.until_us - baseline->shift_us);
	struct texts dumps = { &(const char *){ baseline->db }, 1 };
	struct error *err = !baseline->db ? NULL
			    : dumps_is_meant(baseline->db)
				    ? dumps_open(&dumps, query.full_names, &other)
				    : local_open(baseline->db, &other);
	struct source *source = other ? other : session->source;
	err = err ? err : profile_load(session->source, &query, after);
	err = err ? err : check_sampled(*after, session->source, "the window");
	err = err ? err : load_before(baseline, call, source, query, before);
	if (!err && !(*before)->coverage.count && past_needs_names(*after)) {
		profile_free(TAKE(*before));
		err = past_select_names(*after, &query);
		err = err ? err : load_before(baseline, call, source, query, before);
		selectors_clear(&query.targets);
		if (!err)
			(*before)->query.targets = session->query.targets;
	}
	return err ? err : check_sampled(*before, source, "the baseline");
}
