// `perf script`. Which fields there are depends on -F and on the recording:
//
//	clerk 21297/21299 [001]  2891.252561:   20408163 cpu-clock:
//		            2b8a bank::audit+0x5c (/usr/bin/ledger)
//	  ledger.cc:19
//
// Without call graphs, the one frame is at the end of the first line.
#include "cli/formats/import/reader.h"
#include "cli/formats/import/scan.h"

static const int64_t usual_period_us = MILLISECOND_US / 4; // perf's default is 4000 Hz.
static const double latest_second = 4e9, first_epoch_second = 1e9;

struct heading {
	const char *comm_end;
	int pid, tid;
	bool has_time;
	double seconds, period;
	const char *event, *event_end;
	const char *rest;
};

static const char *next_field(const char *at)
{
	return at && !*at ? at : scan_blanks(at);
}

// Reads the fields after the name of the thread, if they begin at `at`.
static bool parse_fields(const char *at, struct heading *out)
{
	static const char id[] = "-0123456789";
	const char *tid = scan_word(scan_some(at, id), "/"), *after;
	*out = (struct heading){ .pid = tid ? scan_id(at) : 0, .tid = scan_id(tid ? tid : at) };
	if (!(at = next_field(scan_some(tid ? tid : at, id))))
		return false;
	if ((after = next_field(scan_word(scan_some(scan_word(at, "["), id), "]"))))
		at = after;
	if ((after = next_field(scan_word(scan_digits(scan_word(scan_digits(at), ".")), ":")))) {
		out->has_time = true;
		out->seconds = MIN(strtod(at, NULL), latest_second);
		at = after;
	}
	if ((after = next_field(scan_digits(at))) && (!*after || strchr(after, ':'))) {
		out->period = MIN(strtod(at, NULL), 1e15);
		at = after;
	}
	after = at + strcspn(at, " \t");
	if (after > at && after[-1] == ':') {
		// With several kinds of core, each has an event: cpu_core/cycles/,
		// cpu_atom/cycles/.
		const char *slash = memchr(at, '/', after - at);
		bool is_core =
			scan_word(at, "cpu_") || scan_word(at, "armv") || scan_word(at, "apple_");
		out->event = slash && is_core ? slash + 1 : at;
		out->event_end = after;
		at = next_field(after);
	}
	out->rest = at;
	return true;
}

// A thread's name can contain spaces and numbers, but it is at most 15 bytes.
static bool parse_heading(const char *line, bool needs_time, struct heading *out)
{
	for (const char *at = line; *at && at - line < 64; at++) {
		if ((*at == ' ' || *at == '\t') && parse_fields(scan_blanks(at), out) &&
		    (needs_time ? out->has_time : !*out->rest)) {
			out->comm_end = at;
			return true;
		}
	}
	return false;
}

// The parenthesis before the module, whose path can have others, as in "(/bin/x (deleted))".
static const char *find_module(const char *text)
{
	int depth = 0;
	for (const char *at = scan_suffix(text, ")"); at && at >= text; at--) {
		depth += (*at == ')') - (*at == '(');
		if (!depth)
			return at == text || at[-1] == ' ' ? at : NULL;
	}
	return NULL;
}

static struct printed_frame parse_frame(struct reader *reader, const char *name)
{
	const char *module = find_module(name), *end = strchr(name, '\0');
	struct printed_frame frame = { .inlined = text_equal(module, "(inlined)") };
	if (module && !frame.inlined)
		frame.module = reader_text(reader, module + 1, end - 1);
	end = module ? MAX(module - 1, name) : end;
	const char *offset = scan_last(name, "+0x");
	if (scan_hex(scan_word(offset, "+0x")) == end)
		end = offset;
	frame.function = reader_symbol(reader, name, end);
	return frame;
}

static const char *skip_address(const char *line)
{
	return next_field(scan_hex(line));
}

