// eu-stack, with or without -a, -b, -m and -s; and systemd-coredump, which prints nearly the same:
//
//	PID 21297 - process
//	TID 21299:
//	#1  0x00005564d0340465 - 1 main - /usr/bin/ledger
//	    [7e28dd4d92f0b3a8d2950a2bdebde40c6f7f2db7]@0x5564d033e000+0x2464
//	    /src/ledger.cc:39:7
#include "cli/formats/import/reader.h"
#include "cli/formats/import/scan.h"

static bool read_heading(struct reader *reader, const char *line)
{
	const char *pid = scan_word(line, "PID "), *tid = scan_word(line, "TID ");
	const char *kind = scan_word(scan_digits(pid), " - ");
	if (text_equal(kind, "process") || text_equal(kind, "core")) {
		reader_end_dump(reader);
		reader->process.id = scan_id(pid);
		return true;
	}
	tid = tid ? tid : scan_word(line, "Stack trace of thread ");
	if (!text_equal(scan_digits(tid), ":"))
		return false;
	reader_begin_trace(reader, &dialect_eu_stack, (struct printed_task){ scan_id(tid) }, 0);
	return true;
}

// A mail program wraps a long name onto lines that are not indented, as its details are.
static const char *unwrap(struct reader *reader, const char *line)
{
	for (int wraps = 0; wraps < MOST_WRAPS; wraps++, reader->position++) {
		struct input_line next = reader_peek(reader, 1);
		int open = 0;
		for (const char *at = line; *at; at++)
			open += (*at == '(' || *at == '<') - (*at == ')' || *at == '>');
		if ((open <= 0 && !strstr(next.text, "::") && !text_equal(next.text, "const")) ||
		    next.indent || !*next.text || *next.text == '#' || scan_word(next.text, "TID "))
			break;
		AUTO(free) char *joined = xasprintf("%s %s", line, next.text);
		line = reader_text(reader, joined, NULL);
	}
	return line;
}

static bool read_frame(struct reader *reader, const char *line)
{
	if (scan_digits(scan_word(line, "#")))
		line = unwrap(reader, line);
	const char *address = scan_blanks(scan_digits(scan_word(line, "#")));
	const char *rest = scan_hex(scan_word(address, "0x"));
	if (!rest || !reader_count_frame(reader, scan_id(line + 1)))
		return false;
	rest += scan_word(rest, " - 1") ? strlen(" - 1") : 0;
	struct printed_frame frame = { 0 };
	// The module follows the name, in brackets with an offset or after a dash.
	const char *name = rest + strspn(rest, " \t");
	const char *offset = scan_last(rest, " + 0x"), *end = scan_last(rest, " (");
	if (offset && end && end < offset) {
		frame.module = reader_text(reader, end + strlen(" ("), offset);
	} else {
		end = scan_last(rest, " - ");
		frame.module = reader_text(reader, scan_word(end, " - "), NULL);
	}
	frame.function = scan_word(name, "n/a ") ? NULL : reader_symbol(reader, name, end);
	reader_add_frame(reader, frame);
	return true;
}

static bool read_detail(struct reader *reader, const char *line)
{
	struct printed_frames *frames = &reader->trace.frames;
	if (!frames->count)
		return false;
	if (scan_word(line, "eu-stack: ") && strstr(line, "shown max number of frames"))
		return reader->trace.cut = true;
	if (scan_word(scan_hex(scan_word(line, "[")), "]@0x"))
		return true;
	return reader_peek(reader, 0).indent &&
	       reader_place(reader, line, NULL, &frames->items[frames->count - 1]);
}

static bool read_line(struct reader *reader, const char *line)
{
	return read_heading(reader, line) ||
	       (reader_is_in(reader, &dialect_eu_stack) &&
		(read_frame(reader, line) || read_detail(reader, line)));
}

const struct dialect dialect_eu_stack = { "eu-stack", read_line };
