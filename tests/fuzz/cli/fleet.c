// What ClickHouse answers, which any host of the fleet may have written. The input is the answers
// to successive queries, each ended by a form feed. The client here takes the place of the real
// one.
#include "cli/fleet/fleet.h"
#include "cli/fleet/client.h"
#include "cli/query/profile.h"
#include "cli/verdict/report.h"
#include "common/text.h"
#include "tests/fuzz/fuzz.h"

static char *answers;

struct error *client_open(const char *url, const char *credentials, struct client **out)
{
	*out = NULL;
	return NULL;
}

void client_close(struct client *client)
{
}

const char *client_url(const struct client *client)
{
	return "fuzz";
}

struct error *client_query(struct client *client, struct buffer *answer, const char *format, ...)
{
	const char *next = strsep(&answers, "\f");
	if (next && answer)
		buffer_add(answer, next, strlen(next));
	return NULL;
}

struct error *client_insert(struct client *client, const char *table, struct buffer *rows)
{
	abort(); // A query writes nothing.
}

static void check_round_trip(const char *text)
{
	AUTO(buffer_clear) struct buffer buffer = { 0 };
	fields_add(&buffer, "sd\n", text, -7);
	char *rest = buffer.text, *row = fields_next_row(&rest);
	if (!text_equal(fields_next_text(&row), text) || fields_next_number(&row) != -7 || *rest)
		abort();
}

static void ask(struct source *source, struct query query)
{
	AUTO(profile_free) struct profile *profile = NULL;
	AUTO(report_free) struct report *report = NULL;
	error_free(source->extent(source, &query, &query.window));
	error_free(profile_load(source, &query, &profile));
	error_free(
		report_load(source, &query, &(struct report_options){ .episodes = true }, &report));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static struct rules *rules;
	AUTO(source_close) struct source *source = NULL;
	if ((!rules && rules_load(NULL, 0, &rules)) ||
	    fleet_open(&(struct fleet_options){ { (const char *[]){ "fuzz" }, 1 } }, &source))
		abort();
	AUTO(free) char *text = fuzz_text(data, size);
	check_round_trip(text);
	answers = text;
	ask(source, (struct query){ .mode = MODE_WALL, .rules = rules });
	answers = NULL;
	return 0;
}
