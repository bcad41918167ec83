// The two formats with a stack and its count on each line. They know no threads and no times.
//
//	folded, outermost first:    main;serve;parse 12
//	pt-pmp, innermost first:         12 parse(sql.cc:88),serve,main
//
// A stack of one frame looks like any line with a number in it, so those are taken warily.
#include "cli/formats/import/reader.h"
#include "cli/formats/import/scan.h"

static const int64_t folded_period_us = 10 * MILLISECOND_US;
static const double largest_count = 1e13;

// Where the stack of a folded line ends, or NULL if no count follows it.
static const char *folded_stack_end(const char *line, double *count)
{
	const char *space = strrchr(line, ' '), *tab = strrchr(line, '\t');
	const char *end = !space || (tab && tab > space) ? tab : space;
	char *after;
	if (!end || *line == '#' || !scan_is_digit(end[1]) || strpbrk(end, "xX"))
		return NULL;
	*count = strtod(end, &after);
	while (end[-1] == ' ' || end[-1] == '\t')
		end--;
	return *after || *count > largest_count ? NULL : end;
}

// Some tools leave the semicolons of Rust's "[u8; 4]" and of the JVM's "Lpkg/Class;::method" in.
static const char *folded_frame_end(const char *at, const char *end)
{
	while (at < end && (*at != ';' || at[1] == ' ' || at[1] == ':'))
		at++;
	return at;
}

static bool is_name_alone(const char *line, const char *end)
{
	return (!memchr(line, ' ', end - line) && !strchr(":=", end[-1])) || end[-1] == ')';
}

static struct printed_frame parse_folded_frame(struct reader *reader, const char *start,
					       const char *end)
{
	struct printed_frame frame = { 0 };
	// flamegraph.pl's marks for kernel, JIT, inlined and waker frames.
	if (end - start > 4 && scan_word(end - 4, "_[") && strchr("kjiw", end[-2]) &&
	    end[-1] == ']') {
		frame.module = end[-2] == 'k' ? reader_text(reader, "[kernel]", NULL) : NULL;
		end -= 4;
	}
	const char *open = memrchr(start, '(', end - start);
	if (open && open - start > 1 && open[-1] == ' ' && end[-1] == ')' &&
	    reader_place(reader, open + 1, end - 1, &frame))
		end = open - 1;
	frame.function = reader_text(reader, start, end);
	frame.is_gap = text_equal(frame.function, "[cut]");
	return frame;
}

static bool read_folded(struct reader *reader, const char *line)
{
	double count;
	const char *end = folded_stack_end(line, &count);
	if (!end || (folded_frame_end(line, end) == end && !is_name_alone(line, end) &&
		     reader->options->format != IMPORT_FOLDED))
		return false;
	if (count == 0)
		return true;
	reader_begin_trace(reader, &dialect_folded, (struct printed_task){ 0 }, 0);
	reader->trace.record.n = count;
	reader->trace.state.kind = "running";
	reader->trace.cut = scan_word(line, "[lost]") == end;
	for (size_t at = 0, length; line + at < end && !reader->trace.cut; at += length + 1) {
		const char *start = line + at;
		length = folded_frame_end(start, end) - start;
		if (length)
			reader_add_frame(reader, parse_folded_frame(reader, start, start + length));
	}
	reader_reverse(reader, 0, reader->trace.frames.count);
	reader_end_trace(reader);
	return true;
}

// The stack of a line of pt-pmp, or NULL.
static const char *pt_pmp_stack(const char *line)
{
	const char *stack = scan_blanks(scan_digits(line));
	return stack && scan_id(line) && !scan_is_digit(*stack) && !strpbrk(stack, " \t") ? stack
											  : NULL;
}

// pt-pmp leaves some commas of template arguments in, and some brackets open.
static const char *pt_pmp_frame_end(const char *start)
{
	int depth = 0;
	for (const char *at = start; at - start < 1000; at++) {
		if (depth <= 0 && (!*at || *at == ','))
			return at;
		if (!*at)
			break;
		const char *symbols = scan_some(scan_word(at, "operator"), "<>=-");
		if (symbols)
			at = symbols - 1;
		else if (*at == '<')
			depth++;
		else if (*at == '>')
			depth--;
	}
	return strchrnul(start, ',');
}

static bool read_pt_pmp(struct reader *reader, const char *line)
{
	const char *stack = pt_pmp_stack(line);
	if (!stack || (!strchr(stack, ',') && !reader_peek(reader, 0).indent &&
		       !pt_pmp_stack(reader_peek(reader, 1).text) &&
		       reader->options->format != IMPORT_PT_PMP && !reader->records.count))
		return false;
	reader_begin_trace(reader, &dialect_pt_pmp, (struct printed_task){ 0 }, 0);
	reader->trace.record.n = scan_id(line);
	for (const char *start = stack, *next; *start; start = next + (*next == ',')) {
		const char *end = next = pt_pmp_frame_end(start);
		if (end == start)
			continue;
		struct printed_frame frame = { 0 };
		const char *open = end[-1] == ')' ? memrchr(start, '(', end - start) : NULL;
		if (open && memmem(open, end - open, ".so", strlen(".so")))
			frame.module = reader_text(reader, open + 1, end - 1);
		if (open && (frame.module || reader_place(reader, open + 1, end - 1, &frame)))
			end = open;
		if (end - start < 2 || !scan_word(end - 2, "??"))
			frame.function = reader_symbol(reader, start, end);
		reader_add_frame(reader, frame);
	}
	reader_end_trace(reader);
	return true;
}

static size_t folded_frames_in(const char *line)
{
	double count;
	const char *end = folded_stack_end(line, &count);
	return !end ? 0 : folded_frame_end(line, end) < end ? 2 : is_name_alone(line, end);
}

static size_t pt_pmp_frames_in(const char *line)
{
	const char *stack = pt_pmp_stack(line);
	return !stack ? 0 : strchr(stack, ',') ? 2 : 1;
}

// These formats share a file with no other.
static void finish_folded(struct reader *reader)
{
	double period_us = (double)reader_interval_us(reader, folded_period_us), total_us = 0;
	FOR_EACH(record, &reader->records)
		total_us += record->weight_us = record->n * period_us;
	FOR_EACH(record, &reader->records)
		record->window.until_us = (int64_t)MIN(total_us, (double)HOUR_US) + 1;
}

static void finish_pt_pmp(struct reader *reader)
{
	FOR_EACH(record, &reader->records) {
		record->window.until_us = reader_interval_us(reader, SECOND_US);
		record->weight_us = record->n * (double)record->window.until_us;
	}
}

const struct dialect dialect_folded = { "folded", read_folded, finish_folded, folded_frames_in };
const struct dialect dialect_pt_pmp = { "pt-pmp", read_pt_pmp, finish_pt_pmp, pt_pmp_frames_in };
