// gdb's backtraces, which are also what pstack and gstack print:
//
//	Thread 2 (Thread 0x7f98e6c0 (LWP 21299) "clerk"):
//	#0  futex_wait (private=0, expected=2) at futex-internal.h:146
//	#1  0x00007f988ecd44a3 in ?? () from /lib/x86_64-linux-gnu/libstdc++.so.6
#include "cli/formats/import/reader.h"
#include "cli/formats/import/scan.h"

enum {
	MOST_CONTINUATIONS = 200
};

// gdb shows the current frame when it opens a core file, before any backtrace is asked for.
static void drop_stray_frame(struct reader *reader, bool before_heading)
{
	struct trace *trace = &reader->trace;
	bool has_heading = trace->record.thread.id || trace->record.thread_key;
	if (reader_is_in(reader, &dialect_gdb) && !has_heading && trace->frames.count == 1 &&
	    (before_heading || !text_equal(trace->frames.items->function, "main")))
		trace->frames.count = 0;
}

static bool read_heading(struct reader *reader, const char *line)
{
	const char *digits = scan_word(line, "Thread ");
	const char *details = scan_word(scan_some(digits, "0123456789."), " (");
	const char *end = scan_suffix(line, "):");
	if (!details || !end)
		return false;
	const char *lwp = scan_past(details, "LWP "), *name = scan_past(details, "\"");
	struct printed_task thread = { scan_id(lwp ? lwp : scan_word(details, "process ")),
				       name ? reader_text(reader, name, end - 1) : NULL };
	const char *dot = scan_word(scan_digits(digits), "."); // After the inferior's number.
	long number = scan_id(dot ? dot : digits);
	drop_stray_frame(reader, true);
	reader_end_trace(reader);
	// Threads count down to 1, or with -ascending up from it.
	size_t threads = reader->records.count - reader->dump_start;
	if (reader->gdb_thread == 1 ? threads > 1 || number != 2
				    : number == 1 && reader->process.id)
		reader_end_dump(reader);
	reader_begin_trace(reader, &dialect_gdb, thread, thread.id ? 0 : number);
	reader->gdb_thread = number;
	if (number == 1)
		reader->process = thread;
	return true;
}

// The " (" that opens the arguments. A C++ name can have others, inside brackets.
static const char *find_arguments(const char *name)
{
	int depth = 0;
	for (const char *at = name; *at; at++) {
		const char *symbols = scan_some(scan_word(at, "operator"), "<>=-");
		if (symbols)
			at = symbols - 1;
		else if (depth <= 0 && scan_word(at, " (") && !scan_word(at, " (anonymous "))
			return at;
		else
			depth += (*at == '<' || *at == '(') - (*at == '>' || *at == ')');
	}
	return strstr(name, " (");
}

// Past the parenthesis that closes the arguments, whose strings can contain anything.
static const char *skip_arguments(const char *at)
{
	char quote = 0;
	for (int depth = 0; at && *at; at++) {
		if (quote && *at == '\\' && at[1])
			at++;
		else if (quote)
			quote = *at == quote ? 0 : quote;
		else if (*at == '"' || (*at == '\'' && (at[1] == '\\' || (at[1] && at[2] == '\''))))
			quote = *at;
		else if (*at == '(')
			depth++;
		else if (*at == ')' && !--depth)
			return at + 1;
	}
	return NULL;
}

static bool continues(const char *text, const char *next)
{
	if (*text == '<' && scan_suffix(text, ">")) // <signal handler called>
		return false;
	return scan_word(next, "at ") || scan_word(next, "from ") ||
	       !skip_arguments(find_arguments(text));
}

// On a terminal, gdb wraps a long frame and indents the rest.
static char *join_wrapped(struct reader *reader, const char *start)
{
	char *text = xstrdup(start);
	size_t indent = reader_peek(reader, 0).indent;
	for (int i = 0; i < MOST_CONTINUATIONS; i++, reader->position++) {
		size_t ahead = *reader_peek(reader, 1).text ? 1 : 2; // Past the pager's prompt.
		struct input_line next = reader_peek(reader, ahead);
		if (next.indent <= indent || !*next.text || !continues(text, next.text))
			break;
		AUTO(free) char *before = text;
		text = xasprintf("%s %s", before, next.text);
		reader->position += ahead - 1;
	}
	return text;
}

// Without a heading before it, "#0" has to look the part.
static bool is_surely_frame(const char *text)
{
	if (scan_word(scan_blanks(scan_hex(scan_word(text, "0x"))), "in "))
		return true;
	const char *arguments = find_arguments(text);
	return arguments && !scan_word(text, "0x") &&
	       (scan_word(arguments, " ()") || strchr(arguments, '=') || !arguments[2]);
}

static bool read_frame(struct reader *reader, const char *line)
{
	const char *text = scan_blanks(scan_digits(scan_word(line, "#")));
	if (!text)
		return false;
	long number = scan_id(line + 1);
	bool is_open = reader_is_in(reader, &dialect_gdb);
	if (number == 0 && (!is_open || reader->trace.next_number) && is_surely_frame(text)) {
		drop_stray_frame(reader, false);
		reader_end_dump(reader);
		reader_begin_trace(reader, &dialect_gdb, (struct printed_task){ 0 }, 0);
	} else if (!is_open) {
		return false;
	}
	if (!reader_count_frame(reader, number))
		return false;
	AUTO(free) char *whole = join_wrapped(reader, text);
	const char *name =
		scan_blanks(scan_word(scan_blanks(scan_hex(scan_word(whole, "0x"))), "in"));
	name = name ? name : whole;
	const char *arguments = find_arguments(name),
		   *rest = scan_blanks(skip_arguments(arguments));
	struct printed_frame frame = { reader_symbol(reader, name, arguments) };
	const char *place = scan_word(rest, "at ");
	if (place)
		reader_place(reader, place, NULL, &frame);
	frame.module = reader_text(reader, scan_word(rest, "from "), NULL);
	reader_add_frame(reader, frame);
	return true;
}

static bool read_line(struct reader *reader, const char *line)
{
	if (reader_is_in(reader, &dialect_gdb) &&
	    (scan_word(line, "Backtrace stopped") || scan_word(line, "(More stack frames follow")))
		return reader->trace.cut = true;
	return read_frame(reader, line) || read_heading(reader, line);
}

const struct dialect dialect_gdb = { "gdb", read_line };
