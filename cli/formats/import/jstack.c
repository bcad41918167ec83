// A JVM's thread dump, from jstack, `jcmd Thread.print` or SIGQUIT:
//
//	"clerk" #14 prio=5 tid=0x00007fac1c001ae0 nid=0x5935 waiting for monitor entry
//	   java.lang.Thread.State: BLOCKED (on object monitor)
//		at Ledger.post(Ledger.java:19)
//		- waiting to lock <0x000000069ee06ae0> (a java.lang.Object)
#include "cli/formats/import/reader.h"
#include "cli/formats/import/scan.h"
#include "common/hash.h"

// A RUNNABLE thread may be waiting in a native method, so its state is left to be guessed.
static void set_state(struct reader *reader, const char *text)
{
	if (strstr(text, "BLOCKED"))
		reader->trace.state = (struct state){ "sleeping", .object = "mutex" };
	else if (strstr(text, "WAITING"))
		reader->trace.state = (struct state){ "sleeping" };
}

static bool read_heading(struct reader *reader, const char *line)
{
	const char *end = scan_last(line, "\" "), *nid = scan_past(end, " nid=");
	const char *serial = scan_past(end, " Id="); // ThreadMXBean has no nid.
	if (!nid && !(*line == '"' && (scan_digits(serial) || scan_past(end, " prio="))))
		return false;
	// The carrier of a virtual thread has its id only in brackets, as in `"name" #24 [8696]`.
	nid = nid ? nid : scan_word(scan_digits(scan_word(end, "\" #")), " [");
	struct printed_task thread = { scan_id(nid),
				       reader_text(reader, line + (*line == '"'), end) };
	uint64_t key = thread.id ? 0 : hash_text(scan_id(serial), thread.name);
	reader_begin_trace(reader, &dialect_jstack, thread, key);
	reader->process.name = reader_text(reader, "java", NULL);
	if (serial)
		set_state(reader, serial);
	return true;
}

// Past "java.base@17.0.15/" or "app//". The slash in the name of a lambda is not one of those.
static const char *skip_java_module(const char *start, const char *end)
{
	for (const char *at = start; at < end; at++)
		if (*at == '/' && !scan_is_digit(at[1]))
			start = at + 1;
	return start;
}

static bool read_frame(struct reader *reader, const char *name)
{
	const char *open = scan_last(name, "("), *close = open ? strchr(open, ')') : NULL;
	if (!close)
		return false;
	struct printed_frame frame = { reader_text(reader, skip_java_module(name, open), open),
				       reader_text(reader, "[java]", NULL) };
	reader_place(reader, skip_java_module(open + 1, close), close, &frame);
	reader_add_frame(reader, frame);
	return true;
}

static bool read_body(struct reader *reader, const char *line)
{
	const char *state = scan_word(line, "java.lang.Thread.State: ");
	if (state)
		set_state(reader, state);
	// A carrier has no line for its state.
	if (scan_word(line, "- waiting to lock") ||
	    (scan_word(line, "- parking to wait for") && strstr(line, "Lock$")))
		set_state(reader, "BLOCKED");
	if (scan_word(line, "Mounted virtual thread #"))
		reader->trace.printed_callers = reader->trace.frames.count;
	// Stacks further on, of a deadlock's summary or of exceptions in a log, are not this one's.
	if (*line == '"' || (!*line && !scan_word(reader_peek(reader, 1).text, "at ")) ||
	    scan_word(line, "JNI global ref"))
		reader_end_trace(reader);
	return state || scan_word(line, "- ") || strstr(line, " virtual thread #") ||
	       read_frame(reader, scan_word(line, "at "));
}

static bool read_line(struct reader *reader, const char *line)
{
	if (scan_word(line, "Full thread dump ")) {
		reader_end_dump(reader);
		return true;
	}
	// jcmd begins with the pid, and then the date.
	if (text_equal(scan_digits(line), ":") &&
	    scan_word(reader_peek(reader, 2).text, "Full thread dump ")) {
		reader_end_dump(reader);
		reader->process.id = scan_id(line);
		return true;
	}
	return read_heading(reader, line) ||
	       (reader_is_in(reader, &dialect_jstack) && read_body(reader, line));
}

const struct dialect dialect_jstack = { "jstack", read_line };
