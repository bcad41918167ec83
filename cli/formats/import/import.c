#include "cli/formats/import/import.h"
#include "cli/formats/import/reader.h"
#include "cli/formats/import/scan.h"
#include "common/alloc.h"
#include "common/macros.h"
#include "common/times.h"

static const struct dialect *const dialects[IMPORT_FORMAT_COUNT] = {
	[IMPORT_GDB] = &dialect_gdb,       [IMPORT_EU_STACK] = &dialect_eu_stack,
	[IMPORT_JSTACK] = &dialect_jstack, [IMPORT_PY_SPY] = &dialect_py_spy,
	[IMPORT_PERF] = &dialect_perf,     [IMPORT_PT_PMP] = &dialect_pt_pmp,
	[IMPORT_FOLDED] = &dialect_folded, [IMPORT_FAULTHANDLER] = &dialect_faulthandler,
	[IMPORT_GO] = &dialect_go,         [IMPORT_RUBY] = &dialect_ruby,
};

// The time if the line is nothing but one, as tools and the shell loops around them print between
// dumps: in the form of date(1), jstack or pt-pmp. Otherwise 0.
static int64_t parse_date(const char *line)
{
	static const char decoration[] = "=-*# ";
	const char *stamped = scan_blanks(scan_some(scan_word(line, "TS "), "0123456789."));
	line = stamped ? stamped : line + strspn(line, decoration);
	const size_t longest = 80;
	size_t length = strnlen(line, longest);
	if (length < strlen("2025-01-31 03:00:00") || length == longest || !strchr(line, ':'))
		return 0;
	while (strchr(decoration, line[length - 1]))
		length--;
	AUTO(free) char *text = xstrndup(line, length);
	int64_t at_us = 0;
	if (scan_digits(text) == text + strlen("2025"))
		error_free(time_parse(text, 0, &at_us));
	// Zones other than UTC are ambiguous abbreviations, so those are taken for the local one.
	static const char *const forms[] = { "%a %b %d %r %Z %Y", "%a %b %d %T %Z %Y",
					     "%a %d %b %Y %r %Z", "%a %d %b %Y %T %Z",
					     "%a %d %b %T %Z %Y", "%a %b %d %T %Y" };
	for (size_t i = 0; i < ARRAY_SIZE(forms) && !at_us; i++) {
		struct tm date = { .tm_isdst = -1 };
		const char *end = strptime(text, forms[i], &date);
		if (end && !*end)
			at_us = (strstr(text, "UTC") ? timegm(&date) : mktime(&date)) * SECOND_US;
	}
	return at_us > 365 * DAY_US ? at_us : 0;
}

static bool offer_line(struct reader *reader, enum import_format format, const char *line)
{
	const struct dialect *current = reader->trace.dialect;
	if (current && current->read_line(reader, line))
		return true;
	int64_t at_us = parse_date(line);
	if (at_us) {
		reader_end_dump(reader);
		reader_set_clock(reader, at_us);
		return true;
	}
	if (format != IMPORT_AUTO)
		return dialects[format]->read_line(reader, line);
	for (size_t i = IMPORT_AUTO + 1; i < IMPORT_FORMAT_COUNT; i++)
		if (!dialects[i]->frames_in && dialects[i]->read_line(reader, line))
			return true;
	return false;
}

static struct import_report read_as(const struct input *input, const struct import_options *options,
				    struct builder *builder, enum import_format format)
{
	struct reader reader = { .input = input, .options = options, .builder = builder };
	struct import_report report = { 0 };
	for (; reader.position < input->lines.count; reader.position++) {
		size_t first = reader.position;
		const char *line = input->lines.items[first].text;
		if (input->lines.items[first].prefix.source != reader.logged.source) {
			reader_end_dump(&reader);
			reader.logged =
				(struct prefix){ .source =
							 input->lines.items[first].prefix.source };
		}
		bool understood = offer_line(&reader, format, line);
		if (*line && understood)
			report.read_lines += 1 + reader.position - first;
		else if (*line && !report.skipped_lines++)
			report.first_skipped_line = input->lines.items[first].number;
	}
	reader_end_dump(&reader);
	for (size_t i = IMPORT_AUTO + 1; i < IMPORT_FORMAT_COUNT; i++)
		if (dialects[i]->finish && (format == i || !dialects[i]->frames_in))
			dialects[i]->finish(&reader);

