#include "cli/formats/import/import.h"
#include "cli/formats/import/dates.h"
#include "cli/formats/import/reader.h"

static const struct dialect *const dialects[IMPORT_FORMAT_COUNT] = {
	[IMPORT_GDB] = &dialect_gdb,       [IMPORT_EU_STACK] = &dialect_eu_stack,
	[IMPORT_JSTACK] = &dialect_jstack, [IMPORT_PY_SPY] = &dialect_py_spy,
	[IMPORT_PERF] = &dialect_perf,     [IMPORT_PT_PMP] = &dialect_pt_pmp,
	[IMPORT_FOLDED] = &dialect_folded,
};

static bool offer_line(struct reader *reader, enum import_format format, const char *line)
{
	const struct dialect *current = reader->trace.dialect;
	if (current && current->read_line(reader, line))
		return true;
	int64_t at_us = dates_parse_line(line);
	if (at_us) {
		reader_end_dump(reader);
		reader->clock_us = at_us;
		reader->first_date_us = reader->first_date_us ? reader->first_date_us : at_us;
		return true;
	}
	if (format != IMPORT_AUTO)
		return dialects[format]->read_line(reader, line);
	for (size_t i = IMPORT_AUTO + 1; i < IMPORT_FORMAT_COUNT; i++)
		if (!dialects[i]->frames_in && dialects[i]->read_line(reader, line))
			return true;
	return false;
}

// What has no date ends where the dates begin, or else when the file was written.
static void date_the_rest(struct reader *reader)
{
	int64_t last_us = 0;
	FOR_EACH(record, &reader->records)
		if (!record->is_dated)
			last_us = MAX(last_us, record->window.until_us);
	int64_t end_us = reader->first_date_us ? reader->first_date_us : reader->input->modified_us;
	int64_t shift_us = MAX(end_us - last_us, 1);
	FOR_EACH(record, &reader->records) {
		if (record->is_dated)
			continue;
		record->window.since_us += shift_us;
		record->window.until_us += shift_us;
		record->watched_since_us += shift_us;
	}
}

static struct import_report read_as(const struct input *input, const struct import_options *options,
				    struct builder *builder, enum import_format format)
{
	struct reader reader = { .input = input, .options = options, .builder = builder };
	struct import_report report = { 0 };
	for (; reader.position < input->lines.count; reader.position++) {
		size_t first = reader.position;
		const char *line = input->lines.items[first].text;
		bool understood = offer_line(&reader, format, line);
		if (*line && understood)
			report.read_lines += 1 + reader.position - first;
		else if (*line && !report.skipped_lines++)
			report.first_skipped_line = first + 1;
	}
	reader_end_dump(&reader);
	for (size_t i = IMPORT_AUTO + 1; i < IMPORT_FORMAT_COUNT; i++)
		if (dialects[i]->finish && (format == i || !dialects[i]->frames_in))
			dialects[i]->finish(&reader);
	date_the_rest(&reader);
	FOR_EACH(record, &reader.records)
		report.samples += record->n;
	if (reader.records.count) {
		report.format = reader.records.items->dialect->name;
		report.dumps = reader.dumps;
		builder_add_run(builder, reader.records.items, reader.records.count);
	}
	free(reader.trace.frames.items);
	free(reader.records.items);
	map_clear(&reader.threads);
	map_clear(&reader.short_names);
	return report;
}

// Stacks of several frames are evidence, unless they are so few that any noise has as many. Those
// of one frame are, only if the file has nothing else.
static size_t count_evidence(const struct input *input, const struct dialect *dialect)
{
	size_t deep = 0, shallow = 0, others = 0;
	FOR_EACH(line, &input->lines) {
		size_t frames = dialect->frames_in(line->text);
		deep += frames > 1;
		shallow += frames == 1;
		others += !frames && *line->text && !dates_parse_line(line->text);
	}
	return others > 100 * deep ? 0 : deep + shallow;
}

static enum import_format likeliest_format(const struct input *input)
{
	enum import_format best = IMPORT_AUTO;
	size_t most = 0;
	for (enum import_format format = IMPORT_AUTO + 1; format < IMPORT_FORMAT_COUNT; format++) {
		const struct dialect *dialect = dialects[format];
		size_t evidence = dialect->frames_in ? count_evidence(input, dialect) : 0;
		best = evidence > most ? format : best;
		most = MAX(most, evidence);
	}
	return best;
}

struct import_report import_read(const struct input *input, const struct import_options *options,
				 struct builder *builder)
{
	struct import_report report = read_as(input, options, builder, options->format);
	if (report.format || options->format != IMPORT_AUTO)
		return report;
	enum import_format format = likeliest_format(input);
	return format == IMPORT_AUTO ? report : read_as(input, options, builder, format);
}