static bool read_heading(struct reader *reader, const char *line)
{
	struct input_line next = reader_peek(reader, 1);
	bool has_chain = skip_address(next.text) &&
			 (next.indent > reader_peek(reader, 0).indent || find_module(next.text));
	struct heading heading;
	if (!parse_heading(line, true, &heading) &&
	    !(next.indent > reader_peek(reader, 0).indent && has_chain && find_module(next.text) &&
	      parse_heading(line, false, &heading)))
		return false;
	const char *only_frame = find_module(heading.rest) ? skip_address(heading.rest) : NULL;
	if (!has_chain && !only_frame && !reader_is_in(reader, &dialect_perf))
		return false;

	const char *comm = reader_text(reader, line, heading.comm_end);
	const char *event = reader_text(reader, heading.event, heading.event_end);
	reader_begin_trace(reader, &dialect_perf, (struct printed_task){ heading.tid, comm }, 0);
	reader->perf_event = reader->perf_event ? reader->perf_event : event;
	if (event != reader->perf_event) {
		reader->trace.dialect = NULL;
		return false;
	}
	struct record *record = &reader->trace.record;
	record->process = (struct printed_task){ heading.pid, comm };
	record->window.since_us = (int64_t)(heading.seconds * SECOND_US);
	if (scan_word(event, "cpu-clock") || scan_word(event, "task-clock"))
		record->weight_us = heading.period / 1000;
	reader->trace.state.kind = "running";
	if (only_frame)
		reader_add_frame(reader, parse_frame(reader, only_frame));
	reader->trace.cut = !has_chain && !only_frame;
	return true;
}

static bool read_body(struct reader *reader, const char *line)
{
	struct printed_frames *frames = &reader->trace.frames;
	const char *name = skip_address(line);
	if (!*line && frames->count && !find_module(reader_peek(reader, 1).text))
		reader_end_trace(reader);
	if (name && (reader_peek(reader, 0).indent || find_module(name))) {
		reader_add_frame(reader, parse_frame(reader, name));
		return true;
	}
	if (!frames->count || !reader_peek(reader, 0).indent)
		return false;
	struct printed_frame *last = &frames->items[frames->count - 1];
	const char *inlined = scan_suffix(line, " (inlined)");
	last->inlined |= inlined != NULL;
	return scan_word(line, "??:") || reader_place(reader, line, inlined, last);
}

static bool read_line(struct reader *reader, const char *line)
{
	return read_heading(reader, line) ||
	       (reader_is_in(reader, &dialect_perf) && read_body(reader, line));
}

static int by_value(const void *a, const void *b)
{
	return (*(const int64_t *)a > *(const int64_t *)b) -
	       (*(const int64_t *)a < *(const int64_t *)b);
}

// The median time between a thread's samples, for events such as cycles that are not a time.
static int64_t estimate_period_us(const struct reader *reader)
{
	VEC(int64_t) gaps = { 0 };
	AUTO(map_clear) struct map previous = { 0 };
	FOR_EACH(record, &reader->records) {
		if (record->dialect != &dialect_perf)
			continue;
		int64_t *last_us = MAP_FIND(&previous, record->thread.id);
		if (last_us && record->window.since_us > *last_us)
			PUSH(&gaps, record->window.since_us - *last_us);
		last_us = last_us ? last_us : MAP_ADD(&previous, record->thread.id, int64_t);
		*last_us = record->window.since_us;
	}
	AUTO(free) int64_t *sorted = gaps.items;
	if (!sorted)
		return usual_period_us;
	qsort(sorted, gaps.count, sizeof *sorted, by_value);
	return MIN(sorted[gaps.count / 2], SECOND_US);
}

// Samples are summed by the second.
static void finish(struct reader *reader)
{
	int64_t period_us = estimate_period_us(reader);
	struct window whole = { INT64_MAX, 0 };
	FOR_EACH(record, &reader->records) {
		if (record->dialect != &dialect_perf)
			continue;
		whole.since_us = MIN(whole.since_us, record->window.since_us);
		whole.until_us = MAX(whole.until_us, record->window.since_us + period_us);
	}
	FOR_EACH(record, &reader->records) {
		if (record->dialect != &dialect_perf)
			continue;
		record->window.since_us -= (record->window.since_us - whole.since_us) % SECOND_US;
		record->window.until_us = MIN(record->window.since_us + SECOND_US, whole.until_us);
		record->watched_since_us = whole.since_us;
		if (reader->options->interval_us || !record->weight_us)
			record->weight_us = (double)reader_interval_us(reader, period_us);
		record->is_dated = (double)whole.since_us > first_epoch_second * SECOND_US;
	}
}

const struct dialect dialect_perf = { "perf", read_line, finish };
