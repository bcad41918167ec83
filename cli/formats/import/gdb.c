// gdb's backtraces, which are also what pstack and gstack print:
//
//	Thread 2 (Thread 0x7f98e6c0 (LWP 21299) "clerk"):
//	#0  futex_wait (private=0, expected=2) at futex-internal.h:146
//	#1  0x00007f988ecd44a3 in ?? () from /lib/x86_64-linux-gnu/libstdc++.so.6
#include "cli/formats/import/reader.h"
#include "cli/formats/import/scan.h"

enum {
	MOST_CONTINUATIONS = 200,
	MOST_LIBC_FRAMES = 4,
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
	if (scan_word(scan_some(scan_word(line, "Thread "), "0123456789."), " (Thread"))
		line = reader_unwrap(reader, line, "*):") ?: line;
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
static const char *find_outside_brackets(const char *name)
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
	return NULL;
}

static const char *find_arguments(const char *name)
{
	return find_outside_brackets(name) ?: strstr(name, " (");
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
	return scan_word(next, "at ") || scan_word(next, "from ") || text_equal(next, "at") ||
	       text_equal(next, "from") || scan_suffix(text, ") at") ||
	       scan_suffix(text, ") from") || !skip_arguments(find_arguments(text));
}

// On a terminal, gdb wraps a long frame and indents the rest. A mail program does not indent it.
static char *join_wrapped(struct reader *reader, const char *start)
{
	char *text = xstrdup(start);
	size_t indent = reader_peek(reader, 0).indent;
	for (int i = 0; i < MOST_CONTINUATIONS; i++, reader->position++) {
		size_t ahead = *reader_peek(reader, 1).text ? 1 : 2; // Past the pager's prompt.
		struct input_line next = reader_peek(reader, ahead);
		bool is_apart = ahead > 1 || *next.text == '#' || scan_word(next.text, "Thread ");
		bool is_mid_name =
			next.indent <= indent && *text != '<' && !find_outside_brackets(text);
		if ((next.indent <= indent && is_apart) || !*next.text ||
		    !(is_mid_name || continues(text, next.text)))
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

static bool is_asleep_on_lock(const struct printed_frames *callees)
{
	return callees->count && callees->items->function &&
	       scan_matches("*futex*wait*|*lll_*lock_wait*", callees->items->function);
}

// With glibc's debug symbols its frames name the mutex, as in "(mutex=0x5578c5 <savings>)".
static void note_mutex(struct reader *reader, const char *function, const char *arguments)
{
	struct printed_lock *lock = &reader->trace.record.lock;
	const char *address = arguments ? strstr(arguments, "=0x") : NULL;
	if (!address || lock->key || !function || reader->trace.frames.count > MOST_LIBC_FRAMES ||
	    !scan_matches("*pthread_mutex_*lock*", function) ||
	    !is_asleep_on_lock(&reader->trace.frames))
		return;
	const char *end = scan_hex(address + strlen("=0x")), *symbol = scan_word(end, " <");
	lock->key = reader_text(reader, symbol ?: address + 1, symbol ? strchr(symbol, '>') : end);
	AUTO(free) char *name = xasprintf("mutex %s", lock->key ?: "?");
	lock->name = reader_text(reader, name, NULL);
	lock->is_timed = strstr(function, "timed") || strstr(function, "clock");
	reader->trace.state = (struct state){ "sleeping", "futex", .object = "mutex" };
	*MAP_GET(&reader->gdb_mutexes, reader->last_thread.id, const char *) = lock->key;
	const char *plain = reader_text(reader, address + 1, end);
	*MAP_GET(&reader->gdb_mutexes, plain, const char *) = lock->key;
}

// The mutex that the last print command was about: one that it names, or the selected thread's.
static const char *printed_mutex(struct reader *reader)
{
	const char *text = reader->gdb_printed ?: "", *address = strstr(text, "0x");
	if (address) {
		address = reader_text(reader, address, scan_hex(address + strlen("0x")));
		return *MAP_GET(&reader->gdb_mutexes, address, const char *);
	}
	text = scan_last(text, ")") ?: text;
	text += strspn(text, ")*& ");
	const char *name = reader_text(reader, text, text + strcspn(text, ".- "));
	return reader->gdb_selected && name && scan_matches("?(__)mutex|this", name)
		       ? *MAP_GET(&reader->gdb_mutexes, reader->gdb_selected, const char *)
		       : name;
}

static bool read_switch(struct reader *reader, const char *line)
{
	if (reader->gdb_selected && text_equal(line, "Continuing."))
		reader_end_dump(reader);
	if (!scan_word(line, "[Switching to thread "))
		return false;
	reader->gdb_selected = scan_id(scan_past(line, "LWP "));
	reader->position += scan_word(reader_peek(reader, 1).text, "#0") != NULL;
	return true;
}

// What someone typed after the backtraces to find the owner of a mutex, and gdb's answers.
static bool read_session(struct reader *reader, const char *line)
{
	const char *expression = scan_word(line, "p ") ?: scan_word(line, "print ");
	const char *owner = scan_past(line, "__owner = ");
	if (reader->gdb_printed && strstr(reader->gdb_printed, "__owner"))
		owner = scan_word(scan_digits(scan_word(line, "$")), " = ");
	if (expression) {
		reader->gdb_printed = expression;
	} else if (owner && reader->gdb_printed) {
		if (scan_id(owner))
			reader_hold(reader, printed_mutex(reader),
				    (struct printed_task){ scan_id(owner) });
		reader->gdb_printed = NULL;
	} else {
		return false;
	}
	return true;
}

// For a backtrace with no heading. After "thread 2" it is one more thread of the same moment, or
// one that has been read already, and then this returns false.
static bool begin_bare(struct reader *reader)
{
	struct printed_task thread = { reader->gdb_selected };
	drop_stray_frame(reader, false);
	reader_end_trace(reader);
	if (!thread.id)
		reader_end_dump(reader);
	else if (reader_has_thread(reader, thread.id, 0))
		return false;
	reader_begin_trace(reader, &dialect_gdb, thread, 0);
	return true;
}

static bool read_frame(struct reader *reader, const char *line)
{
	const char *text = scan_blanks(scan_digits(scan_word(line, "#")));
	if (!text || *text == '"') // A Java thread's heading.
		return false;
	long number = scan_id(line + 1);
	bool is_open = reader_is_in(reader, &dialect_gdb);
	if (number == 0 && (!is_open || reader->trace.next_number) && is_surely_frame(text))
		is_open = begin_bare(reader);
	if (!is_open || !reader_count_frame(reader, number))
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
	note_mutex(reader, frame.function, arguments);
	reader_add_frame(reader, frame);
	return true;
}

static bool read_line(struct reader *reader, const char *line)
{
	if (reader_is_in(reader, &dialect_gdb) &&
	    (scan_word(line, "Backtrace stopped") || scan_word(line, "(More stack frames follow")))
		return reader->trace.cut = true;
	return read_frame(reader, line) || read_heading(reader, line) ||
	       read_switch(reader, line) ||
	       ((reader->gdb_selected || reader_is_in(reader, &dialect_gdb)) &&
		read_session(reader, line));
}

const struct dialect dialect_gdb = { "gdb", read_line };