	// What has no date ends where the dates begin, or else when the file was written.
	int64_t last_us = 0;
	FOR_EACH(record, &reader.records)
		if (!record->is_dated)
			last_us = MAX(last_us, record->window.until_us);
	int64_t end_us = reader.first_date_us ? reader.first_date_us : input->modified_us;
	if (reader.dumps && !reader.first_date_us)
		end_us = builder_reserve(builder, end_us, last_us);
	FOR_EACH(record, &reader.records) {
		int64_t shift_us = record->is_dated ? 0 : MAX(end_us - last_us, 1);
		record->window.since_us += shift_us;
		record->window.until_us += shift_us;
		record->watched_since_us += shift_us;
		report.samples += record->n;
	}
	if (reader.records.count) {
		report.format = reader.records.items->dialect->name;
		report.dumps = reader.dumps;
		builder_add_run(builder, reader.records.items, reader.records.count);
	}
	free(reader.trace.frames.items);
	free(reader.records.items);
	map_clear(&reader.threads);
	map_clear(&reader.holders);
	map_clear(&reader.gdb_mutexes);
	map_clear(&reader.short_names);
	return report;
}

struct import_report import_read(const struct input *input, const struct import_options *options,
				 struct builder *builder)
{
	struct import_report report = read_as(input, options, builder, options->format);
	if (report.format || options->format != IMPORT_AUTO)
		return report;

	// Of the formats that look like chatter, the one with the most evidence gets the file.
	enum import_format best = IMPORT_AUTO;
	size_t most = 0;
	for (enum import_format format = IMPORT_AUTO + 1; format < IMPORT_FORMAT_COUNT; format++) {
		if (!dialects[format]->frames_in)
			continue;
		size_t deep = 0, shallow = 0, others = 0;
		FOR_EACH(line, &input->lines) {
			size_t frames = dialects[format]->frames_in(line->text);
			deep += frames > 1;
			shallow += frames == 1;
			others += !frames && *line->text && !parse_date(line->text);
		}
		// Stacks of several frames are evidence, unless they are so few that any noise has
		// as many. Those of one frame are, only if the file has nothing else.
		if (others <= 100 * deep && deep + shallow > most) {
			best = format;
			most = deep + shallow;
		}
	}
	return best == IMPORT_AUTO ? report : read_as(input, options, builder, best);
}

const char *import_diagnose(const struct input *input)
{
	static const struct {
		const char *sign, *remedy;
	} causes[] = {
		{ "Content-Transfer-Encoding: base64",
		  "It is an encoded mail. Save the text or the attachment from a mail program." },
		{ "Full thread dump ",
		  "It has a JVM's dump, but no thread with a Java frame. If its lines "
		  "have a prefix, cut that off." },
		{ "goroutine profile: total ",
		  "It is a goroutine profile with debug=1, which has no states. Ask for debug=2." },
		{ "\"threadDump\"", "Its JSON is damaged or incomplete." },
		{ "[{\"name\":\"Thread:", "Its JSON is damaged or incomplete." },
		{ "Traceback (most recent call last)",
		  "It has the traceback of an exception, which is not a dump of threads. For one, "
		  "use `pmp dump PID` or faulthandler." },
		{ ".java:",
		  "It has Java frames, but no line before them names a thread. It may be an "
		  "exception, or its lines have a prefix that has to be cut off." },
		{ "goroutine ", "It mentions goroutines, but no line begins with one. Cut off what "
				"stands before each line." },
	};
	for (size_t i = 0; i < ARRAY_SIZE(causes); i++)
		FOR_EACH(line, &input->lines)
			if (strstr(line->text, causes[i].sign))
				return causes[i].remedy;
	if (!input->lines.count)
		return "It is empty.";
	return "pmp reads gdb, pstack, eu-stack, pt-pmp, jstack, jcmd, py-spy dump, faulthandler, "
	       "Go's and Ruby's dumps, perf script and folded stacks.";
}
